"""Answers in prose are marked as a reader would mark them."""

import pytest

from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.metrics import score


def is_right(metric, answer, *references, question="?", **labels):
    labelled = Question(id="1", question=question, answers=references, **labels)
    return bool(score(metric, labelled, answer))


@pytest.mark.parametrize(
    ("answer", "reference", "unit", "expected"),
    [
        ("It was $1,577 million.", "1577", "million", True),
        ("It was $1.577 billion.", "1577", "million", True),
        ("It was 1,577.", "1577", "million", True),
        ("It was $1,577 million.", "1577", "thousand", False),
        ("It was 5 million.", "5", "", False),
        ("About $5.63 million.", "5631086", "", True),
        ("It fell by 12.1%.", "-12.1", "percent", True),
        ("The change was -12.1%.", "−12.1", "percent", True),
        ("It rose by 12.1%.", "-12.1", "percent", False),
        ("The change was -12.1%.", "12.1", "percent", False),
        ("It was (494).", "(494)", "", True),
        ("It is 1.92%.", "1.9", "percent", True),
        ("It is 1.97%.", "1.9", "percent", False),
        ("It is 4.4 weeks.", "4", "", False),
        ("It is £4.24.", "£4.20", "", False),
        ("It is £2,400,000.", "£2.4 million", "", True),
        ("There are twelve.", "12", "", True),
    ],
)
def test_a_figure_counts_in_any_scale_sign_or_rounding_that_says_the_same(
    answer, reference, unit, expected
):
    assert is_right("value", answer, reference, unit=unit) == expected


@pytest.mark.parametrize(
    ("question", "answer", "reference", "expected"),
    [
        ("Aus welchem Stamm kam sie?", "Sie war eine der Onggirat.", "dem Stamm Onggirat", True),
        ("Aus welchem Stamm kam sie?", "Aus dem Stamm Kerait.", "dem Stamm Onggirat", False),
        ("Who?", "It was the Norman's doing.", "the Normans", True),
        ("Where?", "In Austria.", "Australia", False),
        ("Which, red or blue wire?", "The blue wire.", "red wire", False),
        ("Is it paid?", "It is paid.", "not paid", False),
        ("What is on?", "The green light.", "red light", False),
        ("Who pays?", "The employee.", "employer", False),
        ("How many days?", "It is 30 days, and £90.", "90 days", False),
        ("When?", "On 1 March, within 31 days.", "31 March", False),
        ("When?", "By March 31st, within 9 days.", "31 March", True),
        ("Which room?", "Room 12.", "Room 120", False),
    ],
)
def test_a_text_counts_without_the_references_very_words(question, answer, reference, expected):
    assert is_right("value", answer, reference, question=question) == expected


@pytest.mark.parametrize(
    ("answer", "fact", "expected"),
    [
        ("They declined it.", "declin|reject", True),
        ("It isn't covered.", "n't", True),
        ("It costs $10,536.", "10536", True),
        ("In 2012, 120 came, or 12.5%.", "12", False),
        ("It is normally paid.", "no|not", False),
        ("You cannot.", "no|not", True),
        ("In Las Vegas.", "gas", False),
        ("It is £19.00.", "19", True),
        ("Sixty.", "six", False),
    ],
)
def test_a_fact_may_be_a_stem_but_a_number_is_whole(answer, fact, expected):
    assert is_right("facts", answer, fact) == expected


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("No, it needs 12 months.", "no"),
        ("**Yes**. There is no limit after 12 months.", "yes"),
        ("It needs 12 months. So, no.", "no"),
        ("Nein, erst nach 12 months.", "no"),
        ("You can't take it before 12 months.", "no"),
        ("You can never, in 12 months.", "no"),
        ("No [1]. It needs 12 months.", "no"),
        ("Yes after 12 months.", "yes"),
        ("No one waits 12 months.", None),
        ("See form No. 12 months.", None),
        ("Yes, after 12 months. No.", None),
    ],
)
def test_a_yes_or_no_is_the_answers_verdict(answer, verdict):
    asked = {"question": "I am new. Can I take it?"}
    for each in ("yes", "no"):
        assert is_right("contains", answer, each, **asked) == (each == verdict)
        assert is_right("facts", answer, "12 months", verdict=each, **asked) == (each == verdict)
