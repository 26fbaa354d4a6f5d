"""What becomes of a reply: each sentence's status, what is missing, and when it is withheld."""

import pytest
from conftest import text_index
from fake_model import CAPABLE, DEFAULT, FakeModel

from holdgaze import Assistant
from holdgaze.answer.claims import without_marks
from holdgaze.cli.answers import show_evidence
from holdgaze.core.settings import DEFAULT_RERANKER, DEFAULT_VERIFIER

pytestmark = pytest.mark.slow

FILES = {
    "leave.md": "# Leave\n\nA sabbatical requires 5 years of service.\n\n"
    "Staff accrue 1.25 days of holiday a month.\n\n"
    "If someone you refer is hired, you receive a bonus of $5,000.",
    "report.md": "# Results\n\nThe results were as follows (in millions):\n\n"
    "| | 2023 | 2022 | 2021 |\n| --- | --- | --- | --- |\n"
    "| Total revenue | $492 | $455 | $401 |\n"
    "| Gross profit | 180 | 171 | 150 |\n| Interest | 0.8 | 1.2 | 1.3 |\n\n"
    "Customers numbered 42,607 in 2023 and 40,446 in 2022.",
    "kettle.md": "The price of the kettle decreased from $109 to $96. "
    "The kettle is made in Austria.",
    "acme.md": "Acme gives a warranty of 18 months on its pumps.",
    "birch.md": "Birch gives a warranty of 12 months on its pumps.",
    "flat.md": "The rent is $900 a month. The lease began on 3 March 2024. "
    "It ended on 2 June 2024.",
    "releases.md": "# Releases\n\n## 2.1 - 2021-12-07\n\nFixed a crash.\n\n"
    "## 2.0 - 2021-08-09\n\nAdded uploads.",
    "matches.md": "The team beat Leeds 40-11 and York 32-7.",
    "kitchen.md": "Tea, coffee and biscuits are in the kitchen.",
}
SABBATICAL = "I've been here 3 years, can I take a sabbatical?"
WARRANTIES = f"{FILES['acme.md']} {FILES['birch.md']}"


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    index = text_index(folder / ".index", verifier=DEFAULT_VERIFIER, reranker=DEFAULT_RERANKER)
    index.sync(folder)
    return index


def ask(index, question, reply, history=(), **model):
    return Assistant(index, model=FakeModel(reply, **model)).ask(question, history=history)


def statuses(answer):
    return " ".join(claim.status for claim in answer.claims)


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        (SABBATICAL, "No, not yet. A sabbatical requires 5 years of service.", "inferred stated"),
        (
            SABBATICAL,
            "A sabbatical requires 5 years of service. So no, you can't yet.",
            "stated inferred",
        ),
        (
            SABBATICAL,
            "**Yes**, a sabbatical requires 5 years of service. A sabbatical requires 5 years of "
            "service. So you are **not eligible**.",
            "unsupported stated inferred",
        ),
        ("What was the total revenue in 2023?", "The total revenue was $492 million.", "stated"),
        ("What do I get for a referral?", "You get $5,000 if your friend is hired.", "inferred"),
        (
            "Who gives the longer warranty?",
            f"{WARRANTIES} Acme gives the longer one.",
            "stated stated inferred",
        ),
        (
            "Who gives the longer warranty?",
            f"Birch gives the longer one. {WARRANTIES}",
            "unsupported stated stated",
        ),
        (
            "Who gives the longer warranty?",
            f"{WARRANTIES} Birch gives longer (12 months) compared to Acme (18 months).",
            "stated stated unsupported",
        ),
        (
            "Did the kettle get more expensive?",
            "Yes, it became more expensive. The price decreased from $109 to $96.",
            "unsupported stated",
        ),
        (
            "Is the rent $500?",
            "The rent is $900 a month. Yes, the rent is $500.",
            "stated unsupported",
        ),
        (
            "How much is the rent?",
            "The rent is $900 a month.\n\n**The deposit is $999.**",
            "stated unsupported",
        ),
        (
            "How much is the rent?",
            "The rent is $900 a month. Der Vermieter wohnt im selben Haus.",
            "stated unsupported",
        ),
        (
            "Tell me about the kettle.",
            "The price of the kettle decreased from $109 to $96. The kettle is made in Australia.",
            "stated unsupported",
        ),
    ],
)
@pytest.mark.parametrize("profile", [DEFAULT, CAPABLE])
def test_each_sentence_gets_its_status_and_none_is_changed(
    office, question, reply, expected, profile
):
    answer = ask(office, question, reply, profile=profile)
    assert (statuses(answer), answer.abstained) == (expected, False)
    assert " ".join(claim.text for claim in answer.claims) == " ".join(reply.split())
    for claim in answer.claims:
        assert bool(claim.citations) == (claim.status != "unsupported")
        is_marked = f"{claim.text} [{claim.status}]" in answer.answer
        assert is_marked == (claim.status != "stated")


def test_a_verdict_and_its_reason_may_share_a_sentence(office):
    answer = ask(office, SABBATICAL, "No, not yet: you need 5 years of service, and you have 3.")
    assert "5 years of service" in answer.citations[0].quote


@pytest.mark.parametrize(
    ("question", "reply", "formula"),
    [
        (
            "How many days of holiday will I have after 8 months?",
            "You will have 10 days.",
            "8 × 1.25 = 10",
        ),
        (
            "How did interest change?",
            "Interest fell by 33.3%, from 1.2 to 0.8.",
            "(0.8 - 1.2) / 1.2",
        ),
        ("And customers?", "Customers rose by 2,161, from 40,446 to 42,607.", "42,607 - 40,446"),
        (
            "What is the average gross profit?",
            "It is (180 + 171 + 150) / 3 = 167.",
            "(180 + 171 + 150) / 3 = 167",
        ),
        (
            "How long did the lease last?",
            "It ran for 91 days, from 3 March 2024 to 2 June 2024.",
            "2024-06-02 - 2024-03-03",
        ),
    ],
)
def test_arithmetic_on_quoted_figures_is_computed(office, question, reply, formula):
    answer = ask(office, question, reply, profile=CAPABLE)
    (claim,) = answer.to_dict()["claims"]
    assert (claim["status"], claim["text"]) == ("computed", reply)
    assert formula in claim["formula"]


@pytest.mark.parametrize(
    "reply", ["Customers rose by 2,261, from 40,446 to 42,607.", "It is 42,607 - 40,111 = 2,496."]
)
def test_a_wrong_sum_or_an_invented_operand_is_not_shown_as_computed(office, reply):
    answer = ask(office, "How did the number of customers change?", reply, profile=CAPABLE)
    assert "computed" not in statuses(answer)
    assert "2,261" not in answer.answer
    assert "2,496" not in answer.answer


def test_a_small_model_writes_the_formula_and_is_told_its_result(office, cli):
    def reply(prompt):
        return f"The average was ${prompt.partition('/ 3 = ')[2].partition('. ')[0]} million."

    answer = ask(
        office, "What is the average gross profit?", reply, formula="(180 + 171 + 150) / 3"
    )
    assert (answer.claims[0].text, statuses(answer)) == (
        "The average was $167 million.",
        "computed",
    )
    assert answer.citations[0].quote.startswith("Gross profit | 180")


@pytest.mark.parametrize(("verb", "expected"), [("fell", "computed"), ("rose", "unsupported")])
def test_a_negative_result_is_no_rise(office, verb, expected):
    model = FakeModel(f"Interest {verb} by 33.33%.", formula="(0.8 - 1.2) / 1.2 * 100")
    asked = "What was the percentage increase in interest from 2022 to 2023?"
    assert statuses(Assistant(office, model=model).ask(asked)) == expected
    assert "= -33.33, a decrease." in model.prompts[0]


def test_a_count_in_words_is_not_inferred(office):
    reply = f"{WARRANTIES} So three give a longer warranty."
    answer = ask(office, "How many give a longer warranty than Birch?", reply)
    assert statuses(answer) == "stated stated unsupported"


@pytest.mark.parametrize(
    ("question", "verb"),
    [("How much is the rent?", "copying"), ("Wie hoch ist die monatliche Miete?", "translating")],
)
def test_a_small_model_is_told_to_copy_only_what_is_in_the_users_language(office, question, verb):
    Assistant(office, model=(model := FakeModel())).ask(question)
    assert f"by {verb} what" in model.prompts[0]


def test_an_operand_may_be_in_a_heading(office):
    question = "How many days passed between releases 2.0 and 2.1?"
    answer = ask(office, question, "120 days passed.", formula="2021-12-07 - 2021-08-09")
    assert statuses(answer) == "computed"


def test_a_wrong_total_is_not_explained_as_a_product_of_two_scores(office):
    reply = "The team scored 440 points, with 40-11 against Leeds and 32-7 against York."
    assert "computed" not in statuses(ask(office, "What did the team score?", reply))


def test_a_bare_no_is_a_verdict_and_not_a_gap(office):
    answer = ask(office, "Did they go for it?", "No.\nA sabbatical requires 5 years of service.")
    assert (statuses(answer), answer.missing) == ("inferred stated", None)


def test_a_part_is_given_and_the_gap_is_named(office):
    gap = "The documents do not give the deposit."
    reply = f"The rent is $900 a month. The lease began on 3 March 2024. {gap}"
    answer = ask(
        office, "What are the rent, the start date and the deposit?", reply, sufficiency=0.1
    )
    assert (statuses(answer), answer.missing) == ("stated stated", gap)
    assert answer.answer.endswith(gap)


@pytest.mark.parametrize(
    ("reply", "sufficiency"),
    [
        (FILES["kitchen.md"], 0.02),
        (f"Unanswerable. {FILES['kitchen.md']}", 1),
        (f"The documents do not mention lunch. {FILES['kitchen.md']}", 1),
    ],
)
def test_something_true_and_beside_the_point_is_no_answer(office, reply, sufficiency):
    answer = ask(office, question := "Where is lunch served?", reply, sufficiency=sufficiency)
    assert (answer.abstained, answer.citations) == (True, [])
    assert question in answer.answer
    assert answer.passages
    assert answer.missing


def test_where_the_wording_fails_the_quote_is_shown_as_a_quote(office):
    answer = ask(office, "How much is the rent?", "The rent is $950 a month.")
    assert answer.answer == f"“The rent is $900 a month.” [{answer.citations[0].n}]"


@pytest.mark.parametrize("profile", [DEFAULT, CAPABLE])
def test_a_quote_that_surely_answers_overrules_only_a_small_models_refusal(office, profile):
    reply = "The documents do not say how long it is."
    answer = ask(office, "How long is Acme's warranty on its pumps?", reply, profile=profile)
    assert answer.abstained == (profile is CAPABLE)
    assert answer.answer.startswith(f"“{FILES['acme.md']}” [") == (profile is DEFAULT)


def test_no_quote_stands_in_for_a_calculation_that_failed(office):
    question = "What was the change in the number of customers from 2022 to 2023?"
    assert ask(office, question, "Customers numbered 42,999 in 2023.").abstained


def test_a_sum_can_be_given_again_in_french(office):
    history = [
        ("How did the number of customers change?", "It rose by 2,161, from 40,446 to 42,607. [1]")
    ]
    reply = "Le nombre de clients a augmenté de 2 161, passant de 40 446 à 42 607."
    answer = ask(office, "In French", reply, history, plan={"intent": "rework"})
    assert statuses(answer) == "computed"


def test_a_short_report_goes_whole_with_its_table(office):
    llm = FakeModel("")
    Assistant(office, model=llm).ask("What were the results?")
    assert all(
        part in llm.prompts[0] for part in ("(in millions)", "2023 | 2022", "$492", "42,607")
    )


def test_the_terminal_shows_the_formula_and_the_marks(office, capsys):
    reply = "Customers rose by 2,161, from 40,446 to 42,607. So yes."
    answer = ask(office, "Did the number of customers rise?", reply)
    show_evidence(answer)
    assert "Computed: 42,607 - 40,446 = 2,161" in capsys.readouterr().out
    assert f"So yes. [inferred] [{answer.citations[0].n}]" in answer.answer
    assert without_marks(answer.answer) == reply
