"""Files that answer a question otherwise, and those that only seem to."""

import os
import re
from datetime import datetime
from pathlib import Path

import pytest
from conftest import text_index
from fake_model import FakeModel

from holdgaze import Assistant, HoldgazeError
from holdgaze.core.settings import DEFAULT_RERANKER, DEFAULT_VERIFIER

pytestmark = pytest.mark.slow
WHO = "Who leads the Harbour project?"
ANNA = "The Harbour project is led by Anna Berg."
OMAR = "Since the reshuffle, Omar Haddad has been in charge as Harbour project leader."


def indexed(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.md").write_text(text)
    (index := text_index("kb", verifier=DEFAULT_VERIFIER, reranker=DEFAULT_RERANKER)).sync(folder)
    return index


def reader(reply, pattern):
    """Its short answer is what the pattern finds in the prompt's document."""

    def value(prompt):
        found = re.search(pattern, prompt.partition("Question:")[0])
        return found[0] if found else "not stated"

    return FakeModel(reply, value=value)


def test_two_prices_are_shown_with_their_dates(folder):
    for year, price in ((2024, 35), (2025, 39)):
        file = folder / f"prices-{year}.txt"
        file.write_text(f"The toaster costs {price} euros. The fan costs 20 euros.")
        os.utime(file, (0, datetime(2030 - price, 3, 1).timestamp()))  # the older was saved last
    index, llm = indexed(folder), reader("The toaster costs 39 euros.", r"3\d euros")
    answer = Assistant(index, model=llm).ask("How much is the toaster?")
    assert [(each.answer, each.dated) for each in answer.disagreement] == [
        ("The toaster costs 39 euros.", "2025, the later"),
        ("The toaster costs 35 euros.", "2024"),
    ]
    llm = reader("The fan costs 20 euros.", "20 euros")
    assert not Assistant(index, model=llm).ask("How much is the fan?").disagreement


HANDBOOK = "# Staff Handbook\n\nDate: 15 January 2024\n\nWelcome to Norden GmbH. {}"
MEMO = "# Office Changes Memo\n\nDate: 3 March 2025\n\nThis was written by Lena Voss. {}"
CONTRACT = (
    "# {}\n\nThis agreement is made between Norden GmbH and {}. The notice period is {} days."
)


@pytest.mark.parametrize(
    ("question", "old", "new", "pattern"),
    [
        (WHO, ANNA, OMAR, "Anna Berg|Omar Haddad"),
        (
            "Who is the fire warden?",
            "The fire warden is Christine Lee.",
            "The fire warden is Christopher Lee.",
            r"Christ\w+ Lee",
        ),
        (
            "What is the meal allowance?",
            "The daily meal allowance is 40 euros.",
            "The daily meal allowance is now 55 euros.",
            r"\d+ euros",
        ),
        (
            "Are dogs allowed in the office?",
            "Dogs are allowed in the office.",
            "Dogs are not allowed in the office.",
            "(not )?allowed",
        ),
        (
            "Are dogs allowed in the office?",
            "Dogs are not allowed in the office.",
            "Dogs are allowed in the office.",
            "(not )?allowed",
        ),
    ],
    ids=["other words", "a like name", "a figure", "a denial", "a denial lifted"],
)
def test_a_later_memo_disagrees_with_the_handbook(folder, question, old, new, pattern):
    index = indexed(folder, handbook=HANDBOOK.format(old), memo=MEMO.format(new))
    answer = Assistant(index, model=reader(old, pattern)).ask(question)
    versions = [(each.answer, each.is_latest) for each in answer.disagreement]
    assert versions == [(old, False), (new, True)]
    assert [Path(each.path).stem for each in answer.citations] == ["handbook", "memo"]


def test_a_like_sentence_that_gives_the_same_answer_is_no_rival(folder):
    old, new = (f"Anna Berg has led the Harbour project for {n} years." for n in (3, 4))
    index = indexed(folder, handbook=HANDBOOK.format(old), memo=MEMO.format(new))
    assert not Assistant(index, model=reader(old, "Anna Berg")).ask(WHO).disagreement
    how_long = "How long has Anna Berg led the Harbour project?"
    assert Assistant(index, model=reader(old, r"\d years")).ask(how_long).disagreement


def test_a_draft_is_held_to_the_later_memo(folder):
    old, new = "The meal allowance is 40 euros.", "The meal allowance is now 55 euros."
    index = indexed(folder, handbook=HANDBOOK.format(old), memo=MEMO.format(new))
    claims = Assistant(index, model=FakeModel()).check(f"{old} {new}").claims
    assert [claim.status for claim in claims] == ["contradicted", "stated"]


def test_the_answer_stands_alone_unless_the_model_surely_reads_another(folder):
    def fail(prompt):
        raise HoldgazeError("The server answered 429.")

    index = indexed(folder, plan=ANNA, memo=OMAR)

    def ask(value, **more):
        answer = Assistant(index, model=FakeModel(ANNA, value=value, **more)).ask(WHO)
        assert answer.answer.startswith(ANNA)
        return answer

    assert ask(lambda _: "Omar Haddad").disagreement
    assert not ask(lambda _: "Omar Haddad", sufficiency=0.5).disagreement
    assert not ask(lambda _: "not stated").disagreement
    assert not ask(lambda _: "the Harbour project").disagreement  # the answer has that
    assert "429" in ask(fail).notes[0]


@pytest.mark.parametrize(
    ("question", "reply", "files", "pattern"),
    [
        (
            WHO,
            ANNA,
            [ANNA, "The Quarry scheme is led by Omar Haddad."],
            "Anna Berg|Omar Haddad",
        ),
        (
            "Who led the Harbour Bridge project in 2023?",
            "The Harbour Bridge project was led by Anna Berg in 2023.",
            [
                f"This is the yearly report. The Harbour Bridge project was led by {whom}."
                for whom in ("Anna Berg in 2023", "Omar Haddad in 2024")
            ],
            "Anna Berg(?= in 2023)",  # only the LLM can tell that the other doesn't answer
        ),
        (
            "Where is the 12th Field Unit based?",
            "The unit is based at Leeds.",
            [
                f"# {number} Field Unit\n\nThe unit is based at {town}."
                for number, town in (("12th", "Leeds"), ("7th", "York"))
            ],
            "Leeds|York",
        ),
        *(
            (
                "What is Norden's notice period?",
                "The notice period is 30 days.",
                [
                    CONTRACT.format(title.format(party), party, days)
                    for party, days in (("Birch Ltd", 30), ("Alder Services", 90))
                ],
                r"\d+ days",
            )
            for title in ("Agreement with {}", "Supply Agreement")
        ),
    ],
    ids=[
        "another subject",
        "another year",
        "a code",
        "a party in the title",
        "a party in the opening",
    ],
)
def test_a_file_on_another_matter_is_no_rival(folder, question, reply, files, pattern):
    index = indexed(folder, a=files[0], b=files[1])
    answer = Assistant(index, model=reader(reply, pattern)).ask(question)
    assert (answer.abstained, answer.disagreement) == (False, [])
