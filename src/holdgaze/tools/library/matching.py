"""Which documents a description means: by folder, kind, name, date and what they mention."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from holdgaze.core.filters import Condition
from holdgaze.core.words import fold, stems, terms
from holdgaze.search.names import name_terms
from holdgaze.store import FileRecord, Store

# By reader: what people call such a file. The first name is the one that is shown.
KINDS = {
    "pdf": ("PDF",),
    "word": ("Word", "docx"),
    "spreadsheet": ("spreadsheet", "sheet", "workbook", "excel"),
    "delimited": ("CSV", "spreadsheet", "sheet"),
    "slides": ("presentation", "slide", "deck", "powerpoint"),
    "mail": ("email", "mail", "message"),
    "picture": ("picture", "photo", "image"),
    "recording": ("recording", "video"),
    "markdown": ("Markdown",),
}
ANY_DOCUMENT = {"file", "document", "doc", "folder", "directory", "library", "index", "set"}
_FILLERS = {"a", "all", "the", "my", "our", "of", "in", "from", "this", "these", "here"}


@dataclass(frozen=True)
class Description:
    name: str = ""  # such as "board minutes" or "PDFs"
    period: Sequence[Condition] = ()
    mention: str = ""
    lacks: bool = False  # the mention, rather than has it


@dataclass
class Matches:
    """The documents that fit, and what they were chosen by."""

    records: list[FileRecord]
    named: list[str]  # the words that were found in their folders, kinds, names or titles
    period: Sequence[Condition] = ()
    mentions: dict[str, bool] = field(default_factory=dict)  # whether they have these words
    looked_at: int = 0  # for those
    undated: int = 0  # that fit but for their date, of which too little is known
    unread: int = 0  # files that fit by name, and have no text
    passages: dict[str, str] = field(default_factory=dict)  # by path: the id of a first mention

    @property
    def mention(self) -> str:
        return next(iter(self.mentions), "")


def matching(store: Store, description: Description, *, is_loose: bool = False) -> Matches:
    """Look at every document. If `is_loose`, one word of a name will do, and none is required."""
    files = {path: record for path, record in store.files().items() if record.is_document}
    paths, named, unknown = _named(store, files, description.name, is_loose=is_loose)
    records = [files[path] for path in sorted(paths) if files[path].passages]
    found = Matches(records, named, description.period)
    found.unread = sum(files[path].status in ("skipped", "failed") for path in paths)
    if period := description.period:
        exact = [value for condition in period for value in condition.values]
        dated = [
            r for r in records if r.date and not any(v.startswith(f"{r.date}-") for v in exact)
        ]
        found.undated = len(records) - len(dated)
        records = [r for r in dated if all(each.holds({"date": r.date}) for each in period)]
    # "Acme invoices" are the invoices that mention Acme, if none is named so.
    wanted = {
        description.mention: not description.lacks,
        "" if is_loose else " ".join(unknown): True,
    }
    found.mentions = {words: has for words, has in wanted.items() if words}
    found.looked_at = len(records)
    for words, has in found.mentions.items():
        holders = _mentions(store, words)
        records = [record for record in records if (record.path in holders) == has]
        found.passages = holders | found.passages
    found.records = records
    return found


def words_of(text: str) -> list[str]:
    """List its words in the singular, so that "policies" names `policy.pdf`."""
    return [*map(_singular, terms(text))]


def name_words(record: FileRecord) -> set[str]:
    stem = PurePosixPath(record.path).name
    return {*map(_singular, name_terms(stem, "")), *words_of(record.shown_title)}


def folder_of(record: FileRecord) -> str:
    """Give its folder, from the one that was indexed down."""
    folder, root = PurePosixPath(record.path).parent, PurePosixPath(record.root)
    is_below = record.root and folder.is_relative_to(root)
    return str(folder.relative_to(root.parent)) if is_below else folder.name


def folder_words(folder: str) -> set[str]:
    return {*map(_singular, name_terms(f"{folder.replace('/', ' ')}.", ""))}


def kind_of(record: FileRecord) -> str:
    return KINDS.get(record.recipe.get("reader") or "", [_suffix(record) or "other"])[0]


def _named(
    store: Store, files: dict[str, FileRecord], name: str, *, is_loose: bool
) -> tuple[set[str], list[str], list[str]]:
    """Give the paths that the name means, the words that chose them, and those that chose none."""
    paths, by_name, named, unknown = set(files), set[str](), list[str](), list[str]()
    for word in name.split():
        keys = set(words_of(word)) - ANY_DOCUMENT - _FILLERS - set(map(_singular, _FILLERS))
        if not keys:
            continue
        places, names = store.once("names", lambda: _holders(files.values()))
        in_place, in_name = (
            paths.intersection(*(holders.get(key, ()) for key in keys))
            for holders in (places, names)
        )
        is_a_kind = any(keys == set(words_of(each)) for own in KINDS.values() for each in own)
        (named if in_place or in_name or is_a_kind else unknown).append(word)
        if is_loose and in_name and not in_place:
            by_name |= in_name
        elif in_place or in_name or is_a_kind:
            paths = in_place or in_name
    return (paths & by_name) or paths, named, unknown


def _holders(records: Iterable[FileRecord]) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """Give the paths by each word of their folder or kind, and by each of their name or title."""
    groups, places, names = (defaultdict[str, set[str]](set) for _ in range(3))
    for record in records:
        kinds = KINDS.get(record.recipe.get("reader") or "", ())
        groups[" ".join([folder_of(record), _suffix(record), *kinds])].add(record.path)
        for word in name_words(record):
            names[word].add(record.path)
    for label, paths in groups.items():
        for word in folder_words(label):
            places[word] |= paths
    return dict(places), dict(names)


def _mentions(store: Store, subjects: str) -> dict[str, str]:
    """Find the documents that mention "this or that", or "this and that"."""
    first: dict[str, str] = {}
    for choice in re.split(r"(?i),? or ", subjects):
        one, *others = (_with_phrase(store, each) for each in re.split(r"(?i),? and ", choice))
        first = {path: id for path, id in one.items() if all(path in o for o in others)} | first
    return first


def _with_phrase(store: Store, phrase: str) -> dict[str, str]:
    """Find each document's first passage that has all the words, in any form, on one line."""
    words = [word for word in terms(phrase) if word not in _FILLERS] or terms(phrase)
    wanted = {stem.rstrip("ey") for word in words if word.isalpha() for stem in stems(word)}
    first: dict[str, str] = {}
    for id, path, text in store.holding(words, with_text=len(words) > 1):
        lines = fold(text).split("\n") if path not in first else ()
        if any(not text or all(stem in line for stem in wanted) for line in lines):
            first[path] = id
    return first


def _suffix(record: FileRecord) -> str:
    return (record.added_as or PurePosixPath(record.path).suffix).lstrip(".").lower()


def _singular(word: str) -> str:
    return f"{word[:-3]}y" if word.endswith("ies") else word.removesuffix("s")
