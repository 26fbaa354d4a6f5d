"""Putting a query's result into a sentence. The LLM words it, and may change no value."""

import math
from collections.abc import Sequence

import regex

from holdgaze.core.language import language_name
from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.quantities import quantities
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.core.words import fold
from holdgaze.tools.evidence import Request

_SENTENCE_TOKENS = 80
_ASKED = (
    "Question: {question}\nAnswer: {result}\n"
    "Say that in one short sentence in {language}. Copy the answer exactly, and add no other unit."
)


def sentence(request: Request, result: str, values: Sequence[str], instructions: str) -> str | None:
    """None unless it holds each of the `values`, and no figure but theirs and the question's."""
    if request.llm is None:
        return None
    language, reading = request.language, request.llm.reading(DEFAULT_PICTURE_SIZE)
    asked = _ASKED.format(
        question=request.question, result=result, language=language_name(language)
    )
    prompt = [Segment(Kind.INSTRUCTION, f"{asked} {instructions}".strip())]
    if not reading.fits(prompt, _SENTENCE_TOKENS):
        return None
    given = f"{request.question} {result}"
    text = reading.whole_reply(prompt, _SENTENCE_TOKENS).partition("\n")[0].strip('" ')
    text = regex.sub(r" ?\p{Sc}(?!\d)|\p{Sc}", lambda sign: sign[0] * (sign[0][-1] in given), text)
    said, known = (_figures(each, language) for each in (text, given))

    def is_said(value: str) -> bool:
        if regex.fullmatch(
            r"-?\p{Sc}?[\d.,\s]+\S*", value
        ):  # it may move a unit, or group the digits
            own = [each.value for each in quantities(text, language)]
            return all(_is_among(figure, own) for figure in _figures(value, language))
        return bool(regex.search(rf"{regex.escape(fold(value))}(?!\p{{Latin}})", fold(text)))

    is_faithful = all(map(is_said, values)) and all(_is_among(each, known) for each in said)
    return text if is_faithful and not reading.was_cut else None


def _figures(text: str, language: str) -> list[float]:
    return [each.value for each in quantities(text, language) if not each.is_word]


def _is_among(figure: float, others: Sequence[float]) -> bool:
    return any(math.isclose(figure, other, rel_tol=1e-12) for other in others)
