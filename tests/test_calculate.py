"""Formulas, dates and comparisons, which code works out."""

from datetime import date, timedelta
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdgaze.tools.calculate import Calculator
from holdgaze.tools.compare import contradicts_figures


def worked(sentence, language="en"):
    return Calculator(language).work_out(sentence)[0]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("It is (613 - 636) / 636 * 100 = -3.7%.", "It is (613 - 636) / 636 * 100 = -3.62%."),
        ("It is (613 - 636) / 636 = -3.6%.", None),
        ("That is 3 nights × $165 per night = $485.", "That is 3 nights × $165 per night = $495."),
        ("So ($2,280 million + $1,664 million) / 2 = $1,972 million.", None),
        ("So $1.2 billion - $900 million = $300 million.", None),
        ("It is (185 + 136) / 2 = 311 / 2 = 155.5.", "It is (185 + 136) / 2 = 160.5."),
        ("The fee is 200 × 5% = 10.", None),
        ("It fell 49% - 45% = 4%.", None),
        ("You get 10.5 days (8 × 1.25 = 10.5).", "You get 10 days (8 × 1.25 = 10)."),
        (
            "It took 2021-12-07 - 2021-08-09 = 118 days.",
            "It took 2021-12-07 - 2021-08-09 = 120 days.",
        ),
        (
            "Due 31 January 2024 + 1 month = 2 March 2024.",
            "Due 31 January 2024 + 1 month = 2024-02-29.",
        ),
        ("It is **3 × 5 = 16**.", "It is **3 × 5 = 15**."),
        ("It is \N{EN DASH}3 + 5 + 1 = 3.", None),
        ("- 12 × 30 = 350.", "- 12 × 30 = 360."),
        ("**Total:** 12 × 30 = 350.", "**Total:** 12 × 30 = 360."),
        ("Step 1 - 12 × 30 = 360.", None),
        ("So 5 - 3 = 1.", "So 5 - 3 = 2."),
        ("It is 20 € × 3 × 4 = 240 €.", None),
        ("It is 2**3 + 1 = 9, or 2 ** 3 + 1 = 9.", None),
        ("It is 5 / 0 = 0.", None),
        ("Set x = 5 and 2 ** 9 = 1, or __import__('os') + 1 = 2.", None),
    ],
)
def test_code_has_the_last_word_on_a_result(written, shown):
    assert worked(written) == (shown or written)


@pytest.mark.parametrize("first", ["(a + b)", ".5", "½", "**price**"])
@pytest.mark.parametrize("sign", ["×", " x ", " * ", " · ", " times ", "/", "-", " \N{EN DASH} "])
@pytest.mark.parametrize("tail", ["200 × 3", "-$200 × 3", "(200 + 3)"])
def test_the_tail_of_a_formula_does_not_replace_its_result(first, sign, tail):
    assert worked(whole := f"It is {first}{sign}{tail} = 300.") == whole
    assert worked(f"It is {tail} = 300.") != f"It is {tail} = 300."


@pytest.mark.parametrize(
    "right",
    [
        "1-5 years = 20 days",
        "2019-2020 = $500",
        "1/2 cup = 120 ml",
        "1 200 + 300 = 1 500",
        "03/09/2024 - 03/02/2024 = 7 days",
        "2024-03-01 + 10 business days = 2024-03-15",
        "80 / 100 = 80%",
        "250 / 1000 = 25%",
        "$100 + 20% = $120",
        "5% × 10% = 0.5%",
        "2 hours + 30 minutes = 150 minutes",
        "15% of 200 + 10 = 40",
        "1000 × 1.05^2 + 5 = 1107.5",
        "3 × 4 = 12 + 5 = 17",
        "52 - 40 = 12 / 40 = 30%",
        "40 - 52 = 12 fewer",
        "`2 + 2 = 5`",
    ],
)
def test_what_is_no_plain_formula_is_left_as_it_is(right):
    assert worked(right) == right


def test_a_wrong_result_is_corrected_where_it_is_repeated():
    calculator = Calculator("en")
    calculator.work_out("The rise is 42,607 - 40,446 = 2,261.")
    assert calculator.work_out("So it rose by 2,261.")[0] == "So it rose by 2,161."


def test_a_formula_is_read_in_the_replys_language():
    assert (
        worked("Es sind 1.200,50 + 99,50 = 1.400 €.", "de") == "Es sind 1.200,50 + 99,50 = 1.300 €."
    )


@given(
    st.lists(st.integers(1, 1800), min_size=3, max_size=3),
    st.sampled_from("+-*/"),
    st.sampled_from("+-*/"),
)
def test_the_result_is_what_fractions_give(numbers, first, second):
    operations = {
        "+": Fraction.__add__,
        "-": Fraction.__sub__,
        "*": Fraction.__mul__,
        "/": Fraction.__truediv__,
    }
    a, b, c = map(Fraction, numbers)
    exact = operations[second](operations[first](a, b), c)
    result = worked(f"({a} {first} {b}) {second} {c} = ?").rpartition(" ")[2]
    assert float(result.replace(",", "")) == pytest.approx(float(exact), rel=0.005)


@given(st.dates(date(1990, 1, 1), date(2080, 1, 1)), st.integers(1, 5000))
def test_days_between_dates(start, days):
    assert worked(f"{start + timedelta(days)} - {start:%B %d, %Y} = ?").endswith(f"= {days}")


@given(st.text("0123456789+-*/()=.,%$ x?", max_size=60))
def test_no_text_breaks_the_calculator(text):
    shown, calculations = Calculator("en").work_out(text)
    assert calculations or shown == text


WARRANTIES = "Acme's warranty is 18 months.\nBirch's warranty is one year."


@pytest.mark.parametrize(
    ("question", "sentence", "reply", "is_wrong"),
    [
        ("Did it get more expensive?", "Yes.", "The price decreased from $109 to $96.", True),
        ("Did it get more expensive?", "No, it got cheaper.", "It went from $109 to $96.", False),
        (
            "Did it get more expensive?",
            "No, it isn't more expensive.",
            "It went from $109 to $96.",
            False,
        ),
        ("Did it get cheaper?", "No.", "It went to $96 from $109.", True),
        ("What happened?", "Sales rose from 40 in 2018 to 31 in 2019.", "", True),
        ("What happened?", "Sales rose from 2019 to 2020.", "", False),
        ("What happened?", "Profit increased as costs went from $10 to $8.", "", False),
        ("What happened?", "Costs fell.", "Revenue rose from $5 to $8.", False),
        ("How long?", "It lasts 12 months, but can be made longer, to 24 months.", "", False),
        ("Whose is longer?", "Birch gives the longer warranty.", WARRANTIES, True),
        ("Whose is longer?", "Acme's is longer than Birch's.", WARRANTIES, False),
        ("Is Birch's warranty longer than Acme's?", "Yes.", WARRANTIES, True),
        (
            "Whose is longer?",
            "Birch's is longer: Birch gives 12 months, and Acme 18 months.",
            "",
            True,
        ),
        (
            "Which was later?",
            "The audit was later.",
            "The audit was on 3 May 2024.\nThe fire was on 2024-06-01.",
            True,
        ),
        (
            "Which is larger?",
            "The box is larger.",
            "The box weighs 3 kg.\nThe bag holds 9 litres.",
            False,
        ),
    ],
)
def test_a_comparison_is_held_to_the_figures(question, sentence, reply, is_wrong):
    assert contradicts_figures(sentence, question, reply) == is_wrong
