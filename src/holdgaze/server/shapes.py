"""The bodies of REST's requests and replies. Replies are those of the commands' `--json`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from holdgaze.core.records import FileReport, Link, Match, Status, Usage
from holdgaze.core.tracks import Box
from holdgaze.models.pool import Loaded
from holdgaze.server.data_urls import MOST_PICTURES, pictures_in

QUESTION_CHARACTERS = 8000

Text = Annotated[str, Field(max_length=QUESTION_CHARACTERS)]
Place = Annotated[str, Field(max_length=4096, pattern=r"^[^\x00~][^\x00]*$")]
Count = Annotated[int, Field(ge=1, le=100)]
_Scalar = Text | bool | int | float
_Values = _Scalar | Annotated[list[_Scalar], Field(max_length=1000)]
Where = Annotated[
    dict[Text, _Values | dict[Literal["=", "!=", "<", "<=", ">", ">="], _Values]],
    Field(max_length=32),
]
WHERE = (
    "Only documents whose type, date, modified, path (a pattern) or metadata match, "
    'as in {"type": "pdf", "date": {">=": "2025-03"}}.'
)
COLUMNS = 'Each column\'s name and its question, as in {"Notice": "How much notice ends it?"}.'
_STREAM = "Reply with events, one JSON object a line."


class _Scoped(BaseModel):
    model_config = ConfigDict(extra="forbid")

    under: Place | Annotated[list[Place], Field(min_length=1, max_length=1000)] | None = Field(
        None, description="Search only these indexed files or folders."
    )
    where: Where | None = Field(None, description=WHERE)


class _Request(_Scoped):
    images: list[str] = Field(
        [], max_length=MOST_PICTURES, description="Pictures, as base64 `data:` URLs."
    )


class CheckRequest(_Scoped):
    text: str
    stream: bool = Field(False, description=_STREAM)


class ExtractRequest(_Scoped):
    columns: dict[str, str] = Field(description=COLUMNS)
    stream: bool = Field(False, description=_STREAM)


class SearchRequest(_Request):
    query: Text = ""
    k: Count = 5


class _Question(_Request):
    question: Text
    k: Count | None = None
    method: Text | None = None
    alpha: float | None = Field(None, ge=0, le=1)
    agent: bool | None = None

    def arguments(self) -> dict[str, Any]:
        """As `Assistant` takes them. It decodes the pictures, so call it off the event loop."""
        same = self.model_dump(
            include={"question", "k", "method", "alpha", "agent", "under", "where"}
        )
        return same | {"image": pictures_in(self.images)}


class Turn(BaseModel):
    question: Text
    answer: Text


class AskRequest(_Question):
    instructions: Text | None = Field(None, description="In place of that setting.")
    history: list[Turn] = Field([], max_length=100)
    stream: bool = Field(False, description=_STREAM)


class ExplainRequest(_Question):
    methods: list[Text] | None = Field(
        None, max_length=20, description="To compare with, beside `closed` and `rag`. Unset: all."
    )


class Hit(BaseModel):
    id: str
    text: str
    score: float
    path: str
    page: int | None
    boxes: list[Box] | None
    lines: tuple[int, int] | None = None
    start_s: float | None
    end_s: float | None
    chain: list[Link]
    metadata: dict[str, Any]
    stale: str | None = None
    document_title: str = ""
    date: str | None = Field(None, description="The document's own: a day, a month or a year.")


class Hits(BaseModel):
    hits: list[Hit]


class Citation(Hit):
    n: int
    quote: str
    support: float
    frame_s: float | None
    sheet: str | None
    rows: list[tuple[int, int]] | None
    row_count: int | None


class Claim(BaseModel):
    text: str
    support: float
    citations: list[int]
    status: Status
    formula: str | None


class Check(BaseModel):
    claims: list[Claim]
    citations: list[Citation]


class Cell(BaseModel):
    value: str | None = Field(description="Null where the document doesn't say.")
    citations: list[Citation]


class Row(BaseModel):
    path: str
    cells: dict[str, Cell]


class Extraction(BaseModel):
    rows: list[Row]
    notes: list[str]


class Version(BaseModel):
    answer: str
    citation: Citation
    date: str | None
    is_latest: bool = False


class Step(BaseModel):
    where: str
    query: str
    found: list[Hit]


class Answer(BaseModel):
    question: str
    answer: str
    abstained: bool
    basis: Literal["documents", "picture", "none"]
    confidence: float
    claims: list[Claim]
    citations: list[Citation]
    disagreement: list[Version]
    matched: Match | None
    passages: list[Hit]
    method: str
    ran: str
    model: str
    seconds: float
    notes: list[str]
    missing: str | None
    steps: list[Step]
    relevance: list[int] | None
    reasoning: str | None
    usage: Usage


class Explanation(BaseModel):
    question: str
    summary: str
    answer: str
    abstained: bool
    method: str
    model: str
    answers: list[dict[str, Any]]
    attention: list[dict[str, Any]]
    passages: list[Hit]
    heat_maps: list[list[str]] = Field(description="By entry of `attention`, then by picture.")


class Region(BaseModel):
    start: int
    end: int
    box: Box


class Passage(BaseModel):
    id: str
    path: str
    title: str
    text: str
    page: int | None
    lines: tuple[int, int] | None = None
    start_s: float | None
    end_s: float | None
    regions: list[Region] = Field(description="Where each stretch of `text` is on its page.")
    has_picture: bool
    is_drawn: bool = Field(description="Whether `/api/source/picture` draws its page.")


class Changes(BaseModel):
    files: list[FileReport]


class Files(Changes):
    uploads: str | None = Field(description="The folder that uploads go to.")
    upload_mib: int


class Progress(BaseModel):
    doing: str
    done: int
    total: int


class Activity(BaseModel):
    progress: Progress | None = Field(description="Null while nothing is being indexed.")


class Memory(BaseModel):
    models: list[Loaded] = Field(description="The most recently used first. Sizes are estimates.")
    budget_gb: float = Field(description="For those together.")
    process_gb: float = Field(description="What the whole process holds, as the system counts it.")


class Fault(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class Failure(BaseModel):
    error: Fault
