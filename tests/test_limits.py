"""A verdict on a reading, from a model that leans to one answer."""

import math

import pytest

from holdgaze.answer.limits import figures_in, verdict_on


def leaning(lean, is_yes, strength=2):
    def probability_of_yes(reading):
        log_odds = lean + strength * is_yes(float(reading.split(",")[0]))
        return 1 / (1 + math.exp(-log_odds))

    return probability_of_yes


def verdict(reading, rule, model):
    return verdict_on(figures_in(reading)[0], rule, model)


@pytest.mark.parametrize("lean", [-9, 0, 7])
@pytest.mark.parametrize(
    ("rule", "is_yes"),
    [
        ("Charge it when it is below 20%.", lambda value: value < 20),
        ("Keep it between 2 °C and 8 °C.", lambda value: 2 < value < 8),
        ("Samples spoil if it is warmer than -18 °C.", lambda value: value > -18),
        ("Grit the path when it is below 0 °C.", lambda value: value < 0),
    ],
)
def test_the_verdict_does_not_depend_on_the_models_lean(lean, rule, is_yes):
    for value in (-24, -9, 1.5, 5, 13, 74):
        assert verdict(str(value), rule, leaning(lean, is_yes)) == is_yes(value)


@pytest.mark.parametrize(
    ("reading", "rule", "strength"),
    [
        ("21", "Stop above 38 km/h.", 0.5),
        ("38", "Stop above 38 km/h.", 2),
        ("21 °F", "Stop above 38 °C.", 2),
        ("21", "Stop in a strong wind.", 2),
        ("30", "Go slowly above 25 km/h, and stop above 38 km/h.", 2),
    ],
)
def test_no_verdict_is_given_where_the_limits_do_not_settle_it(reading, rule, strength):
    assert verdict(reading, rule, leaning(5, lambda value: value < 38, strength)) is None
