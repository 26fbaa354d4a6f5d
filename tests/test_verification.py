"""Claims, citations and abstention, on the real default verifier and text generator."""

import json
import os
from datetime import datetime
from io import StringIO
from pathlib import Path

import pytest
from conftest import text_index
from hypothesis import given
from hypothesis import strategies as st

from holdgaze import Assistant, Hit, Settings
from holdgaze.answer.claims import Statement, statements
from holdgaze.answer.disagreement import differ
from holdgaze.answer.follow_up import by_rules
from holdgaze.answer.verification import Checker
from holdgaze.search.ranking import fuse

VERIFIER = Settings.model_fields["verifier"].default
KETTLE, DESCALE = "The kettle holds 1.7 litres.", "Descale it every eight weeks."
PUMP = "The pump, made by J. Okoro Ltd. in Leeds, runs at 9 bar."
MANUAL = [
    Hit(path="/a.txt", title="Kettle", text=f"Kettle\n{KETTLE} {DESCALE}", score=1),
    Hit(path="/b.txt", title="Pump", text=f"Pump\n{PUMP} It was first sold in York.", score=1),
]


def cited(question, reply, passages=MANUAL, verifier=VERIFIER):
    checker = Checker(question, passages, verifier)
    claims = map(checker.check, statements([reply], is_one_phrase=False))
    return [(each.n, each.quote) for claim in claims for each in claim.citations]


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        ("What is the pump's pressure?", "9 bar", [(2, PUMP)]),
        ("How often is it descaled?", "every 8 weeks", [(1, DESCALE)]),
        ("Where is the pump made?", "leeds.", [(2, PUMP)]),
        (
            "Tell me of both.",
            f"The pump runs at a pressure of 9 bar [1]. {KETTLE}",
            [(2, PUMP), (1, KETTLE)],
        ),
        # The words are all there, and the meaning is not.
        ("Where is the pump made?", "York", []),
        ("Where is the pump made?", "The pump is not made in Leeds.", []),
        ("What does the kettle cost?", "1.7", []),
        ("Who makes the pump?", "J. York Ltd.", []),
    ],
)
def test_only_a_supported_claim_is_cited(question, reply, expected):
    assert cited(question, reply) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "17 litres",
        "7 litres",
        "-9 bar",
        "The pump, made in Leeds, runs at 12 bar.",
        "The pump, made in Paris, runs at 9 bar.",
        "J. Okafor Ltd.",
        "Okafor Ltd. in Leeds runs at 9 bar.",
        "Descale it every one week.",
        "It holds 1.7 million litres.",
    ],
)
def test_a_changed_number_or_name_fails_whatever_the_verifier_says(reply):
    assert cited("What?", reply, verifier="none") == []


@pytest.mark.parametrize(
    ("reply", "passage"),
    [
        ("20 euros", "It is €20.00 in euros."),
        ("9", "We open at 09:00."),
        ("5 March 2023", "Due on 2023-03-05."),
        ("12 months", "For twelve months."),
        ("40,000 km", "After 40 000 km."),
        ("4 million", "It made 4,000,000."),
        ("An old dog breed from Switzerland", "An old Swiss dog breed."),
        ("10% to 20%", "By 10%-20%."),
        ("Passage 1: it was founded by Dr. Smith in 1990.", "It was founded by Dr. Smith in 1990."),
    ],
)
def test_a_figure_or_place_may_be_spelled_another_way(reply, passage):
    assert cited("What?", reply, [Hit(text=passage, score=1)], "none") == [(1, passage)]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("every 3 months", "every 3 weeks", True),
        ("4 million", "4 billion", True),
        ("Returns are accepted.", "Returns are not accepted.", True),
        ("Leeds", "York", True),
        ("20 euros", "It costs €20.00.", False),
        ("Use white vinegar to descale it.", "Descale it with vinegar and water.", False),
    ],
)
def test_what_counts_as_disagreement(one, other, expected):
    assert differ("What?", one, other) == expected


def test_a_passage_need_not_say_what_the_photo_shows_but_must_give_the_whole_name():
    text = "okapi\nokapi: a shy animal of the Congo. Scientific name: Okapia johnstoni."
    passages = [Hit(title="okapi", text=text, score=1)]

    def is_cited(question, phrase):
        checker = Checker(question, passages, VERIFIER, has_photo=True)
        return bool(checker.check(Statement(phrase, True)).citations)

    assert is_cited("What is shown in this photo?", "Okapi.")
    assert is_cited("What is the scientific name of this animal?", "Okapia johnstoni.")
    assert not is_cited("What is the scientific name of this animal?", "Okapia.")


def test_a_script_that_the_verifier_lacks_is_matched_by_words_and_that_is_said():
    checker = Checker(
        "保修期多久？", [Hit(text="水泵的保修期是三年。请每月清洁。", score=1)], VERIFIER
    )
    assert checker.check(Statement("三年", True)).citations[0].quote == "水泵的保修期是三年。"
    assert not checker.check(Statement("五个星期", True)).citations
    assert "match words" in checker.notes[0]


def test_an_nli_cross_encoder_can_be_the_verifier():
    nli = "cross-encoder/nli-MiniLM2-L6-H768"
    assert cited("?", "The pump is made in Leeds by a company.", verifier=nli) == [(2, PUMP)]
    assert cited("?", "The pump is not made in Leeds.", verifier=nli) == []


REPLY = "Do this:\n1. Unplug it.[1] Dr. Okoro says 1.5 h will do. [2, 3]\n- Rinse it [1]."


@given(st.lists(st.integers(0, len(REPLY)), max_size=40))
def test_claims_are_the_same_however_the_reply_arrives(cuts):
    ends = [0, *sorted(cuts), len(REPLY)]
    pieces = [REPLY[start:end] for start, end in zip(ends, ends[1:], strict=False)]  # noqa: RUF007
    found = list(statements(pieces, is_one_phrase=False))
    assert "".join(each.written for each in found) == REPLY
    assert [(each.text, each.markers) for each in found] == [
        ("Do this:\nUnplug it.", [1]),
        ("Dr. Okoro says 1.5 h will do.", [2, 3]),
        ("Rinse it.", [1]),
    ]


def test_a_match_with_the_photo_is_weak_if_another_subject_matches_as_well():
    def shares(*titles):
        hits = [
            Hit(path=str(n), title=title, text=title, score=0, signals={"title": cosine})
            for n, (title, cosine) in enumerate(titles)
        ]
        return [hit.signals["unrivalled"] for hit in fuse(hits)]

    assert shares(("heron", 0.12), ("egret", 0.12)) == [0.5, 0.5]
    assert shares(("heron", 0.12), ("heron", 0.12)) == [1, 1]  # two editions
    assert shares(("heron", 0.12), ("egret", 0.06))[0] > 0.99


@pytest.fixture
def shop(folder):
    (folder / "kettle.md").write_text(
        "# Kettle K-2\n\nThe K-2 kettle holds 1.7 litres. It is blue."
    )
    (folder / "results.md").write_text(
        "Revenue in 2022 was 4 million euros. Revenue in 2023 was 7 million euros."
    )
    index = text_index(".holdgaze", verifier=VERIFIER)
    index.sync(folder)
    Path("holdgaze.toml").write_text('reranker = "none"')
    return index


def test_a_product_on_file_with_no_price_gets_an_abstention_and_the_nearest_passages(cli, shop):
    answer = Assistant(shop).ask("What is the price of the K-2 kettle?")
    assert (answer.abstained, answer.basis, answer.citations) == (True, "none", [])
    status, out, _ = cli("ask", "What is the price of the K-2 kettle?")
    assert status == 0
    assert "The nearest passages:\n[1] docs/kettle.md" in out


def test_a_price_list_with_an_empty_cell(shop, folder):
    (folder / "list.csv").write_text(
        "Product;Colour;Price\nToaster;red;35 euros\nFan;white;\nIron;grey;22 euros"
    )
    shop.sync(folder)
    answer = Assistant(shop).ask("What is the price of the iron?")
    assert (answer.answer, answer.citations[0].quote) == ("22 euros", "Iron | grey | 22 euros")
    assert Assistant(shop).ask("What is the price of the fan?").abstained


def test_changing_a_fact_and_syncing_changes_the_answer(shop, folder):
    assert Assistant(shop).ask("What colour is the K-2 kettle?").answer == "blue"
    (folder / "kettle.md").write_text(
        "# Kettle K-2\n\nThe K-2 kettle holds 1.7 litres. It is green."
    )
    shop.sync(folder)
    answer = Assistant(shop).ask("What colour is the K-2 kettle?")
    assert (answer.answer, answer.citations[0].quote) == ("green", "It is green.")


def test_files_that_disagree_are_both_shown_with_their_dates(cli, shop, folder):
    for year, price in ((2024, 35), (2025, 39)):
        file = folder / f"prices-{year}.txt"
        file.write_text(f"Price list\n\nThe toaster costs {price} euros. The fan costs 20 euros.")
        os.utime(file, (0, datetime(year, 3, 1, 12).timestamp()))
    shop.sync(folder)
    answer = Assistant(shop).ask("How much does the toaster cost?")
    assert {(each.answer, each.date) for each in answer.disagreement} == {
        ("35 euros", "2024-03-01"),
        ("39 euros", "2025-03-01"),
    }
    assert [answer.passages[each.n - 1].path for each in answer.citations] == [
        each.citation.path for each in answer.disagreement
    ]
    out = cli("ask", "How much does the toaster cost?")[1]
    assert all(text in out for text in ("Your files disagree", "2024-03-01", "2025-03-01"))
    assert not Assistant(shop).ask("How much does the fan cost?").disagreement


def test_a_follow_up_is_searched_as_a_standalone_question_which_is_shown(cli, shop, monkeypatch):
    monkeypatch.setattr("sys.stdin", StringIO("What was the revenue in 2022?\n\nAnd in 2023?\n"))
    status, out, _ = cli("ask")
    assert status == 0
    assert out.startswith("4 million euros\n")
    assert "Searched for: What was the revenue in 2023?\n7 million euros\n" in out


@pytest.mark.parametrize(
    ("asked", "follow_up", "expected"),
    [
        ("What was Q3 revenue in 2022?", "2021?", "What was Q3 revenue in 2021?"),
        ("What was Q3 revenue in 2022?", "And Q4?", "What was Q4 revenue in 2022?"),
        ("How many shops are in Spain?", "and in New York", "How many shops are in New York?"),
        ("How much does the kettle hold?", "What about the pump?", "How much does the pump hold?"),
        ("How much does the kettle hold?", "How do I descale it?", "How do I descale the kettle?"),
        ("How much does the kettle hold?", "And its weight?", "What is the kettle's weight?"),
        ("Who founded Acme?", "When was she born?", "When was Ada Byron born?"),
        ("What is the fee?", "And for children?", "What is the fee for children?"),
        ("What is the fee?", "Who makes the pump?", None),
        ("What is the fee?", "Does the pump need its oil changed?", None),
        ("What is the fee?", "Kettle capacity", None),
        ("What was the fee in 2022?", "What about the tax in 2023?", "What was the tax in 2023?"),
        ("What was the fee in 2022?", "error E42", None),
        ("What is the fee?", "How long does it take to descale?", None),
        ("What is the fee?", "Who runs IT support?", None),
    ],
)
def test_follow_ups_by_rule(asked, follow_up, expected):
    assert by_rules(follow_up, asked, "Ada Byron") == (expected or follow_up)


def test_written_questions_can_be_evaluated(cli, folder):
    facts = [
        "The Lindau lighthouse was built by Eduard Rüber in 1856.",
        "Saffron is harvested from the crocus flower in October.",
        "The Corran ferry carries up to 28 cars on each crossing.",
        "Bronze is an alloy that is made of copper and tin.",
        "The Okoro company was founded in Leeds by two brothers.",
    ]
    for n, fact in enumerate(facts):
        (folder / f"{n}.txt").write_text(fact)
    text_index(".holdgaze").sync(folder)
    Path("holdgaze.toml").write_text('reranker = "none"')
    written = json.loads(cli("questions", "--limit", 5, "--out", "set", "--json")[1])
    assert (written["unanswerable"], written["passages"]) == (1, 4)
    assert "model-labelled" in Path("set/dataset.json").read_text()

    summary = json.loads(cli("eval", "set", "--methods", "auto", "--json")[1])
    verified = summary["methods"]["auto"]["verified"]
    for name in ("balanced_accuracy", "context_recall", "citation_recall", "citation_precision"):
        assert verified[name]["mean"] == 100
    assert (verified["curve"][0]["error"], verified["curve"][-1]["coverage"]) == (0, 100)
    assert "too few" in cli("calibrate", "set")[2]
    assert cli("calibrate", "set", "--error-rate", 0.9)[0] == 0
    assert json.loads(Path(".holdgaze/calibration.json").read_text())["wrong"] <= 1


TRAVEL = "Minibar charges are not reimbursed. Taxis are reimbursed after 10 pm."
PRICES = (
    "Item | Price (EUR) | Lead time\nOak desk | 420 | 2 weeks\nPine desk | 260 | 3 weeks\n"
    "Walnut desk | | 6 weeks\nLamp | on request | 4 days"
)


@pytest.mark.parametrize(
    ("question", "reply", "passage", "is_cited"),
    [
        ("Are minibar charges reimbursed?", "no", TRAVEL, True),
        ("Are minibar charges reimbursed?", "yes", TRAVEL, False),
        ("Are taxis reimbursed after 10 pm?", "Yes.", TRAVEL, True),
        ("Is parking reimbursed?", "no", TRAVEL, False),
        ("What is the price of the oak desk?", "420", PRICES, True),
        ("What is the lead time of the walnut desk?", "6 weeks", PRICES, True),
        ("Which item has a price of 260?", "Pine desk", PRICES, True),
        ("What is the price of the walnut desk?", "6 weeks", PRICES, False),
        ("How much does the lamp cost?", "4 days", PRICES, False),
        ("Which desk is the cheapest?", "Oak", PRICES, False),
    ],
)
def test_yes_or_no_and_the_cells_of_a_table(question, reply, passage, is_cited):
    assert bool(cited(question, reply, [Hit(text=passage, score=1)])) == is_cited


def test_editions_that_say_yes_and_no_disagree(folder):
    (folder / "2023.md").write_text("# Holiday\nUp to 5 unused days may be carried over.")
    (folder / "2025.md").write_text("# Holiday\nUnused days cannot be carried over.")
    index = text_index("kb", verifier=VERIFIER)
    index.sync(folder)
    answer = Assistant(index).ask("Can unused holiday be carried over?")
    assert sorted(version.answer for version in answer.disagreement) == ["no", "yes"]


@pytest.mark.parametrize(
    ("follow_up", "expected"),
    [
        ("And before 9?", "How many trucks entered dock 3 before 9?"),
        ("And the gate?", "How many trucks entered the gate between 9 and 10?"),
        ("What about cars?", "How many cars entered dock 3 between 9 and 10?"),
    ],
)
def test_a_follow_up_replaces_its_like_in_a_count(follow_up, expected):
    assert by_rules(follow_up, "How many trucks entered dock 3 between 9 and 10?", "2") == expected
