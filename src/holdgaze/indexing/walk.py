"""Listing the files under a folder."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from pathspec import GitIgnoreSpec

from holdgaze.core.errors import InputError, first_line
from holdgaze.core.settings import Settings, conversations_folder
from holdgaze.readers.text import decode

Paths: TypeAlias = Iterable[str | os.PathLike[str]]
IGNORE_FILE = ".holdgazeignore"
# What systems and programs leave beside people's files. A later `!pattern` takes one back.
_CLUTTER = [
    ".*",
    "~$*",
    "*~",
    "Thumbs.db",
    "desktop.ini",
    "__MACOSX/",
    "__pycache__/",
    "node_modules/",
    # The recycle bins and snapshots of drives and NAS boxes.
    *("$RECYCLE.BIN/", "$Recycle.Bin/", "RECYCLER/", "System Volume Information/", "@eaDir/"),
    *("[#@][Rr]ecycle/", "[#]snapshot/", "@Recently-Snapshot/", "Network Trash Folder/"),
]


@dataclass(frozen=True)
class Found:
    """A file, or a folder that could not be listed, and then why."""

    file: Path
    root: Path
    error: str | None = None

    @property
    def path(self) -> str:
        return path_text(self.file)


def path_text(path: Path) -> str:
    """A path as the index stores it: forward slashes, and valid Unicode even if the name isn't."""
    return os.fsencode(path.as_posix()).decode("utf-8", "backslashreplace")


def on_disk(path: str) -> Path:
    """Undo `path_text`."""
    if "\\x" not in path or os.path.lexists(path):
        return Path(path)
    raw = re.sub(rb"\\x([89a-f][0-9a-f])", lambda code: bytes([int(code[1], 16)]), path.encode())
    return Path(os.fsdecode(raw))


def absolute(path: str | os.PathLike[str], here: Path = Path()) -> Path:
    """A folder's real path. A linked file keeps its own name, under which a walk would find it."""
    try:
        path = here / Path(path).expanduser()
        return path.parent.resolve() / path.name if os.path.isfile(path) else path.resolve()
    except (OSError, RuntimeError) as error:  # too long, or an unknown user's home
        raise InputError(f"That is no usable path ({first_line(error)[:80]}). Check it.") from error


def is_ignored(file: Path, root: Path, ignore: Sequence[str]) -> bool:
    """Whether a walk from `root` would pass it over."""
    rules, folder = _Rules(root, ignore), root
    for name in file.relative_to(root).parts:
        rules.enter(folder)
        folder /= name
        if rules.ignores(str(folder) if folder == file else f"{folder}/"):
            return True
    return False


def own_folders(settings: Settings, index: Path | str | None) -> list[Path]:
    """Those that holdgaze writes to, which are never indexed."""
    on_disk = [index.expanduser().resolve()] if isinstance(index, Path) else []
    return [*on_disk, conversations_folder(settings)]


def walk(root: Path, ignore: Sequence[str], passed_over: Sequence[Path] = ()) -> Iterator[Found]:
    """The files under `root`, in a fixed order. A linked folder is followed once."""
    if not os.path.isdir(root):
        if os.path.exists(root):
            yield Found(root, root)
        return
    rules = _Rules(root, ignore)
    walked = set(passed_over)

    def is_new(folder: Path) -> bool:
        real = folder.resolve()
        # A link into the root would list its files twice, and one above it would never end.
        if real in walked or (
            os.path.islink(folder) and (real.is_relative_to(root) or root.is_relative_to(real))
        ):
            return False
        walked.add(real)
        return True

    errors: list[OSError] = []
    for place, folders, files in os.walk(root, onerror=errors.append, followlinks=True):
        folder = Path(place)
        rules.enter(folder)
        folders[:] = [
            name
            for name in sorted(folders)
            if not rules.ignores(f"{place}/{name}/") and is_new(folder / name)
        ]
        for name in sorted(files):
            file = folder / name
            leads_nowhere = os.path.islink(file) and not os.path.exists(file)
            if not (rules.ignores(f"{place}/{name}") or leads_nowhere):
                yield Found(file, root)
    for error in errors:
        yield Found(Path(error.filename), root, f"The folder can't be listed: {error.strerror}.")


class _Rules:
    """As in git, an ignore file holds for its folder and below, and the deepest match wins."""

    def __init__(self, root: Path, ignore: Sequence[str]) -> None:
        self._by_folder = [(root, _patterns([*_CLUTTER, *ignore]))]
        for folder in reversed(root.parents):
            self.enter(folder)

    def enter(self, folder: Path) -> None:
        if os.path.isfile(file := folder / IGNORE_FILE):
            self._by_folder.append((folder, _patterns(decode(file).text.splitlines())))

    def ignores(self, path: str) -> bool:
        for folder, patterns in reversed(self._by_folder):
            inside = path.removeprefix(str(folder))
            if (
                inside[:1] in ("/", os.sep)
                and inside != path
                and (verdict := patterns.check_file(inside[1:]).include) is not None
            ):
                return verdict
        return False


def _patterns(lines: Sequence[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise InputError(f"Bad ignore pattern: {error}. Write it as for .gitignore.") from error
