"""One cell: the LLM's short answer from a document's passages, and the quote that has it."""

from collections.abc import Sequence

from pydantic import BaseModel

from holdgaze.answer.claims import statements, without_marks
from holdgaze.answer.records import Plan, Selection
from holdgaze.answer.support import SUPPORTED
from holdgaze.answer.verify import Checker
from holdgaze.answer.write import ChatDraft
from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.language import language_of, opening_verdict
from holdgaze.core.quotes import Quote, quotes_of
from holdgaze.core.records import Citation, Hit
from holdgaze.core.words import stems, terms
from holdgaze.models.bundle import Models
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.review.records import Cell
from holdgaze.tools.evidence import Evidence

CELL_TOKENS = 200
NOT_STATED = "not stated"
# Asked for plain text, a small model writes whole sentences.
_FILL = (
    'Reply in JSON, for one cell of a table: {"value": "..."}. The value is the answer alone, in a '
    "few of the document's own words, with each alternative if there are several. "
    f'It is "{NOT_STATED}" if the document doesn\'t say.'
)
EMPTY = Cell(None, [])


class Filled(BaseModel):
    value: str


def written_cell(question: str, passages: Sequence[Hit], llm: ChatModel, models: Models) -> Cell:
    """Leave it empty unless the document says it, and a quote backs the reply."""
    if not passages:
        return EMPTY
    selection = Selection(passages, Evidence())
    draft = ChatDraft(llm, models.settings, Plan.as_asked(question), selection)
    if draft.sufficiency() < SUPPORTED:
        return EMPTY
    asked = draft.messages(f"{_FILL} {models.settings.instructions}")
    try:
        value = without_marks(llm.extract(asked, Filled, CELL_TOKENS).value).strip()
    except InvalidReplyError:
        return EMPTY
    if not terms(value) or value.endswith("?") or value.lower().startswith(NOT_STATED):
        return EMPTY
    citations = _copied_from(value, question, passages) or _backing(
        value, question, passages, models
    )
    return Cell(value, citations) if citations else EMPTY


def _copied_from(value: str, question: str, passages: Sequence[Hit]) -> list[Citation]:
    """Find the sentence or the heading that has these very words, the most like the question."""
    headings = (
        Quote(hit, 0, len(hit.title))
        for hit in passages
        if hit.title and hit.text.startswith(hit.title)
    )
    quotes = [*(quote for hit in passages for quote in quotes_of(hit)), *headings]
    words = f" {' '.join(terms(value))} "
    holders = [quote for quote in quotes if words in f" {' '.join(terms(quote.prose))} "]
    if opening_verdict(value) is not None or not holders:
        return []
    best = max(holders, key=lambda q: len(stems(question) & stems(f"{q.hit.title} {q.prose}")))
    return [best.citation(0, 1)]


def _backing(value: str, question: str, passages: Sequence[Hit], models: Models) -> list[Citation]:
    """Check it as `ask` would. Each of its sentences must pass."""
    checker = Checker(Plan.as_asked(question), passages, models)
    claims = [
        checker.check(statement)
        for statement in statements([value], language_of(value), is_one_phrase=False)
        if statement.is_claim
    ]
    if not all(claim.citations for claim in claims):
        return []
    return [*{(c.id, c.quote): c for claim in claims for c in claim.citations}.values()]
