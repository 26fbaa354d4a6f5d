"""What the library tool says: what it looked for, how many it found, and which."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal, TypeAlias

from holdgaze.core.dating import in_words
from holdgaze.store import FileRecord
from holdgaze.tools.library.matching import Matches, folder_of, kind_of

Grouping: TypeAlias = Literal["folder", "kind", "year", "month", "overview"]
MAX_LISTED = 30
_TITLES_SHOWN = 3
_PERIODS = {"=": "", ">=": "from ", ">": "after ", "<": "before ", "<=": "up to "}
_KEYS: dict[Grouping, Callable[[FileRecord], str]] = {
    "folder": folder_of,
    "kind": kind_of,
    "year": lambda record: (record.date or "no date")[: 4 if record.date else None],
    "month": lambda record: (record.date or "no date")[:7],
}


def counted(number: int) -> str:
    return f"{number:,} document{'' if number == 1 else 's'}"


def criteria(found: Matches) -> str:
    """Say what the documents were chosen by, so that a misread question shows."""
    period = " and ".join(
        _PERIODS[c.operator] + " or ".join(map(in_words, c.values)) for c in found.period
    )
    parts = [
        found.named and f"filed as “{_one_line(' '.join(found.named))}”",
        period and f"dated {period}",
        *(
            f"{'' if has else 'not '}mentioning “{_one_line(words)}”"
            for words, has in found.mentions.items()
        ),
    ]
    return "".join(f" {part}," for part in parts if part).rstrip(",")


def headline(found: Matches) -> str:
    count = counted(len(found.records)) if found.records else "no documents"
    return f"You have {count}{criteria(found)}."


def item(record: FileRecord) -> str:
    name, title = PurePosixPath(record.path).name, record.shown_title
    titled = name if name.startswith(title) else f"{title} ({name})"
    return _one_line(f"{titled}, {in_words(record.date)}" if record.date else titled)


def notes(found: Matches) -> Iterator[str]:
    if found.mention:
        yield f"All the text of {counted(found.looked_at)} was searched for those words."
    if found.undated:
        yield f"Left out, as they have no date that is exact enough: {counted(found.undated)}."
    if found.unread:
        yield f"Left out, as they could not be read: {counted(found.unread)}."


def groups(records: Sequence[FileRecord], grouping: Grouping) -> Iterator[str]:
    if grouping == "overview":
        return _overview(records)
    return (f"{key}: {len(own):,}" for key, own in _grouped(records, _KEYS[grouping]))


def _overview(records: Sequence[FileRecord]) -> Iterator[str]:
    """Describe each folder, at the first depth where they part."""
    folders = [folder_of(record).split("/") for record in records]
    shared = next(
        (at for at, names in enumerate(zip(*folders, strict=False)) if len({*names}) > 1), None
    )
    depth = (min(map(len, folders)) if shared is None else shared) + 1
    for folder, own in _grouped(records, lambda r: "/".join(folder_of(r).split("/")[:depth])):
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in Counter(map(kind_of, own)).most_common())
        years = sorted({record.date[:4] for record in own if record.date})
        span = f", dated {' to '.join(dict.fromkeys([years[0], years[-1]]))}" if years else ""
        spread = own[:: max(len(own) // _TITLES_SHOWN, 1)][:_TITLES_SHOWN]
        titles = ", ".join(f"“{_one_line(record.shown_title)}”" for record in spread)
        yield f"{folder} ({kinds}{span}): {titles}{', …' if len(own) > len(spread) else ''}"


def _grouped(
    records: Sequence[FileRecord], key: Callable[[FileRecord], str]
) -> list[tuple[str, list[FileRecord]]]:
    by_key = defaultdict[str, list[FileRecord]](list)
    for record in records:
        by_key[_one_line(key(record)) or "no folder"].append(record)
    return sorted(by_key.items())


def _one_line(text: str) -> str:
    return " ".join(text.split())
