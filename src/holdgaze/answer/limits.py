"""A yes or no on a reading against a rule's limits, from an LLM that can't compare numbers.

Code finds which band between the limits the reading is in. A small LLM leans to one answer
whatever the band, so the verdict is whether a yes is likelier there than in the bands beside it.
"""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import pairwise

from holdgaze.core.language import language_of
from holdgaze.core.quantities import Quantity, quantities

MIN_LEAD = 1.0  # in log odds. With less, the answer may not turn on that limit at all
_NEVER = 1e-9


def figures_in(text: str) -> list[Quantity]:
    return [each for each in quantities(text, language_of(text)) if not each.is_word]


def verdict_on(
    reading: Quantity, rule: str, probability_of_yes: Callable[[str], float]
) -> bool | None:
    """Give the verdict, or None if it is unclear. `probability_of_yes` takes a worded reading."""
    limits = sorted({each.value for each in figures_in(rule) if each.is_like(reading)})
    if not limits or reading.value in limits:
        return None

    def log_odds(value: float) -> float:
        sides = (f"{'above' if value > limit else 'below'} {limit:.12g}" for limit in limits)
        yes = probability_of_yes(f"{value:.12g}, which is {' and '.join(sides)}")
        return math.log(max(yes, _NEVER) / max(1 - yes, _NEVER))

    band, middles = bisect(limits, reading.value), _middles(limits)
    own = log_odds(reading.value)
    leads = [own - log_odds(value) for at, value in enumerate(middles) if abs(at - band) == 1]
    return True if min(leads) >= MIN_LEAD else False if max(leads) <= -MIN_LEAD else None


def _middles(limits: Sequence[float]) -> list[float]:
    """Give a value in each band, from below the first limit to above the last."""
    first, last = limits[0], limits[-1]
    ends = [first - (abs(first) or 1), *limits, last + (abs(last) or 1)]
    return [(low + high) / 2 for low, high in pairwise(ends)]
