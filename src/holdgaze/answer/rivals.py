"""Other files' answers to the same question.

An NLI model also finds a contradiction in a text on another year or event. So it only picks the
suspects, which the LLM then reads, each by itself.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

from holdgaze.answer.disagreement import as_relevant, contradictions, is_on_the_same_matter
from holdgaze.answer.forms import form_of, formula_for, has_parts
from holdgaze.answer.short import copied_from, short_answer
from holdgaze.answer.support import SUPPORTED, as_hypothesis, infer
from holdgaze.core.language import asks_yes_or_no
from holdgaze.core.quotes import Quote, names
from holdgaze.core.records import Claim, Hit
from holdgaze.core.words import has_phrase, stems, terms
from holdgaze.models.bundle import Models
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.tools.evidence import Evidence, distinct
from holdgaze.tools.search import MIN_ANSWERING_LOGIT

MAX_COMPARED, MAX_READ = 10, 4  # passages, by the NLI model and by the LLM
MIN_SUFFICIENCY = 0.95
MAX_ANSWER_WORDS = 6  # longer ones, such as reasons or steps, add to each other


class Rivals:
    """For one answer. Its first claim, which must have a citation, is the one compared."""

    def __init__(self, question: str, claims: Sequence[Claim], models: Models) -> None:
        self._question, self._claim, self._models = question, claims[0], models
        self._cited = [citation for claim in claims for citation in claim.citations]
        self._answers = [self._cited[0].quote, *(claim.text for claim in claims)]

    def find(self, evidence: Evidence, llm: ChatModel | None) -> Iterator[Quote]:
        """Yield a quote from each file that answers otherwise."""
        done = {self._cited[0].path}
        for quote in self._like_sentences(evidence.found, llm):
            done.add(quote.hit.path)
            self._answers.append(quote.prose)
            yield quote
        if not (llm and _has_one_answer(self._question)):
            return
        best = distinct([*evidence.hits, *evidence.found])[:MAX_COMPARED]
        unread = [hit for hit in best if hit.path not in done]
        for hit in islice(filter(self._is_suspect, unread), MAX_READ):
            if hit.path not in done and (source := self._other_answer(hit, llm)):
                done.add(hit.path)
                self._answers.append(source.prose)
                yield source

    def _like_sentences(self, found: Sequence[Hit], llm: ChatModel | None) -> Iterator[Quote]:
        """Find those with another figure or a denial, where the LLM reads another answer."""
        question, models = self._question, self._models
        hits = as_relevant(self._cited[0], found)
        for quote in islice(contradictions(question, self._cited, hits, models.verifier), MAX_READ):
            if not llm or self._reads_otherwise(quote.hit, llm):
                yield quote

    def _reads_otherwise(self, hit: Hit, llm: ChatModel) -> bool:
        if not (value := short_answer(self._question, [hit], llm, self._models.settings)):
            return False
        # "Allowed" is in "not allowed", so a verdict can't be compared by its words.
        return asks_yes_or_no(self._question) or not self._is_given(value)

    def _is_suspect(self, hit: Hit) -> bool:
        named = names(self._question.partition(" ")[2])  # the first word has a capital anyway
        return (
            (not named or 2 * len(named.intersection(terms(hit.with_origin))) > len(named))
            and is_on_the_same_matter(self._question, self._cited[0], hit)
            and hit.signals.get("reranker", -float("inf")) >= MIN_ANSWERING_LOGIT
            and infer(hit.text, self._claim.text, self._models.verifier)[1] >= SUPPORTED
        )

    def _other_answer(self, hit: Hit, llm: ChatModel) -> Quote | None:
        """Have the LLM answer from this passage, and quote that unless it has been given."""
        value = short_answer(self._question, [hit], llm, self._models.settings, MIN_SUFFICIENCY)
        if not value or len(value.split()) > MAX_ANSWER_WORDS or self._is_given(value):
            return None
        source = copied_from(value, self._question, [hit])
        is_bare = source and source.stems <= stems(value)  # such as the document's own date
        return None if is_bare else source

    def _is_given(self, value: str) -> bool:
        if any(has_phrase(answer, value) for answer in self._answers):
            return True
        as_answer = as_hypothesis(self._question, value)
        return infer(self._claim.text, as_answer, self._models.verifier)[0] >= SUPPORTED


def _has_one_answer(question: str) -> bool:
    return form_of(question) == "fact" and not (has_parts(question) or formula_for(question))
