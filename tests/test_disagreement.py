"""Files that answer a question otherwise, and those that only seem to."""

import os
import re
from datetime import datetime
from pathlib import Path

import pytest
from conftest import text_index
from fake_model import FakeModel

from holdgaze import Assistant
from holdgaze.core.settings import DEFAULT_RERANKER, DEFAULT_VERIFIER

pytestmark = pytest.mark.slow
WHO = "Who leads the Harbour project?"
ANNA = "The Harbour project is led by Anna Berg."


def indexed(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.txt").write_text(text)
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


def test_another_name_in_other_words_is_shown_if_the_model_is_sure_of_it(folder):
    other = "Since the reshuffle, Omar Haddad has been in charge as Harbour project leader."
    index, llm = indexed(folder, plan=ANNA, memo=other), reader(ANNA, "Anna Berg|Omar Haddad")
    answer = Assistant(index, model=llm).ask(WHO)
    assert [version.answer for version in answer.disagreement] == [ANNA, other]
    assert [Path(each.path).stem for each in answer.citations] == ["plan", "memo"]
    llm.sufficiency = 0.5
    unsure = Assistant(index, model=llm).ask(WHO)
    assert (unsure.abstained, unsure.disagreement) == (False, [])


@pytest.mark.parametrize(
    ("question", "own", "other", "pattern"),
    [
        (WHO, ANNA, "The Quarry project is led by Omar Haddad.", "Anna Berg|Omar Haddad"),
        (WHO, ANNA, "Omar Haddad does not lead the Harbour project. Berg does.", "Berg"),
        (
            "What was the team's budget in 2023?",
            "In 2023 the team's budget was 4,000 euros.",
            "In 2024 the team's budget was 5,000 euros.",
            r"\d,000 euros",
        ),
        (
            "What was the attendance at the spring fair?",
            "The attendance at the spring fair was 400.",
            "The attendance at the autumn fair was 900.",
            "400",
        ),
    ],
    ids=["another subject", "the same answer", "another year", "no answer, says the model"],
)
def test_a_file_that_only_looks_like_a_rival_is_not_shown(folder, question, own, other, pattern):
    answer = Assistant(indexed(folder, a=own, b=other), model=reader(own, pattern)).ask(question)
    assert (answer.abstained, answer.disagreement) == (False, [])
