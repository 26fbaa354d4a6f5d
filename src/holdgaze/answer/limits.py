"""A yes or no on a reading against a rule's limits, from an LLM that can't compare numbers.

Code finds which band between the limits the reading is in. A small LLM leans to one answer
whatever the band, so the verdict is whether a yes is likelier there than in the bands beside it.
"""

import re
from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import pairwise

from holdgaze.core.language import language_of
from holdgaze.core.quantities import Quantity, quantities
from holdgaze.core.selection import logit

MIN_LEAD = 1.0  # in log odds. With less, the answer may not turn on that limit at all
_NEVER = 1e-9  # a lean can be far beyond the usual floor, and would hide the lead
# These are signs in a limit. In prose they may subtract, or open a bullet or an aside.
_MINUS = re.compile(r"(?i)(?<!\S)(?:\N{EN DASH}|minus )(?=\d)")
_UNIT = re.compile(r"\d ?([^\W\d]+)")


def verdict_on(shown: str, rule: str, probability_of_yes: Callable[[str], float]) -> bool | None:
    """Give the verdict, or None if it is unclear. `probability_of_yes` takes a worded reading."""
    language = language_of(rule)
    readings, figures = _figures(shown, language), _figures(rule, language)
    if len(readings) != 1 or _has_another_unit(shown, readings[0], rule, figures):
        return None
    reading = readings[0]
    limits = sorted({each.value for each in figures if each.is_like(reading)})
    if not limits or reading.value in limits:
        return None

    def log_odds(value: float) -> float:
        sides = (f"{'above' if value > limit else 'below'} {limit:.12g}" for limit in limits)
        yes = probability_of_yes(f"{value:.12g}, which is {' and '.join(sides)}")
        return logit(yes, _NEVER)

    band, middles = bisect(limits, reading.value), _middles(limits)
    own = log_odds(reading.value)
    leads = [own - log_odds(value) for at, value in enumerate(middles) if abs(at - band) == 1]
    return True if min(leads) >= MIN_LEAD else False if max(leads) <= -MIN_LEAD else None


def _figures(text: str, language: str) -> list[Quantity]:
    return [each for each in quantities(_MINUS.sub("-", text), language) if not each.is_word]


def _has_another_unit(shown: str, reading: Quantity, rule: str, limits: Sequence[Quantity]) -> bool:
    """Go by the spelling too, since `quantities` knows no psi and no mph."""
    own, theirs = ({*_UNIT.findall(text.lower())} for text in (shown, rule))
    return bool(own - theirs) and not any(reading.units & each.units for each in limits)


def _middles(limits: Sequence[float]) -> list[float]:
    """Give a value in each band, from below the first limit to above the last."""
    first, last = limits[0], limits[-1]
    ends = [first - (abs(first) or 1), *limits, last + (abs(last) or 1)]
    return [(low + high) / 2 for low, high in pairwise(ends)]
