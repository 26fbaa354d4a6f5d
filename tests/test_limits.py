"""A verdict on a reading, from a model that leans to one answer."""

import math

import pytest

from holdgaze.answer.limits import verdict_on


def leaning(lean, is_yes, strength=2):
    def probability_of_yes(reading):
        log_odds = lean + strength * is_yes(float(reading.split(",")[0]))
        return 1 / (1 + math.exp(-log_odds))

    return probability_of_yes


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
        assert verdict_on(str(value), rule, leaning(lean, is_yes)) == is_yes(value)


@pytest.mark.parametrize(
    ("reading", "rule", "strength"),
    [
        ("21", "Stop above 38 km/h.", 0.5),
        ("38", "Stop above 38 km/h.", 2),
        ("21 °F", "Stop above 38 °C.", 2),
        ("21 mph", "Stop above 38 km/h.", 2),
        ("10 psi", "Stop above 38 bar.", 2),
        ("10 bar", "Stop above 38 psi.", 2),
        ("Gauge 2 shows 90 bar", "Stop above 38 bar.", 2),
        ("12/03/2027", "Discard those made before 2020.", 2),
        ("21", "Stop in a strong wind.", 2),
        ("30", "Go slowly above 25 km/h, and stop above 38 km/h.", 2),
    ],
)
def test_no_verdict_is_given_where_the_limits_do_not_settle_it(reading, rule, strength):
    assert verdict_on(reading, rule, leaning(5, lambda value: value < 38, strength)) is None


@pytest.mark.parametrize(
    ("reading", "rule", "told"),
    [
        ("-10", "Keep it below \N{EN DASH}18 °C.", "-10, which is above -18"),
        ("-10", "Keep it below minus 18 °C.", "-10, which is above -18"),
        ("5", "Keep it at 2\N{EN DASH}8 °C.", "5, which is above 2 and below 8"),
        (".5", "Keep it under 2 bar.", "0.5, which is below 2"),
        ("28 PSI.", "Inflate a tyre that has less than 36 psi.", "28, which is below 36"),
        ("17 kg", "One person may carry 25 kilograms.", "17, which is below 25"),
        ("18.500", "Der Ölwechsel ist nach 15.000 km fällig.", "18500, which is above 15000"),
    ],
)
def test_figures_are_read_as_people_write_them(reading, rule, told):
    asked = []
    verdict_on(reading, rule, lambda worded: asked.append(worded) or 0.5)
    assert asked[0] == told
