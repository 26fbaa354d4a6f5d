"""Sentences, quantities and languages."""

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from holdgaze.answer.claims import statements
from holdgaze.core.language import REFUSALS, asks_yes_or_no, language_of
from holdgaze.core.quantities import quantities
from holdgaze.core.sentences import sentence_spans, sentences


@pytest.mark.parametrize(
    "parts",
    [
        ["Use an acid, e.g. Vinegar.", "Dr. Okoro of J. Okoro Ltd. in Leeds says 1.5 h will do."],
        ["Am 3. März kam er z. B. nach Hause.", "Es war 1990.", "Dann ging er."],
        ["यह एक है।", "वह दो है।"],
        ["هل هذا صحيح؟", "نعم هو كذلك."],
        ["水泵的保修期是三年。", "请每月清洁。"],
        ["1. Unplug it.", "Then wait\nfor a while."],
        ["**5. Payment.** Accounts are collected monthly.", "They are due at once."],
        ["- Der Filter ist spätestens nach 90 Betriebsstunden zu wechseln, bei\n  Ruß früher."],
    ],
)
def test_sentences_end_where_they_do_in_their_language(parts):
    assert sentences(" ".join(parts)) == parts


@given(st.text("aB1. ?\n|-。", max_size=40))
def test_sentences_are_in_order_and_lose_only_white_space(text):
    kept = "".join(text[start:end] for start, end in sentence_spans(text, "en"))
    assert "".join(kept.split()) == "".join(text.split())


@given(
    st.decimals(0, 10**7, places=3).filter(lambda number: number % 1 == 0 or number < 1000),
    st.sampled_from(["en", "de", "es", "fr", "pt", "ru"]),
)
def test_a_number_is_read_by_its_languages_convention(number, language):
    (read,) = quantities(format_decimal(number, locale=language), language)
    assert read.value == pytest.approx(float(number))


@pytest.mark.parametrize(
    ("one", "other", "language", "are_same"),
    [
        ("5 mg", "5 ml", "en", False),
        ("3 months", "3 minutes", "en", False),
        ("$20", "€20", "en", False),
        ("10 days", "10 working weeks", "en", False),
        ("1.7 litres", "1.7 million litres", "en", False),
        ("9 bar", "-9 bar", "en", False),
        ("1 kg", "1.000 kg", "de", False),
        ("125 kg", "0,125 kg", "de", False),
        ("20 euros", "€20.00", "en", True),
        ("12 months", "twelve months", "en", True),
        ("£2.4m", "£2,400,000", "en", True),
        ("80 degrees", "80 °C", "en", True),
        ("6 months", "sechs Monate", "de", True),
        ("2.4 million", "240万", "zh", True),
        ("27 days", "27 Urlaubstage pro Jahr", "de", True),
    ],
)
def test_quantities_are_compared_with_their_units(one, other, language, are_same):
    (first,), (second,) = quantities(one, "en"), quantities(other, language)
    assert first.matches(second) == are_same


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Common stock, $.01 par value", [0.01]),
        ("Take .5 mg (P<.001), or -.25", [0.5, 0.001, -0.25]),
        ("See fig.5 and the end.12 Next", [5, 12]),
        ("P≤.05, **.5 bar** and |.2|", [0.05, 0.5, 0.2]),
        ("It rose (by 4%).12 Next", [4, 12]),
    ],
)
def test_a_decimal_may_lack_its_leading_zero(text, values):
    assert [each.value for each in quantities(text, "en")] == pytest.approx(values)


def test_each_refusal_is_in_its_language_and_a_few_words_follow_the_conversation():
    assert [language_of(text) for text in REFUSALS.values()] == list(REFUSALS)
    assert (language_of("Minibar?"), language_of("Minibar?", "de")) == ("en", "de")
    assert [*map(language_of, ["GDPR", "MKSYSB", "Kündigungsfrist?"])] == ["en", "en", "de"]


REPLY = (
    "## Steps\nDo this:\n1. Unplug it.[1] Dr. Okoro says 1.5 h will do, e.g. at night. [2, 3]\n"
    "- Rinse it [1].\n\n| Part | Price |\n| --- | --- |\n| Lid | 3 |\nNo. It can't fly."
)


@given(st.lists(st.integers(0, len(REPLY)), max_size=60))
def test_claims_are_the_same_however_the_reply_arrives(cuts):
    ends = [0, *sorted(cuts), len(REPLY)]
    pieces = [REPLY[start:end] for start, end in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
    found = list(statements(pieces, "en", is_one_phrase=False))
    unmarked = REPLY.replace(" [1]", "").replace("[1]", "").replace(" [2, 3]", "")
    assert "".join(each.written for each in found) == unmarked
    assert [each.hypothesis for each in found if each.is_claim] == [
        "Do this: Unplug it.",
        "Do this: Dr. Okoro says 1.5 h will do, e.g. at night.",
        "Do this: Rinse it.",
        "Part: Lid; Price: 3",
        "No.",
        "Do this: It can't fly.",
    ]


def test_lines_that_stand_alone_are_not_joined():
    lines = [
        "4.1 The Supplier shall deliver within 30 days of receiving a written order",
        "4.2 The Customer shall pay within 14 days of the date on which it is billed",
        "## Steps for ending the agreement with the supplier before the term",
        "give notice",
    ]
    assert sentences("\n".join(lines)) == lines


def test_code_is_checked_and_kept_as_it_is_and_prose_loses_its_line_breaks():
    reply = "It is paid\nmonthly.\n```xml\n<response>\n</response>\n```\n```sh\nrm notes\n```"
    claims = [each for each in statements([reply], "en", is_one_phrase=False) if each.is_claim]
    shown = [each.marked(" [1]").strip() for each in claims]
    assert shown == ["It is paid monthly. [1]", "<response>", "</response>", "rm notes"]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Was it paid?", True),
        ("Is Müller GmbH insured?", True),
        ("When I leave, can I keep the laptop?", True),
        ("Who runs it? Can I ask them?", True),
        ("Was ist die Kündigungsfrist?", False),
        ("Am Montag gilt welcher Preis?", False),
        ("How many people, at most, have signed?", False),
        ("Which of them, if any, is late?", False),
    ],
)
def test_only_a_question_for_a_verdict_is_asked_for_one(question, expected):
    assert asks_yes_or_no(question) == expected
