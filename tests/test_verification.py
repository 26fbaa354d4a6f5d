"""Claims, citations and abstention, on the real default verifier and on Flan-T5."""

import json
from io import StringIO
from pathlib import Path

import pytest
from conftest import text_index
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from holdgaze import Assistant, Hit, Settings
from holdgaze.answer.claims import statements
from holdgaze.answer.records import Plan
from holdgaze.answer.verify import Checker
from holdgaze.models import catalogue
from holdgaze.models.bundle import Models
from holdgaze.models.hub import fetch
from holdgaze.search.ranking import fuse

VERIFIER = Settings.model_fields["verifier"].default
KETTLE, DESCALE = "The kettle holds 1.7 litres.", "Descale it every eight weeks."
PUMP = "The pump, made by J. Okoro Ltd. in Leeds, runs at 9 bar."
MANUAL = [
    Hit(path="/a.txt", title="Kettle", text=f"Kettle\n{KETTLE} {DESCALE}", score=1),
    Hit(path="/b.txt", title="Pump", text=f"Pump\n{PUMP} It was first sold in York.", score=1),
]


def cited(question, reply, passages=MANUAL, verifier=VERIFIER):
    models = Models(Settings(verifier=verifier))
    checker = Checker(Plan.as_asked(question), passages, models)
    claims = map(checker.check, statements([reply], "en", is_one_phrase=False))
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
        ("Where is the pump made?", "The pump is not made in Leeds.", []),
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
        ("10% to 20%", "By 10%-20%."),
    ],
)
def test_a_figure_may_be_spelled_another_way(reply, passage):
    assert cited("What?", reply, [Hit(text=passage, score=1)], "none") == [(1, passage)]


DOSE = "The employer pays $20 for each dose of 5 mg, which is given every 3 months."
GERMAN = "Die Lieferung wiegt 1.000 kg und enthält höchstens 0,125 Prozent Wasser."


@pytest.mark.parametrize(
    ("passage", "reply", "is_cited"),
    [
        (DOSE, "Each 5 mg dose costs the employer $20.", True),
        (DOSE, "Each 5 ml dose costs the employer $20.", False),
        (DOSE, "Each 5 mg dose costs the employer €20.", False),
        (DOSE, "The employee pays $20 for each dose of 5 mg.", False),
        (DOSE, "A dose is given every 3 minutes.", False),
        (GERMAN, "The delivery weighs 1,000 kg.", True),
        (GERMAN, "The delivery weighs 1 kg.", False),
        (GERMAN, "It contains at most 125 percent water.", False),
        ("水泵的保修期是三年。", "水泵保修3年。", True),
        ("水泵的保修期是三年。", "水泵的保修期是五年。", False),
    ],
)
def test_units_parties_and_languages(passage, reply, is_cited):
    assert bool(cited("What?", reply, [Hit(text=passage, score=1)])) == is_cited


@pytest.mark.slow
def test_the_verifier_judges_as_transformers_does():
    folder, pair = fetch(VERIFIER), (PUMP, "The pump may be British.")
    model = AutoModelForSequenceClassification.from_pretrained(folder, dtype="float32")
    inputs = AutoTokenizer.from_pretrained(folder)(*pair, return_tensors="pt")
    entailed, _, contradicted = model(**inputs).logits[0].softmax(-1).tolist()
    assert catalogue.verifier(VERIFIER).infer(*pair) == pytest.approx(
        (entailed, contradicted), abs=1e-4
    )


def test_flan_t5_can_be_the_verifier():
    flan = "google/flan-t5-base"
    assert cited("?", "The pump is made in Leeds by a company.", verifier=flan) == [(2, PUMP)]
    assert cited("?", "The pump is not made in Leeds.", verifier=flan) == []


def test_a_match_with_the_photo_is_weak_if_another_subject_matches_as_well():
    def shares(*titles):
        hits = [
            Hit(path=str(n), title=title, text=title, score=0, signals={"title_z": z})
            for n, (title, z) in enumerate(titles)
        ]
        return [hit.signals["unrivalled"] for hit in fuse(hits)]

    assert shares(("heron", 5), ("egret", 5)) == [0.5, 0.5]
    assert shares(("heron", 5), ("heron", 5)) == [1, 1]  # two editions
    assert shares(("heron", 5), ("egret", 3))[0] > 0.99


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


@pytest.mark.slow
def test_a_product_on_file_with_no_price_gets_an_abstention_and_the_nearest_passages(cli, shop):
    answer = Assistant(shop).ask("What is the price of the K-2 kettle?")
    assert (answer.abstained, answer.basis, answer.citations) == (True, "none", [])
    status, out, _ = cli("ask", "What is the price of the K-2 kettle?")
    assert status == 0
    assert "The nearest passages:\n[1] docs/kettle.md" in out


@pytest.mark.slow
def test_a_price_list_with_an_empty_cell(shop, folder):
    (folder / "list.csv").write_text(
        "Product;Colour;Price\nToaster;red;35 euros\nFan;white;\nIron;grey;22 euros"
    )
    shop.sync(folder)
    answer = Assistant(shop).ask("What is the price of the iron?")
    assert (answer.answer, answer.citations[0].quote) == ("22 euros", "Iron | grey | 22 euros")
    assert Assistant(shop).ask("What is the price of the fan?").abstained


@pytest.mark.slow
def test_changing_a_fact_and_syncing_changes_the_answer(shop, folder):
    assert Assistant(shop).ask("What colour is the K-2 kettle?").answer == "blue"
    (folder / "kettle.md").write_text(
        "# Kettle K-2\n\nThe K-2 kettle holds 1.7 litres. It is green."
    )
    shop.sync(folder)
    answer = Assistant(shop).ask("What colour is the K-2 kettle?")
    assert (answer.answer, answer.citations[0].quote) == ("green", "It is green.")


@pytest.mark.slow
def test_files_that_disagree_are_both_shown_with_their_dates(cli, shop, folder):
    for year, price in ((2024, 35), (2025, 39)):
        file = folder / f"prices-{year}.txt"
        file.write_text(f"Price list\n\nThe toaster costs {price} euros. The fan costs 20 euros.")
    shop.sync(folder)
    answer = Assistant(shop).ask("How much does the toaster cost?")
    assert [answer.passages[each.n - 1].path for each in answer.citations] == [
        each.citation.path for each in answer.disagreement
    ]
    out = cli("ask", "How much does the toaster cost?")[1]
    assert all(text in out for text in ("Your files disagree", "(2024)", "(2025, the later)"))


@pytest.mark.slow
def test_a_small_models_follow_up_is_joined_to_the_last_question(cli, shop, monkeypatch):
    monkeypatch.setattr(
        "sys.stdin", StringIO("What does the K-2 kettle hold?\n\nWhat colour is it?\n")
    )
    status, out, _ = cli("ask")
    assert status == 0
    assert out.startswith("1.7 litres\n")
    assert "Searched for: What does the K-2 kettle hold? What colour is it?\nblue\n" in out


@pytest.mark.slow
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
    assert cli("calibrate", "set", "--error-rate", 0.9)[::2] == (0, "")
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
        ("What is the oak desk's price?", "The oak desk has a price of 420 EUR.", PRICES, True),
        ("What is the oak desk's price?", "The oak desk has a price of 260 EUR.", PRICES, False),
        ("When is the walnut desk ready?", "The walnut desk's lead time is 6 weeks.", PRICES, True),
        (
            "When is the walnut desk ready?",
            "The walnut desk's lead time is 3 weeks.",
            PRICES,
            False,
        ),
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
    assert sorted(Path(each.citation.path).stem for each in answer.disagreement) == ["2023", "2025"]
