"""What a prompt must hold for a question to be answered, from the labels that its set has."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from holdgaze.core.language import ENGLISH
from holdgaze.core.quantities import quantities
from holdgaze.core.records import Excerpt
from holdgaze.core.sentences import sentence_spans
from holdgaze.core.words import fold
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.metrics import contains
from holdgaze.readers.text import decode

_LINK_TARGET = re.compile(r"(?<=\])\([^)\s]*\)")
_FORMULA = re.compile(r"[\d\s.,$€£%()\[\]<>=*/+-]*\d[\d\s.,$€£%()\[\]<>=*/+-]*")
# The count of an average, or the 100 of a percentage, is in no document.
_CONSTANT = re.compile(r"[*/] *(?:100|\d)(?![\d.,])|- *1 *$")


class Need(NamedTuple):
    label: str
    is_met: Callable[[Sequence[Excerpt]], bool]
    is_text: bool = True  # and not just a file or a page


def needs_of(question: Question, *, is_quotable: bool) -> list[Need]:
    """List them, by the most exact label. `is_quotable` if a passage holds the answer's words."""
    if quotes := [*filter(_letters, question.evidence or _quotes_of_spans(question))]:
        return [*map(_quote, quotes)]
    pages: list[int | None] = [*question.pages] or [None]
    places = [_place(path, page) for path in question.gold for page in pages]
    if _FORMULA.fullmatch(question.derivation):
        figures = re.findall(r"\d[\d,]*(?:\.\d+)?", _CONSTANT.sub("", question.derivation))
        return [*places, *map(_figure, dict.fromkeys(figures))]
    if is_quotable and question.answers:
        answers = question.answers
        return [
            *places,
            Need(answers[0], lambda read: any(contains(e.text, answers) for e in read)),
        ]
    return places


def _quotes_of_spans(question: Question) -> Iterator[str]:
    """Yield each sentence apart, since a span may run over several passages."""
    if question.spans and question.gold and (file := Path(question.gold[0])).is_file():
        text = decode(file).text
        for span in (text[start:end] for start, end in question.spans):
            yield from (span[start:end] for start, end in sentence_spans(span, ENGLISH))


def _quote(quote: str) -> Need:
    wanted = _letters(quote)
    return Need(quote, lambda read: wanted in _letters(" ".join(each.text for each in read)))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", fold(_LINK_TARGET.sub("", text)))


def _figure(figure: str) -> Need:
    wanted = float(figure.replace(",", ""))

    def holds(excerpt: Excerpt) -> bool:
        written = (each.written.partition("×")[0] for each in quantities(excerpt.text, ENGLISH))
        return any(each.value == wanted for each in quantities("; ".join(written), ENGLISH))

    return Need(figure, lambda read: any(map(holds, read)))


def _place(path: str, page: int | None) -> Need:
    name = path.rpartition("/")[2]
    return Need(
        f"{name}, page {page}" if page else name,
        lambda read: any(each.path == path and page in (None, each.page) for each in read),
        is_text=False,
    )
