"""An answer of a few words from given passages, and the quote that has those words."""

from collections.abc import Sequence

from pydantic import BaseModel

from holdgaze.answer.claims import without_marks
from holdgaze.answer.records import Plan, Selection
from holdgaze.answer.support import SUPPORTED
from holdgaze.answer.write import ChatDraft
from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.language import opening_verdict
from holdgaze.core.quotes import Quote, quotes_of
from holdgaze.core.records import Hit
from holdgaze.core.settings import Settings
from holdgaze.core.words import has_phrase, stems, terms
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.tools.evidence import Evidence

REPLY_TOKENS = 200
NOT_STATED = "not stated"
# Asked for plain text, a small model writes whole sentences.
_FILL = (
    'Reply in JSON, for one cell of a table: {"value": "..."}. The value is the answer alone, in a '
    "few of the document's own words, with each alternative if there are several. "
    f'It is "{NOT_STATED}" if the document doesn\'t say.'
)


class Filled(BaseModel):
    value: str


def short_answer(
    question: str,
    passages: Sequence[Hit],
    llm: ChatModel,
    settings: Settings,
    min_sufficiency: float = SUPPORTED,
) -> str | None:
    """Have the LLM answer, or give None if it finds that the passages don't say."""
    draft = ChatDraft(llm, settings, Plan.as_asked(question), Selection(passages, Evidence()))
    if not draft.passages or draft.sufficiency() < min_sufficiency:
        return None
    try:
        filled = llm.extract(
            draft.messages(f"{_FILL} {settings.instructions}"), Filled, REPLY_TOKENS
        )
    except InvalidReplyError:
        return None
    value = without_marks(filled.value).strip()
    is_none = not terms(value) or value.endswith("?") or value.lower().startswith(NOT_STATED)
    return None if is_none else value


def copied_from(value: str, question: str, passages: Sequence[Hit]) -> Quote | None:
    """Find the sentence or the heading that has these very words, the most like the question."""
    headings = (
        Quote(hit, 0, len(hit.title))
        for hit in passages
        if hit.title and hit.text.startswith(hit.title)
    )
    quotes = [*(quote for hit in passages for quote in quotes_of(hit)), *headings]
    holders = [quote for quote in quotes if has_phrase(quote.prose, value)]
    if opening_verdict(value) is not None or not holders:
        return None
    return max(holders, key=lambda q: len(stems(question) & stems(f"{q.hit.title} {q.prose}")))
