"""One cell: the LLM's short answer from a document's passages, and the quote that has it."""

from collections.abc import Sequence

from holdgaze.answer.claims import statements
from holdgaze.answer.records import Plan
from holdgaze.answer.short import copied_from, short_answer
from holdgaze.answer.verify import Checker
from holdgaze.core.language import language_of
from holdgaze.core.records import Citation, Hit
from holdgaze.models.bundle import Models
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.review.records import Cell

EMPTY = Cell(None, [])


def written_cell(question: str, passages: Sequence[Hit], llm: ChatModel, models: Models) -> Cell:
    """Leave it empty unless the document says it, and a quote backs the reply."""
    if not (value := short_answer(question, passages, llm, models.settings)):
        return EMPTY
    quote = copied_from(value, question, passages)
    citations = [quote.citation(0, 1)] if quote else _backing(value, question, passages, models)
    return Cell(value, citations) if citations else EMPTY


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
