"""Looking harder: the rounds of search, what they keep, and where they stop."""

from pathlib import Path

import pytest
from conftest import text_index
from fake_model import CAPABLE, FakeModel
from filming import blank, film

from holdgaze import Assistant
from holdgaze.answer.claims import without_marks
from holdgaze.answer.research import BEST_KEPT

QUESTION = "Who services the bilge pump, and at what rate?"
SERVICED = "The bilge pump is serviced by the firm of the night engineer's aunt."
RATE = "Weekend callouts cost 95 dollars hourly."
NEXT = "What do weekend callouts cost?"


@pytest.fixture
def kb(folder):
    (folder / "pump.md").write_text(SERVICED)
    (folder / "callouts.md").write_text(RATE)
    for n in range(40):
        (folder / f"log-{n}.md").write_text(
            f"Who services the bilge pump at what rate was asked at berth {n}."
        )
    (index := text_index("kb", context_tokens=180, graph=False)).sync(folder)
    return index


def model(reply, *findings, **more):
    """It takes stock with each of the findings in turn, and then with the last for ever."""
    left = [*findings]

    def fields(prompt):
        if "next_question" not in prompt:
            return {}
        return left.pop(0) if len(left) > 1 else left[0]

    return FakeModel(reply, fields=fields, **more)


def names(hits):
    return [Path(hit.path).name for hit in hits]


def test_a_second_search_finds_what_one_pass_lacks(kb):
    plain = Assistant(kb, model=(llm := model(RATE))).ask(QUESTION)
    assert (plain.abstained, RATE in llm.prompts[0], plain.steps) == (True, False, [])
    fact = plain.passages[0].text

    told = []
    findings = {"facts": [fact], "next_question": NEXT}, {"facts": [fact, RATE]}
    llm = model(RATE, *findings, profile=CAPABLE)
    answer = Assistant(kb, model=llm).ask(QUESTION, agent=True, on_step=told.append)
    assert [step.query for step in answer.steps] == [QUESTION, NEXT]
    assert told == answer.steps
    assert (without_marks(answer.answer), names(answer.citations)) == (RATE, ["callouts.md"])
    assert {*names(answer.passages)} == {*names(plain.passages)[:BEST_KEPT], "callouts.md"}


@pytest.mark.parametrize(("needed", "rounds"), [("berth", 1), (RATE, 2)])
def test_a_model_that_always_asks_on_is_stopped_once_its_passages_are_enough(kb, needed, rounds):
    plain = Assistant(kb, model=model("")).ask(QUESTION)
    llm = model(RATE, {"facts": [plain.passages[0].text, RATE], "next_question": NEXT})
    llm.probabilities = lambda messages, _: [1, 0] if needed in messages[-1]["content"] else [0, 1]
    answer = Assistant(kb, model=llm).ask(QUESTION, agent=True)
    assert len(answer.steps) == rounds
    assert len(answer.passages) < len(plain.passages)


@pytest.mark.parametrize("limit", [1, 2, 3])
def test_at_its_limit_it_answers_and_no_passage_is_found_twice(kb, limit):
    index = text_index("kb", context_tokens=180, graph=False, agent_steps=limit)
    llm = model(lambda prompt: prompt.splitlines()[2], {"facts": []})
    answer = Assistant(index, model=llm).ask(QUESTION, agent=True)
    found = [hit.id for step in answer.steps for hit in step.found]
    assert (len(answer.steps), len(found)) == (limit, len(set(found)))
    assert all(step.found for step in answer.steps)
    assert answer.citations


def test_a_model_that_cannot_take_stock_reads_on_and_still_answers(kb):
    llm = model(SERVICED, {"facts": "not a list"})
    answer = Assistant(kb, model=llm).ask(QUESTION, agent=True)
    assert {step.query for step in answer.steps} == {QUESTION}
    assert len(llm.prompts) == 1


def test_no_question_of_the_models_leaves_the_scope_or_passes_k(kb, folder):
    llm = model(RATE, {"next_question": NEXT})
    answer = Assistant(kb, model=llm).ask(QUESTION, agent=True, under=folder / "pump.md")
    assert (answer.abstained, names(answer.passages)) == (True, ["pump.md"])
    assert len(answer.steps) == 2  # a round that finds nothing new is the last
    assert len(Assistant(kb, model=llm).ask(QUESTION, agent=True, k=2).passages) == 2


def test_a_fact_that_no_passage_has_drops_none(kb):
    plain = Assistant(kb, model=model("")).ask(QUESTION)
    llm = model("", {"facts": ["None of the documents say this."]})
    answer = Assistant(kb, model=llm).ask(QUESTION, agent=True)
    assert answer.steps[0].found == plain.passages
    assert len(answer.steps) == 3


@pytest.mark.slow
def test_a_later_rounds_sum_is_computed_and_its_question_is_no_evidence(kb, folder):
    rows = "".join(f"bilge pump,{n}\n" for n in range(1, 41))
    (folder / "repairs.csv").write_text(f"item,cost\n{rows}")
    kb.sync(folder)
    asked = "What is the total cost of repairs, given that the cap is 9999?"
    llm = model(
        "The repairs cost 820 in all. The cap is 9999.",
        {"next_question": asked},
        queries=["SELECT SUM(cost) FROM repairs"],
    )
    llm.probabilities = lambda messages, words: (
        [float("9999" in messages[-1]["content"])] if words == ["total"] else [1.0, 0.0]
    )
    answer = Assistant(kb, model=llm).ask("What do weekend callouts cost?", agent=True)
    assert [step.where for step in answer.steps] == ["text", "table", "text"]  # and runs only once
    total, cap = answer.claims
    assert (total.status, names(total.citations)) == ("computed", ["repairs.csv"])
    assert (total.formula, cap.status) == (answer.steps[1].query, "unsupported")


@pytest.mark.slow
def test_a_later_rounds_count_is_cited_with_its_tracks(kb, folder):
    film(folder / "yard.mp4", blank(20, fps=1), fps=1)
    (folder / "yard.mot.csv").write_text("3,7,20,10,40,50,1,truck\n6,7,100,10,40,50,1,truck")
    kb.sync(folder)
    llm = model("1 truck came in.", {"next_question": "How many trucks came in?"})
    answer = Assistant(text_index("kb", agent_steps=2), model=llm).ask(QUESTION, agent=True)
    assert [step.where for step in answer.steps] == ["text", "video"]
    assert [(each.start_s, bool(each.picture)) for each in answer.citations] == [(2, True)]
