"""Other files' answers to the same question.

An NLI model also finds a contradiction in a text on another year or event. So it only picks the
passages that the LLM then reads, each by itself.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from holdgaze.answer.disagreement import (
    as_relevant,
    contradictions,
    is_ruled_out,
    name_other_parties,
)
from holdgaze.answer.forms import form_of, formula_for, has_parts
from holdgaze.answer.short import copied_from, short_answer
from holdgaze.core.language import language_of, opening_verdict
from holdgaze.core.quantities import quantities
from holdgaze.core.quotes import Quote, names
from holdgaze.core.records import Claim, Hit
from holdgaze.core.words import stems, terms
from holdgaze.models.bundle import Models
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.tools.evidence import Evidence
from holdgaze.tools.search import MIN_ANSWERING_LOGIT

MAX_COMPARED, MAX_READ = 10, 4  # passages, by the NLI model and by the LLM
MIN_CONTRADICTION = 0.5
MIN_SUFFICIENCY = 0.95
MAX_ANSWER_WORDS = 6  # longer ones, such as reasons or steps, add to each other
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")


def rival_quotes(
    question: str,
    claims: Sequence[Claim],
    evidence: Evidence,
    models: Models,
    llm: ChatModel | None,
) -> Iterator[Quote]:
    """Yield a quote from each file that answers otherwise than the first claim."""
    cited = [citation for claim in claims for citation in claim.citations]
    years = set(_YEAR.findall(question))
    found = [hit for hit in as_relevant(cited[0], evidence.found) if _may_be_of(years, hit)]
    shown = {cited[0].path}
    said = " ".join([question, cited[0].quote, *(claim.text for claim in claims)])
    for quote in islice(contradictions(question, cited, found, models.verifier), MAX_READ):
        if not llm or _is_new(short_answer(question, [quote.hit], llm, models.settings), said):
            shown.add(quote.hit.path)
            yield quote
    if not (llm and _has_one_answer(question)):
        return
    suspects = (
        hit
        for hit in evidence.hits[:MAX_COMPARED]
        if hit.path not in shown and _is_suspect(hit, question, claims[0], models)
    )
    for hit in islice(suspects, MAX_READ):
        value = short_answer(question, [hit], llm, models.settings, MIN_SUFFICIENCY) or ""
        is_another = len(value.split()) <= MAX_ANSWER_WORDS and _is_new(value, said)
        source = copied_from(value, question, [hit]) if is_another else None
        if source and source.stems - stems(value):  # a date alone may be the document's own
            shown.add(hit.path)
            said += f" {value}"
            yield source


def _is_new(value: str | None, said: str) -> bool:
    """Tell whether it has a verdict, or a word or a figure that has not been said."""
    if not value:
        return False
    language = language_of(said)
    known = quantities(said, language)
    return (
        opening_verdict(value) is not None
        or any(word.isalpha() for word in stems(value) - stems(said))
        or any(not any(map(each.has_digits_of, known)) for each in quantities(value, language))
    )


def _has_one_answer(question: str) -> bool:
    return form_of(question) == "fact" and not (has_parts(question) or formula_for(question))


def _may_be_of(years: set[str], hit: Hit) -> bool:
    own = _YEAR.findall(hit.with_origin)
    return not (years and own) or not years.isdisjoint(own)


def _is_suspect(hit: Hit, question: str, claim: Claim, models: Models) -> bool:
    cited, named = claim.citations[0], names(question.partition(" ")[2])
    if named:
        is_on_it = 2 * len(named.intersection(terms(hit.with_origin))) > len(named)
    else:
        is_on_it = not name_other_parties(cited, hit)
    return bool(
        is_on_it
        and not is_ruled_out(question, cited, hit)
        and hit.signals.get("reranker", -float("inf")) >= MIN_ANSWERING_LOGIT
        and models.verifier
        and models.verifier.infer(hit.text, claim.text)[1] >= MIN_CONTRADICTION
    )
