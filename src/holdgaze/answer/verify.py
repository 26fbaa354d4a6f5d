"""Verify: give a sentence its status, and the quotes that back it. None is ever replaced."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from heapq import nlargest

from holdgaze.answer.claims import Statement
from holdgaze.answer.figures import Figures
from holdgaze.answer.quotes import QuoteFinder
from holdgaze.answer.records import Plan
from holdgaze.answer.support import (
    SUPPORTED,
    adds_little,
    as_hypothesis,
    has_unknown_name,
    infer,
    premise_of,
    support,
    unquoted_share,
)
from holdgaze.core.language import VERDICT, asks_yes_or_no, opening_verdict
from holdgaze.core.quantities import with_digits
from holdgaze.core.quotes import Quote, merged, quotes_of
from holdgaze.core.records import Claim, Hit, Status, values_of
from holdgaze.core.sentences import is_row
from holdgaze.core.words import fold, say_the_same, terms
from holdgaze.models.bundle import Models
from holdgaze.tools.compare import COMPARATIVE, contradicts_figures
from holdgaze.tools.evidence import Computed, Seen
from holdgaze.tools.search import MIN_ANSWERING_LOGIT

_GAP, MIN_GAP_ENTAILMENT = "Something is not mentioned.", 0.8
MIN_SURE_LOGIT = 3.0  # the reranker's, from which a quote is shown whatever the reply was
_CONCLUDES = re.compile(r"(?i)^\W*(?:so|therefore|thus|since|because|conclusion)\b|\byour?\b")
_NEGATION = re.compile(r"(?i)\b(?:no|not|none|cannot)\b|n't")
# A question, from the sentence's start or its last comma.
_ASKED = re.compile(r"(?:^|(?<=[.,;!?。，] ))(?:[^.,;!?。，]|[.,]\d)*(?:[?？]|\Z)")


class Checker:
    """For the claims of one answer. `passages` grows by any other passage that gets cited."""

    def __init__(
        self, plan: Plan, passages: Sequence[Hit], models: Models, captions: Sequence[str] = ()
    ) -> None:
        self.passages, self._models = list(passages), models
        self._question, self._language = plan.question, plan.query.language
        # What users say of their own case is a premise. What they ask is not.
        self._case = _ASKED.sub("", plan.question).strip()
        self._given = " ".join([*captions, self._case])
        self.set_evidence(passages)

    def set_evidence(self, hits: Sequence[Hit]) -> None:
        """Replace the passages that claims may cite. A document's opening is read with each."""
        openings = {
            opening.id: Hit(**values_of(opening), score=0, origin=hit.origin, metadata=hit.metadata)
            for hit in hits
            if (opening := hit.origin.opening) and hit.origin.subject
        }
        unread = [each for id, each in openings.items() if all(id != hit.id for hit in hits)]
        self._finder = QuoteFinder([*hits, *unread], self._models.embedder)
        self._cover = cache(self._find_cover)
        self.figures = Figures(self._question, self._language, self._finder)

    def register_passage(self, hit: Hit) -> int:
        """Return its citation number, adding it if it is new."""
        for n, passage in enumerate(self.passages, 1):
            if (passage.id, passage.text) == (hit.id, hit.text):
                return n
        self.passages.append(hit)
        return len(self.passages)

    def check(self, statement: Statement, reply: str = "") -> Claim:
        """Find whether it is stated or computed. `reply` has the other supported sentences."""
        failed, claim = Claim(statement.text, 0.0, []), VERDICT.sub("", statement.hypothesis)
        cover = self._cover(claim if terms(claim) else self._question)
        is_copied = (
            cover and terms(claim) == terms(cover[0].prose) and claim == statement.hypothesis
        )
        if not cover or (
            not is_copied and contradicts_figures(statement.text, self._question, reply)
        ):
            return failed
        if statement.is_code:
            return self.cited(statement, cover[:1], float(claim in cover[0].hit.text), "stated")
        if not terms(claim):  # a bare yes or no to "Is it red?" is checked as "it red."
            asked = self._question.removeprefix(self._case).strip(" ?")
            fits = self._infer(premise_of(cover[:1]), asked.partition(" ")[2] + ".")
            is_on_it = asks_yes_or_no(asked) and unquoted_share(asked, premise_of(cover[:1])) < 0.5
            fit = fits[0 if opening_verdict(statement.text) else 1] if is_on_it else 0
            return self.cited(statement, cover[:1], fit, "inferred")
        if (steps := self.figures.explain(claim, cover, reply)) is None:
            return failed
        if steps:
            quotes = [*dict.fromkeys(quote for _, own in steps for quote in own)]
            formula = "; ".join(dict.fromkeys(step.formula for step, _ in steps))
            known = f"{premise_of([*quotes, *cover])} {self._question} {reply}"
            if self._misnames(claim, [*quotes, *cover], known) or not adds_little(claim, known):
                return failed
            return replace(self.cited(statement, quotes, 1.0, "computed"), formula=formula)
        attempts = self.attempts(claim)
        for at, quotes in enumerate(attempts[:1] if statement.is_phrase else attempts):
            if quotes not in attempts[:at]:
                if (fit := self.support(statement, quotes)) >= SUPPORTED:
                    is_verdict = VERDICT.match(statement.text)
                    return self.cited(
                        statement, quotes, fit, "inferred" if is_verdict else "stated"
                    )
                failed = replace(failed, support=max(failed.support, fit))
        return failed

    def attempts(self, claim: str) -> list[list[Quote]]:
        """List the sets of quotes to try, the narrowest first."""
        cover = self._cover(claim)
        return [cover[:1], cover, self._finder.with_neighbours(cover)]

    def is_grounded(self, claim: str, quotes: Sequence[Quote]) -> bool:
        return not (self.figures.unquoted(claim, quotes) or self._misnames(claim, quotes))

    def support(self, statement: Statement, quotes: Sequence[Quote]) -> float:
        """Give the probability that the quotes, with the user's own case, entail the statement."""
        claim, premise = VERDICT.sub("", statement.hypothesis), premise_of(quotes)
        if not self.is_grounded(claim, quotes):
            return 0.0
        if any(terms(claim) == terms(quote.prose) for quote in quotes):
            return 1.0
        if not statement.is_phrase:
            return support(claim, f"{self._given} {premise}".strip(), self._models.verifier)
        # A question and a phrase make a poor hypothesis, so copied words stand unless denied.
        said, quoted = (
            " ".join(filter(str.isalpha, terms(with_digits(t)))) for t in (claim, premise)
        )
        is_copied = f" {said} " in f" {quoted} " or (self.figures.of(claim) and " " not in said)
        as_answer = as_hypothesis(self._question, claim)
        return 1 - self._infer(premise, as_answer)[1] if is_copied else 0.0

    def as_inferred(
        self, statement: Statement, others: Sequence[Claim], seen: str = ""
    ) -> Claim | None:
        """Take a verdict or a comparison as drawn from the other claims, or from its own quotes.

        What was `seen` in a photo counts as the user's own case does.
        """
        text, question = statement.hypothesis, f"{seen} {self._question}".strip()
        known = Figures(question, self._language, self._finder) if seen else self.figures
        claim, grounds = VERDICT.sub("", text), [each for each in others if each.citations]
        reply = "\n".join(each.text for each in grounds)
        cover, figures = self._cover(claim) if terms(claim) else [], self.figures.of(claim)
        own = [q for q in cover if any(f.has_digits_of(g) for f in figures for g in q.figures)]
        own = own or ([] if grounds else cover[:1])
        premise = f"{self._given} {reply} {premise_of(own)}"
        if (
            not (grounds or own)
            or not any(pattern.search(text) for pattern in (VERDICT, _CONCLUDES, COMPARATIVE))
            or not adds_little(claim, f"{premise} {premise_of(cover)} {question}")
            or known.explain(claim, cover, reply) is None
            or self.figures.has_new_count(claim, f"{premise} {premise_of(cover)} {question}")
            or self._misnames(claim, cover, f"{question} {reply}")
            or contradicts_figures(statement.text, question, reply)
        ):
            return None
        # An NLI model takes "you can't" for a denial of the rule that says why, and can't compare.
        can_judge = terms(claim) and not (_NEGATION.search(text) or COMPARATIVE.search(text))
        if can_judge and self._infer(premise, claim)[1] >= SUPPORTED:
            return None
        inferred = self.cited(statement, own, SUPPORTED, "inferred")
        cited = [citation for each in grounds for citation in each.citations]
        return replace(inferred, citations=cited + inferred.citations)

    def as_result(self, statement: Statement, computed: Computed) -> Claim | None:
        """Take it as a query's result, if it has each of its values and no other figure."""
        figures = self.figures.of
        said, known = figures(statement.text), figures(f"{self._question} {computed.text}")
        spelled = figures(with_digits(statement.text.lower(), self._language))

        def is_said(value: str) -> bool:
            if re.fullmatch(r"[-\W]*[\d.,\s]+\S*", value):  # its unit or its commas may have moved
                return all(any(f.is_rounded_from(v.value) for f in spelled) for v in figures(value))
            return fold(value) in fold(statement.text)

        is_faithful = all(any(f.is_rounded_from(k.value) for k in known) for f in said)
        is_denied = _NEGATION.search(statement.text) and not _NEGATION.search(self._question)
        is_whole = is_faithful and not is_denied and all(map(is_said, computed.values))
        return self.result_claim(statement.text, computed) if is_whole else None

    def result_claim(self, text: str, computed: Computed) -> Claim:
        cited = [replace(each, n=self.register_passage(each)) for each in computed.citations]
        return Claim(text, computed.confidence, cited, computed.status, computed.formula)

    def as_quoted(self, statement: Statement) -> Claim | None:
        """Give the quote that a failed claim rewords, if the reranker says that it answers."""
        reranker = self._models.reranker
        for quote in self._cover(claim := statement.hypothesis)[:1]:
            premise = premise_of([quote])
            if unquoted_share(claim, premise) > 0.5 or self._misnames(self._question, [quote]):
                return None
            if is_row(quote.text):  # the reranker can't tell rows apart
                return None
            if "match" in quote.hit.signals or (
                reranker and reranker.log_odds(self._question, [premise])[0] >= MIN_ANSWERING_LOGIT
            ):
                return self._shown_as_it_is(quote)
        return None

    def best_quotes(self) -> list[Claim]:
        """Give the sentences of the best passages that the reranker is sure answer the question."""
        reranker = self._models.reranker
        sure = [hit for hit in self.passages if hit.signals.get("reranker", 0) >= MIN_SURE_LOGIT]
        quotes = [quote for hit in nlargest(2, sure, lambda h: h.score) for quote in quotes_of(hit)]
        quotes = [quote for quote in quotes if not is_row(quote.text)]
        if not (reranker and quotes):
            return []
        logits = reranker.log_odds(self._question, [premise_of([quote]) for quote in quotes])
        best = nlargest(2, zip(logits, quotes, strict=True), lambda pair: pair[0])
        return [self._shown_as_it_is(quote) for logit, quote in best if logit >= MIN_SURE_LOGIT]

    def _shown_as_it_is(self, quote: Quote) -> Claim:
        return self.cited(
            Statement(f"“{Statement(quote.prose).text}”"), [quote], SUPPORTED, "stated"
        )

    def is_seen(self, claim: str, seen: Seen) -> bool:
        """Tell whether it says what was seen, which an LLM may have reworded or translated."""
        entailed, _ = self._infer(f"{seen.question} {seen.answer}", claim)
        is_denied = bool(_NEGATION.search(claim)) != bool(_NEGATION.search(seen.answer))
        return entailed >= SUPPORTED or (
            say_the_same(self._question, seen.answer, claim) and not is_denied
        )

    def as_seen(self, claim: str, seen: Seen) -> Claim:
        """Cite the figure, with no quote. A question's own photo is not among the files."""
        if not (figure := seen.figure):
            return Claim(claim, seen.confidence, [], "seen")
        boxes = tuple(region for region in figure.regions if region.start == region.end)
        whole = Quote(replace(figure, regions=boxes), 0, 0)
        cited = whole.citation(self.register_passage(figure), seen.confidence)
        return Claim(claim, seen.confidence, [cited], "seen", seen.formula)

    def is_gap(self, text: str) -> bool:
        """Tell whether it only says what the documents lack."""
        says_more = VERDICT.match(text) or self.figures.unquoted(text, [])
        return not says_more and self._infer(text, _GAP)[0] >= MIN_GAP_ENTAILMENT

    def _find_cover(self, claim: str) -> list[Quote]:
        return self._finder.cover(claim, self.figures.of(claim), self._question)

    def cited(
        self, statement: Statement, quotes: Sequence[Quote], fit: float, status: Status
    ) -> Claim:
        if fit < SUPPORTED:
            return Claim(statement.text, fit, [])
        cited = [quote.citation(self.register_passage(quote.hit), fit) for quote in merged(quotes)]
        return Claim(statement.text, fit, cited, status)

    def _misnames(self, claim: str, quotes: Sequence[Quote], also_known: str = "") -> bool:
        known = " ".join(f"{quote.hit.with_origin} {quote.hit.path}" for quote in quotes)
        # The question may spell out what the passage abbreviates, as its document does elsewhere.
        asked = " ".join(self._finder.words_of(quotes).intersection(terms(self._question)))
        return has_unknown_name(claim, f"{known} {asked} {self._given} {also_known}")

    def _infer(self, premise: str, hypothesis: str) -> tuple[float, float]:
        return infer(premise, hypothesis, self._models.verifier)
