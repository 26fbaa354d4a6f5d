"""The data that flows through holdgaze.

files ─read→ Document ─chunk→ Passage ─search→ Hit ─answer→ Citation, Answer
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, TypeAlias

from holdgaze.core.tables import Cells, StoredTable, TableData
from holdgaze.core.tracks import Box, Recording, Track

TITLE_SEPARATOR = " > "  # between the headings above a passage
_NAMED_RUNS = 4
FileStatus: TypeAlias = Literal[
    "added", "updated", "unchanged", "removed", "partial", "skipped", "failed", "stale"
]
Status: TypeAlias = Literal["stated", "computed", "inferred", "seen", "contradicted", "unsupported"]
UNREAD = ("failed", "stale")  # should have been read, and was not. A stale file keeps its passages
READ_AGAIN = "Read again, since this release reads such files better."
OUT_OF_DATE = "may be out of date."  # in the note on an answer that cites a stale file


class Region(NamedTuple):
    """Where characters `start` to `end` of a text are drawn."""

    start: int
    end: int
    box: Box


class BlockKind(Enum):
    TEXT = auto()
    HEADING = auto()
    TABLE = auto()
    FIGURE = auto()
    UNREAD = auto()  # its text says what a reader had to leave out


@dataclass(frozen=True)
class Block:
    """A paragraph, a heading, a table (a row a line, the header first) or a figure (no text)."""

    text: str
    kind: BlockKind = BlockKind.TEXT
    level: int = 0  # of a heading, from 1
    page: int | None = None
    regions: tuple[Region, ...] = ()
    offset: int | None = None  # of `text` in a text file
    end: int | None = None  # in that file, if `text` is not as it is written there
    lines: Sequence[int] = ()  # in the file, of each line of `text`
    is_aside: bool = False  # such as a comment: it is no part of a cell, nor a table's caption
    picture: bytes | None = None  # JPEG
    seconds: tuple[float, float] | None = None  # its start and end in a recording
    cells: Cells | None = field(default=None, repr=False)  # a table's, until they are typed
    # Each passage of a table repeats these: what leads into it, and its own title rows.
    lead_in: Sequence[str] = ()
    titles: Sequence[str] = ()


@dataclass(frozen=True)
class Document:
    blocks: list[Block]
    unread: str | None = None  # what the reader had to leave out, and why
    remark: str | None = None  # a doubt about what it did read
    attachments: tuple[str, ...] = ()  # other files that it read, relative to its folder
    holds_files: bool = False  # as an archive does
    recording: Recording | None = None
    tracks: tuple[Track, ...] = ()
    tables: Sequence[TableData] = ()
    stored_tables: Sequence[StoredTable] = ()  # the same, once they are packed for the index
    metadata: Mapping[str, Any] = field(default_factory=dict)
    title: str = ""  # these two are from its file's properties
    saved_date: str | None = None


@dataclass(frozen=True)
class Unread:
    """Why a file gave no document."""

    status: Literal["skipped", "failed"]
    reason: str


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A piece of a file and its location. `text` starts with `title`, the headings above it."""

    id: str = ""
    path: str = ""
    text: str
    title: str = ""
    page: int | None = None
    span: tuple[int, int] | None = None  # characters of a text file, with "\n" as the line end
    regions: tuple[Region, ...] = field(default=(), repr=False)
    start_s: float | None = None
    end_s: float | None = None
    picture: bytes | None = field(default=None, repr=False)  # JPEG
    # In the file, of each line of `text`. 0 for one that has none, such as the headings.
    line_numbers: tuple[int, ...] = field(default=(), repr=False)

    @property
    def lines(self) -> tuple[int, int] | None:
        """The first and the last, for code and other formats that are cited by line."""
        known = [*filter(None, self.line_numbers)]
        return (min(known), max(known)) if known else None

    @property
    def _lines_in_words(self) -> str:
        ends = [*map(str, dict.fromkeys(self.lines or ()))]
        return f"line{'s' * (len(ends) > 1)} {'-'.join(ends)}" if ends else ""

    @property
    def boxes(self) -> list[Box] | None:
        return [region.box for region in self.regions] or None


@dataclass(frozen=True)
class Link:
    """A step through the graph: from a passage, or the question, by an entity that it names."""

    entity: str
    id: str | None = None  # these three are the passage's
    path: str | None = None
    title: str = ""

    def to_dict(self) -> dict[str, Any]:
        return values_of(self)


@dataclass(frozen=True)
class Origin:
    """Which document a passage is from, as the reranker, the generator and the verifier see it."""

    name: str = ""  # of its file
    opening: Passage | None = None  # its first passage
    subject: str = ""  # the sentence of that which says what or whom the document is about
    title: str = ""
    date: str | None = None  # its own, and never the day that it was copied
    terms: frozenset[str] = frozenset()  # of its path, and of the names in its subject
    stamp: str = ""  # its file's size and times, when it was indexed
    digest: str = ""  # of its file then

    def __str__(self) -> str:
        return f"{self.name}: {self.subject}" if self.subject else self.name


@dataclass(frozen=True, kw_only=True)
class Hit(Passage):
    """A passage that search found. `signals` holds the raw scores that `score` was made from."""

    score: float
    signals: Mapping[str, float] = field(default_factory=dict)
    chain: tuple[Link, ...] = ()  # that led to it, if the graph raised its score
    origin: Origin = field(default=Origin(), repr=False, compare=False)
    metadata: Mapping[str, Any] = field(default_factory=dict)  # its document's
    stale: str | None = None  # why the last sync could not reach or read its file

    @property
    def date(self) -> str | None:
        """Its document's own, as in `2024-03-05`, `2024-03` or `2024`."""
        return self.origin.date

    @property
    def with_origin(self) -> str:
        return f"{self.origin}\n{self.text}".lstrip()

    def to_dict(self) -> dict[str, Any]:
        names = ("id", "text", "score", "path", "page", "boxes", "start_s", "end_s", "stale")
        chain = [link.to_dict() for link in self.chain]
        return {name: getattr(self, name) for name in names} | {
            "lines": self.lines and list(self.lines),
            "chain": chain,
            "document_title": self.origin.title,
            "date": self.date,
            "metadata": dict(self.metadata),
        }


@dataclass(frozen=True, kw_only=True)
class Citation(Hit):
    """A quote that backs an answer, from passage `n`, counted from 1. Its boxes are the quote's."""

    n: int
    quote: str
    support: float
    frame_s: float | None = None  # for a track: the moment that its box and `picture` show
    sheet: str | None = None  # these three are for a table that was queried
    rows: Sequence[tuple[int, int]] | None = None  # behind the result: each run's two ends
    row_count: int | None = None

    @property
    def _rows_in_words(self) -> str:
        """As in `sheet March, rows 2-5, 9 and 120 more`. Empty for a quote of text."""
        if not (self.rows and self.row_count):
            return ""
        runs = self.rows[:_NAMED_RUNS]
        named = ", ".join("-".join(map(str, dict.fromkeys(run))) for run in runs)
        rest = self.row_count - sum(last - first + 1 for first, last in runs)
        sheet = f"sheet {self.sheet}, " if self.sheet else ""
        return f"{sheet}row{'s' * (self.row_count > 1)} {named}" + f" and {rest:,} more" * bool(
            rest
        )

    def to_dict(self) -> dict[str, Any]:
        names = ("n", "quote", "support", "frame_s")
        rows = [list(run) for run in self.rows] if self.rows else None
        table = {"sheet": self.sheet, "rows": rows, "row_count": self.row_count}
        return super().to_dict() | {name: getattr(self, name) for name in names} | table


@dataclass(frozen=True)
class Claim:
    """A sentence of the model's reply, or a short answer, and what backs it."""

    text: str
    support: float
    citations: list[Citation]
    status: Status = "unsupported"
    formula: str | None = None  # or the SQL, if it is computed

    def to_dict(self) -> dict[str, Any]:
        numbers = [citation.n for citation in self.citations]
        return values_of(self) | {"support": round(self.support, 3), "citations": numbers}


@dataclass(frozen=True)
class Match:
    """The passage that a photo was taken to be about, and the probability that it is."""

    n: int
    path: str
    title: str
    strength: float

    def to_dict(self) -> dict[str, Any]:
        return values_of(self)


@dataclass(frozen=True)
class Version:
    """One file's answer, where files disagree. `date` is that document's own."""

    answer: str
    citation: Citation
    date: str | None
    is_latest: bool = False  # all have dates, and this one's is the last

    @property
    def dated(self) -> str:
        """Say when it is from, as in `2024-03-05, the later`."""
        return f"{self.date}, the later" if self.is_latest else self.date or "no date"

    def to_dict(self) -> dict[str, Any]:
        return values_of(self) | {"citation": self.citation.to_dict()}


@dataclass(frozen=True)
class Step:
    """A round of research, a document opened for a summary or a query, and what it found."""

    where: Literal["text", "graph", "video", "document", "table"]
    query: str
    found: list[Hit]

    def to_dict(self) -> dict[str, Any]:
        return values_of(self) | {"found": [hit.to_dict() for hit in self.found]}


@dataclass(frozen=True)
class Usage:
    """The generator's work on an answer, without that of checking it."""

    prompt_tokens: int = 0
    reply_tokens: int = 0
    was_cut: bool = False  # by `max_new_tokens`


@dataclass(frozen=True)
class Excerpt:
    """A passage's text, or the part of it that a prompt holds."""

    path: str
    text: str
    page: int | None = None

    @classmethod
    def of(cls, hit: Hit) -> "Excerpt":
        return cls(hit.path, hit.with_origin, hit.page)


@dataclass(frozen=True, kw_only=True)
class Trace:
    """What each stage left on the way to an answer. `eval` finds from it where one was lost."""

    tool: str = "search"  # that gave the evidence
    found: Sequence[Excerpt] = ()
    selected: Sequence[Excerpt] = ()
    read: Sequence[Excerpt] = ()  # as the prompt held them
    draft: str = ""  # as it was written, before it was verified


@dataclass(frozen=True, kw_only=True)
class Answer:
    question: str  # as it was searched for: a follow-up is made to stand alone
    answer: str
    abstained: bool
    basis: Literal["documents", "picture", "none"]
    confidence: float
    claims: list[Claim]
    citations: list[Citation]
    disagreement: list[Version]
    matched: Match | None
    passages: list[Hit]  # those that the model read, in the prompt's order, then any others shown
    method: str
    ran: str  # the same, or what `auto` chose
    model: str
    seconds: float
    notes: list[str]  # what was left out on the way, such as passages that didn't fit
    missing: str | None = None  # what the files didn't give
    steps: list[Step] = field(default_factory=list)
    relevance: list[int] | None = None  # an adapter's own score for each passage, from 0 to 9
    reasoning: str | None = None
    usage: Usage = Usage()
    trace: Trace = field(default=Trace(), repr=False, compare=False)

    def __str__(self) -> str:
        return self.answer

    def to_dict(self) -> dict[str, Any]:
        values = values_of(self)
        del values["trace"]
        return values | {
            "claims": [claim.to_dict() for claim in self.claims],
            "citations": [citation.to_dict() for citation in self.citations],
            "disagreement": [version.to_dict() for version in self.disagreement],
            "matched": self.matched and self.matched.to_dict(),
            "passages": [passage.to_dict() for passage in self.passages],
            "steps": [step.to_dict() for step in self.steps],
            "usage": values_of(self.usage),
        }


@dataclass(frozen=True)
class FileReport:
    """What became of one file. `reason` says why it, or part of it, was not read, or a doubt."""

    path: str
    status: FileStatus
    passages: int = 0
    reason: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return values_of(self)


@dataclass(frozen=True, kw_only=True)
class IndexStatus:
    index: str
    format: int
    embedder: str
    picture_embedder: str
    passages: int
    files: list[FileReport]

    def to_dict(self) -> dict[str, Any]:
        return values_of(self) | {"files": [file.to_dict() for file in self.files]}


def values_of(record: Any) -> dict[str, Any]:
    """A dataclass's fields by name. Unlike `asdict`, it leaves the values as they are."""
    return {each.name: getattr(record, each.name) for each in fields(record)}
