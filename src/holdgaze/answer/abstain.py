"""How far an answer can be trusted, and on what basis."""

import re
from dataclasses import replace
from typing import Literal, cast

from holdgaze.answer.generate import Fitted, Generation
from holdgaze.answer.prompts import IS_ANSWERABLE, OR_REFUSE, REFUSAL
from holdgaze.answer.similarity import say_the_same
from holdgaze.answer.verify import SUPPORTED
from holdgaze.core.records import Claim, Hit, Match
from holdgaze.core.selection import probability, with_odds_times
from holdgaze.methods.auto import photo_odds
from holdgaze.methods.closed import Closed
from holdgaze.methods.swap import Swap
from holdgaze.models.generator import Skill
from holdgaze.models.local import LocalReading

# Where the files have nothing on a photo, the picture's own answer is given from a probability of
# 0.2. Below that it is nearly always wrong. This factor on its odds puts 0.2 at a half.
_ON_ITS_OWN = 4
# Where a passage answers the question otherwise, the picture's answer is often from memory.
_AGAINST_A_PASSAGE = 1 / 4
# Flan-T5 is too ready to find a question answerable. This puts its 0.75 at a half.
_WARY = 1 / 3
# What follows "the documents don't say" is mostly true, and beside the point.
_OPENS_WITH_A_GAP = 0.4
_ANSWERED_AFTER_ALL = 0.7
_NEVER_REFUSES = 0.6  # an LLM that says yes so surely, which spares a prefill
_YES_OR_NO = re.compile(r"[^\W\d]{1,4}[,，、]|No\.")  # in any language, a short word and a comma


def answerable(generation: Generation, fitted: Fitted) -> float:
    """The probability that the passages answer the question, and don't just say something true.

    A small LLM's refusals keep to no format, so two probabilities are read on the answer's KV
    cache. Asked outright it is too strict, and left to refuse too lax, so their mean is taken.
    """
    task, generator, reading = fitted.task, generation.generator, generation.reading
    if generation.plan.intent != "search" or task.pictures or not task.sources:
        return 1.0
    if generator.profile.has_logprobs:
        outright, free = (
            Swap().prompts(replace(task, instruction=each))[0]
            for each in (IS_ANSWERABLE, OR_REFUSE)
        )
        stated = reading.probability_of_yes(outright)
        (refusal,) = reading.probabilities(free, [REFUSAL]) if stated < _NEVER_REFUSES else (0,)
        return (stated + 1 - refusal) / 2
    if REFUSAL in task.instruction and generator.skill is Skill.PHRASES:
        (prompt,) = Swap().prompts(task)
        refusal = cast(LocalReading, reading).probability_of_opening(prompt, REFUSAL)
        return with_odds_times(1 - refusal, _WARY)
    return 1.0


class Verdict:
    """`add` each checked sentence, then call `conclude`."""

    def __init__(self, generation: Generation, passages: list[Hit], answerable: float) -> None:
        self._generation, self._passages, self.answerable = generation, passages, answerable
        self._matches = _matches(passages)
        self.claims: list[Claim] = []
        self._glance = ""
        self._by_picture: float | None = None

    @property
    def basis(self) -> Literal["documents", "picture", "none"]:
        if self._by_picture is not None:
            return "picture"
        return "documents" if any(claim.citations for claim in self.claims) else "none"

    @property
    def confidence(self) -> float:
        """The best claim's strength, drawn down towards a half by each claim that isn't cited."""
        if self._by_picture is not None:
            return self._by_picture
        strength = min(max(map(self._strength, self.claims), default=0), self.answerable)
        if strength <= SUPPORTED:
            return strength
        cited = sum(bool(claim.citations) for claim in self.claims) / len(self.claims)
        return SUPPORTED + (strength - SUPPORTED) * cited

    @property
    def matched(self) -> Match | None:
        """The passage that the photo was taken for: the one cited, or else the likeliest."""
        cited = [each.n for claim in self.claims for each in claim.citations]
        if not (numbers := [n for n in cited if n in self._matches] or [*self._matches]):
            return None
        n = max(numbers, key=lambda n: self._matches[n])
        hit = self._passages[n - 1]
        return Match(n, hit.path, hit.title, round(self._matches[n], 3))

    @property
    def ceiling(self) -> float:
        """The confidence that no answer can pass, where an LLM is told what a photo shows."""
        return (
            max(hit.signals.get("file_match", 1) for hit in self._passages) if self._passages else 1
        )

    def add(self, claim: Claim | None, *, is_gap: bool) -> None:
        """`is_gap` if the sentence says that something is missing: part of the question, or all."""
        opens_with_no = (
            not self.claims and claim and claim.citations and _YES_OR_NO.match(claim.text)
        )
        self.claims += [claim] if claim else []
        # Asked if a question is answered, an LLM says no where the answer is no, or only a part.
        if opens_with_no or (is_gap and self.basis == "documents"):
            self.answerable = max(self.answerable, _ANSWERED_AFTER_ALL)
        elif is_gap:
            self.answerable *= _OPENS_WITH_A_GAP

    def conclude(self) -> None:
        """If the passages don't carry the answer, the picture may."""
        generation = self._generation
        if self.confidence >= SUPPORTED or not (generation.task.pictures or generation.sight):
            return
        if generation.sight:
            belief = generation.sight.belief
        else:
            self._glance, belief = generation.glance(Closed())
        confidence = with_odds_times(belief, self._trust_in_picture())
        if any(map(self.picture_gives, self.claims)) and confidence >= self.confidence:
            self._by_picture = confidence
            self.claims = [replace(claim, citations=[]) for claim in self.claims]

    def picture_gives(self, claim: Claim) -> bool:
        question, sight = self._generation.plan.question, self._generation.sight
        if not sight:
            return not self._passages or say_the_same(question, self._glance, claim.text)
        # The LLM has reworded what was seen, perhaps in another language.
        verifier, seen = self._generation.models.verifier, f"{sight.question} {sight.answer}"
        return say_the_same(question, sight.answer, claim.text) or bool(
            verifier and verifier.infer(seen, claim.text)[0] >= SUPPORTED
        )

    def _trust_in_picture(self) -> float:
        """A factor on the odds of the picture's own answer."""
        if sight := self._generation.sight:  # it was looked at because it may hold the answer
            return 1 if sight.has_rival else _ON_ITS_OWN
        if self._passages and self._passages[0].signals.get("reranker", -1) >= 0:
            return _AGAINST_A_PASSAGE
        return _ON_ITS_OWN if max(self._matches.values(), default=0) < 0.5 else 1

    def _strength(self, claim: Claim) -> float:
        """An NLI model would accept the wrong animal's passage, so a photo's match counts too."""
        if not claim.citations:
            return claim.support * max(self._matches.values(), default=1)
        unmatched = 0 if self._matches else 1
        matches = (
            self._matches.get(each.n, each.signals.get("file_match", unmatched))
            for each in claim.citations
        )
        return min(claim.support, max(matches))


def _matches(hits: list[Hit]) -> dict[int, float]:
    """For each passage, by number, the probability that it and no rival is about the photo."""
    if any("file_match" in hit.signals for hit in hits):  # the LLM writes
        return {n: hit.signals["match"] for n, hit in enumerate(hits, 1) if "match" in hit.signals}
    if not all("depicted_z" in hit.signals for hit in hits):
        return {}
    return {
        n: probability(odds) * hit.signals.get("unrivalled", 1)
        for n, (hit, odds) in enumerate(zip(hits, photo_odds(hits), strict=True), 1)
    }
