"""Accounting for each figure in a claim: it is quoted, the user's own, or worked out by code."""

from collections.abc import Sequence

from holdgaze.answer.quotes import QuoteFinder
from holdgaze.answer.support import premise_of
from holdgaze.core.language import language_of
from holdgaze.core.quantities import Quantity, quantities
from holdgaze.core.quotes import Quote
from holdgaze.tools.calculate import Calculation, date_derivations, derivations
from holdgaze.tools.compare import says_a_rise

CONSTANTS = {*range(1, 13), 100, 1000}  # that a formula may have unquoted


class Figures:
    """For one answer. NLI models overlook a changed number or unit, and can't add."""

    def __init__(self, question: str, language: str, finder: QuoteFinder) -> None:
        self._question, self._language, self._finder = question, language, finder
        self._asked = self.of(question)
        self._worked: list[tuple[Calculation, list[Quote]]] = []  # with its operands' quotes

    def of(self, text: str) -> list[Quantity]:
        """List its quantities. A number in words is one only with a unit."""
        found = quantities(text, language_of(text, self._language))
        return [each for each in found if each.units or not each.is_word]

    def unquoted(self, claim: str, quotes: Sequence[Quote]) -> list[Quantity]:
        """List the claim's figures that neither the quotes nor the question have."""
        labels = " ".join(f"{q.hit.origin} {q.hit.title} {q.header}" for q in quotes)
        known = [figure for quote in quotes for figure in quote.figures] + self._asked
        known += [each for each in self.of(labels) if not each.units]
        text = " ".join(quote.hit.text for quote in quotes)
        return [
            each for each in self.of(claim) if not any(each.is_given_by(k, text) for k in known)
        ]

    def has_new_count(self, claim: str, known: str) -> bool:
        """Tell whether it has a count in words, above two, that the known text lacks."""
        said, given = (quantities(t, language_of(t, self._language)) for t in (claim, known))
        return bool({f.value for f in said if f.is_word and f.value > 2} - {f.value for f in given})

    def accept(self, calculation: Calculation, claim: str) -> bool:
        """Keep a calculation, if each operand has a source and some source is a document."""
        quotes: list[Quote] = []
        for operand in calculation.operands:
            if any(map(operand.matches, self._asked)):
                continue
            earlier = [own for step, own in self._worked if _gives(step.result, operand)]
            is_constant = operand.value in CONSTANTS and not operand.units
            sources = next(iter(earlier), None) or self._finder.with_figure(operand, claim)
            if not (sources or is_constant):
                return False
            quotes += [] if is_constant and quotes else sources
        if quotes:
            self._worked.append((calculation, quotes))
        return bool(quotes)

    def explain(
        self, claim: str, quotes: Sequence[Quote], reply: str
    ) -> list[tuple[Calculation, list[Quote]]] | None:
        """Find the calculations behind the claim's unquoted figures. None if one has none."""
        steps = [each for each in self._worked if each[0].formula in claim]
        for figure in self.unquoted(claim, quotes):
            step = self._step_for(figure)
            if not (
                step
                or any(self.accept(c, claim) for c in self._derived(figure, claim, quotes, reply))
            ):
                return None
            steps.append(step or self._worked[-1])
        is_a_fall = any(figure.value < 0 for step, _ in steps for figure in step.result[:1])
        return None if is_a_fall and says_a_rise(claim) else steps

    def _step_for(self, figure: Quantity) -> tuple[Calculation, list[Quote]] | None:
        gives = (
            each for each in self._worked if _gives([*each[0].result, *each[0].operands], figure)
        )
        return next(gives, None)

    def _derived(
        self, figure: Quantity, claim: str, quotes: Sequence[Quote], reply: str
    ) -> list[Calculation]:
        """Find one-step formulas for a result that came without one."""
        context = f"{self._question} {reply} {premise_of(quotes)}"
        dated = date_derivations(claim, context, self._language)
        said = [f for f in self.of(f"{claim} {reply} {self._question}") if f != figure]
        quoted = [each for quote in quotes[:2] for each in quote.figures if not each.is_word]
        operands = [each for each in dict.fromkeys([*said, *quoted]) if not each.is_year]
        # Some two figures of a table give any small one by chance, so there the reply or the
        # question must have one of them.
        is_telling = abs(figure.value) > 100 or figure.value % 1
        return [step for step in dated if _gives(step.result, figure)] + [
            step
            for step in derivations(figure, operands[:12])
            if is_telling
            or all(each in said for each in step.operands)
            or any(each in self._asked for each in step.operands)
        ]


def _gives(figures: Sequence[Quantity], figure: Quantity) -> bool:
    """Allow for rounding, a scale, and a sign that is in the verb, as in "fell by 12%"."""
    values = (value for each in figures for value in (each.value, abs(each.value)))
    return any(figure.is_rounded_from(value * s) for value in values for s in (1, figure.scale))
