"""`index`, `remove` and `status`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Annotated

from typer import Argument, Option

import holdgaze
from holdgaze.cli.options import IndexOption, JsonOption
from holdgaze.cli.terminal import counted, progress_bar, short_path, show, show_json, warn
from holdgaze.core.paths import as_url
from holdgaze.core.records import READ_AGAIN, UNREAD, FileReport

# A longer list of files that went well would bury those that didn't.
_LISTED = 20


def index(
    paths: Annotated[
        list[str] | None,
        Argument(
            metavar="PATH...",
            help="Files, folders and web addresses. By default, all indexed before.",
        ),
    ] = None,
    chunking: Annotated[
        str | None,
        Option(
            "--chunking",
            metavar="structure|semantic",
            help="Cut at headings and paragraphs, or also where the meaning shifts.",
            show_default="as before, or structure",
        ),
    ] = None,
    chunk_tokens: Annotated[
        int | None,
        Option(
            "--chunk-tokens",
            metavar="N",
            help="The longest passage.",
            show_default="as before, or 256",
        ),
    ] = None,
    contextual: Annotated[
        bool | None,
        Option(
            "--contextual/--no-contextual",
            help="Index each passage with a generated note on its place. Slow.",
        ),
    ] = None,
    rebuild: Annotated[
        bool, Option("--rebuild", help="Read and embed everything again. It also mends damage.")
    ] = False,
    watch: Annotated[
        bool, Option("--watch", help="Go on, and index each change, until Ctrl-C.")
    ] = False,
    cluster: Annotated[
        str | None,
        Option("--cluster", metavar="ADDRESS", help="Read and embed on this Dask cluster."),
    ] = None,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> int:
    """Make the index match these files, folders and web pages."""
    settings = holdgaze.Settings(
        index=index,
        chunking=chunking,
        chunk_tokens=chunk_tokens,
        contextual=contextual,
        cluster=cluster,
    )
    target = holdgaze.Index(settings=settings)
    with progress_bar() as progress:
        reports = target.sync(*paths or (), rebuild=rebuild, progress=progress)
    _show_changes(reports, as_json, one_line=watch)
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(target, paths, reports, as_json)
    return int(not watch and any(report.status in UNREAD for report in reports))


def _watch(
    target: "holdgaze.Index", paths: list[str] | None, reports: Sequence[FileReport], as_json: bool
) -> None:
    from holdgaze.indexing.walk import absolute
    from holdgaze.indexing.watching import Watcher

    given = [absolute(path) for path in paths or () if not as_url(path)]
    shown = {each.path: each for each in reports}

    def sync(roots: list[Path]) -> list[FileReport]:
        with progress_bar() as progress:
            reports = target.sync(roots, progress=progress)
        # A file that is skipped or fails is reported by every sync, and shown once.
        changes = [
            each
            for each in reports
            if each.status in ("added", "updated", "removed")
            or (each.status != "unchanged" and each != shown.get(each.path))
        ]
        back = [e for e in reports if e.status == "unchanged" and e.path in shown]
        changes += [each for each in back if shown[each.path].status == "stale"]
        shown.update({each.path: each for each in reports})
        if changes:
            _show_changes(changes, as_json, one_line=True)
        return reports

    warn("Watching for changes. Ctrl-C stops it.")
    Watcher(lambda: given or target._roots(), sync, target._tidy, target.settings).run(Event())


def remove(
    paths: Annotated[list[str], Argument(metavar="PATH...", help="Files, folders and sites.")],
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take files, folders or web sites out of the index."""
    _show_changes(holdgaze.Index(index).remove(*paths), as_json)


def status(index: IndexOption = None, as_json: JsonOption = False) -> None:
    """Show what the index holds, and which files were not read."""
    held = holdgaze.Index(index).status()
    if as_json:
        show_json(held.to_dict())
        return
    read = sum(file.passages > 0 for file in held.files)
    show(
        f"{short_path(held.index)}: {counted(held.passages, 'passage')} "
        f"from {counted(read, 'file')}",
        "bold",
    )
    show(
        f"Format {held.format}; text: {held.embedder}; pictures: {held.picture_embedder}",
        "dim",
    )
    _show_files(held.files)


def describe(file: FileReport) -> str:
    size = f" ({counted(file.passages, 'passage')})" if file.passages else ""
    reason = f": {' '.join(file.reason.split())}" if file.reason else ""
    return f"{file.status:<8} {short_path(file.path)}{size}{reason}"


def describe_stale(files: Sequence[FileReport]) -> Iterator[str]:
    """Give a line for each reason, since a drive that is out makes all its files stale."""
    by_reason = defaultdict(list)
    for file in (each for each in files if each.status == "stale"):
        by_reason[" ".join((file.reason or "").split())].append(file)
    for reason, (first, *others) in by_reason.items():
        more = f" and {len(others):,} more" if others else ""
        yield f"stale    {short_path(first.path)}{more}, kept as last read: {reason}"


def tally(reports: Sequence[FileReport]) -> str:
    statuses = Counter(report.status for report in reports)
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    return f"{counted(len(reports), 'file')}: {counts}." if reports else "No files were found."


def _show_changes(reports: Sequence[FileReport], as_json: bool, *, one_line: bool = False) -> None:
    if as_json:
        show_json({"files": [report.to_dict() for report in reports]}, one_line=one_line)
        return
    _show_files([report for report in reports if report.status != "unchanged"])
    show(tally(reports), "bold")


def _show_files(files: Sequence[FileReport]) -> None:
    for file in files:
        if file.status != "stale" and (
            file.reason not in (None, READ_AGAIN) or len(files) <= _LISTED
        ):
            show(describe(file), "yellow" if file.reason else "")
    if len(files) > _LISTED and (again := sum(file.reason == READ_AGAIN for file in files)):
        show(f"{counted(again, 'file')}: {READ_AGAIN}")
    for line in describe_stale(files):
        show(line, "yellow")
