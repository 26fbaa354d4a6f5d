"""`eval` on the path that `ask` takes: the stage that lost each miss, and kept replies."""

import json
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from conftest import noise
from test_evaluate import read_rows, write_rows
from test_trust import llm_server

import holdgaze
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.funnel import case_of, funnel
from holdgaze.evaluate.needs import needs_of

RULE, OTHER = "Leave is [27 days](leave.md) a year.", "The office is shut."
LEAVE = Question(id="1", question="How much leave?", answers=["27"], evidence=["leave is 27 days"])


def traced(found=(RULE,), selected=(RULE,), read=(RULE,), **others):
    stages = {"found": found, "selected": selected, "read": read}
    excerpts = {name: [{"path": "a", "text": text} for text in own] for name, own in stages.items()}
    usual = {"tool": "search", "draft": "", "is_quotable": False, "is_of_a_table": False}
    return usual | excerpts | others


def answered(*sentences, abstained=False):
    """A sentence that ends in ? is unsupported."""
    claims = [{"text": each, "entailed": not each.endswith("?")} for each in sentences]
    row = {"answer": " ".join(sentences), "claims": claims, "basis": "documents"}
    return row | {"abstained": abstained}


@pytest.mark.parametrize(
    ("trace", "answer", "outcome"),
    [
        (traced([OTHER], [OTHER], [OTHER]), answered("9."), "not found"),
        (traced([RULE, OTHER], [OTHER], [OTHER]), answered("9."), "not selected"),
        (traced(read=["Leave is"]), answered("9."), "cut from the prompt"),
        (traced(found=[OTHER]), answered("9."), "written wrongly"),  # it came with a neighbour
        (traced(read=[OTHER], tool="table"), answered("9."), "wrong tool"),
        (traced([], [], [], tool="chat"), answered("Hello."), "wrong tool"),
        (traced(draft="27 days."), answered("27 days?", abstained=True), "withheld"),
        (traced(draft="unanswerable"), answered(abstained=True), "withheld"),
        (traced(draft="9 days."), answered(abstained=True), "written wrongly"),
        (traced(), answered("It is paid.", "27 days?"), "right but unsupported"),
        (traced(), answered("27 days.", "It is paid?"), "right"),
        (traced([], [], []), answered("27 days."), "right"),
    ],
)
def test_a_miss_is_put_down_to_the_stage_that_lost_it(trace, answer, outcome):
    assert case_of(LEAVE, trace, answer, "facts").outcome == outcome


def test_a_sum_over_a_sheet_needs_the_query():
    total = Question(id="1", question="The total?", answers=["90"], gold=["a"])
    for tool, outcome in (("search", "wrong tool"), ("table", "written wrongly")):
        trace = traced(tool=tool, is_of_a_table=True)
        assert case_of(total, trace, answered("9."), "value").outcome == outcome


def test_the_steps_share_out_every_answerable_question():
    cases = [
        case_of(LEAVE, traced([], [], []), answered("27."), "facts"),
        case_of(LEAVE, traced(read=[]), answered("9."), "facts"),
        case_of(Question(id="2", question="?", answers=["1"]), traced(), answered("9."), "facts"),
        case_of(Question(id="3", question="?", answers=[]), traced(), answered("9."), "facts"),
    ]
    summary = funnel(cases)
    lost = {step["step"]: step["ids"] for step in summary["steps"] if step["lost"]}
    assert lost == {"cut from the prompt": ["1"], "unknown": ["2"]}
    assert (summary["steps"][-1]["left"], summary["not_refused"]) == (1, ["3"])
    assert [each["mean"] for each in summary["evidence"].values()] == [50, 50, 0]


@pytest.mark.parametrize(
    ("labels", "needed"),
    [
        ({"derivation": "($2,280+1,664.5)/2"}, ["a.txt", "2,280", "1,664.5"]),
        ({"derivation": "locate row 7"}, ["a.txt", "27"]),
        ({"pages": [3, 4]}, ["a.txt, page 3", "a.txt, page 4", "27"]),
        ({"spans": [(6, 30)]}, ["It is paid.", "It is yours."]),
    ],
)
def test_the_evidence_is_read_from_whichever_labels_a_set_has(labels, needed):
    Path("a.txt").write_text("Leave\nIt is paid. It is yours.")
    question = Question(id="1", question="?", answers=["27"], gold=["a.txt"], **labels)
    assert [need.label for need in needs_of(question, is_quotable=True)] == needed


PUMP = "The pump is made in Leeds by <b>Acme</b>."


@pytest.fixture
def files(tiny, monkeypatch):
    settings = {"embedder": tiny("embedder"), "picture_embedder": "none"}
    for name, value in (settings | dict.fromkeys(("reranker", "verifier"), "none")).items():
        monkeypatch.setenv(f"HOLDGAZE_{name.upper()}", value)
    Path("set/files").mkdir(parents=True)
    Path("set/files/pump.txt").write_text(PUMP)
    Path("set/dataset.json").write_text('{"metric": "facts"}')
    asked = [
        ("Where is the pump made?", ["Leeds"], "made in Leeds"),
        ("Where is the <i>fan</i> made?", ["York"], "made in York"),
    ]
    write_rows(
        "set/questions.jsonl",
        [dict(zip(("question", "answers", "evidence"), each, strict=True)) for each in asked],
    )
    return "set"


def lost(summary):
    return {step["step"]: step["ids"] for step in summary["funnel"]["steps"] if step["lost"]}


@pytest.mark.slow
def test_a_rerun_pays_only_for_the_prompts_that_changed(cli, files, monkeypatch):
    with llm_server(PUMP) as (url, received):
        command = "eval", files, "--base-url", url, "--out", "run", "--json"
        first = json.loads(cli(*command)[1])
        assert ([*first["methods"]], lost(first)) == (["auto"], {"not found": ["2"]})
        paid = len(received)
        monkeypatch.setenv("HOLDGAZE_THRESHOLD", "0.4")
        assert "Add --again" in cli(*command)[2]
        again = json.loads(cli(*command, "--again")[1])
        assert (again["funnel"], len(received)) == (first["funnel"], paid)
        monkeypatch.setenv("HOLDGAZE_INSTRUCTIONS", "Be polite.")
        cli(*command, "--again")
        assert len(received) == paid + 2
        settings = holdgaze.Settings(base_url=url)
        asked = holdgaze.Assistant(holdgaze.Index("run/index", settings=settings))
        shown = asked.ask("Where is the pump made?").answer
    assert read_rows("run/answers.jsonl")[0]["shown"] == shown
    page = BeautifulSoup(Path("run/report.html").read_text("utf-8"), "html.parser")
    (miss,) = page.select(".funnel .miss")
    assert "not found" in miss.find_parent("details").summary.get_text()
    assert all(each in miss.get_text() for each in ("<i>fan</i>", "made in York", "<b>Acme</b>"))


@pytest.mark.slow
def test_replies_written_elsewhere_are_replayed_schemas_included(cli, files):
    follow_up = {"question": "And who by?", "history": [["Where is the pump made?", "Leeds."]]}
    write_rows("set/questions.jsonl", [follow_up | {"answers": ["Acme"]}])
    command, schemas = ("eval", files, "--replay", "--out", "run"), []
    for turn in range(5):
        status, out, _ = cli(*command)
        if not (prompts := read_rows("run/prompts.jsonl")):
            break
        assert (status, "Waiting for replies: 1 question" in out) == (0, True)
        schemas += [each["schema"] for each in prompts if "schema" in each]
        plan = {"intent": "search", "question": "Who makes the pump?"}
        replies = [{"key": e["key"], "reply": plan if "schema" in e else PUMP} for e in prompts]
        write_rows(f"run/replies-{turn}.jsonl", replies)
    assert "question" in schemas[0]["properties"]
    assert read_rows("run/retrieved.jsonl")[0]["searched"] == "Who makes the pump?"
    assert "Right and supported: 1 of 1" in out


@pytest.mark.slow
@pytest.mark.default_llm
def test_the_evidence_is_traced_with_no_llm(cli, files, monkeypatch):
    monkeypatch.delattr("holdgaze.models.engines.llm")
    cli("eval", files, "--retrieval-only", "--out", "run")
    kept = {file: file.read_bytes() for file in Path("run").glob("*.*")}
    command = "eval", files, "--evidence-only", "--out", "run", "--again", "--json"
    summary = json.loads(cli(*command)[1])
    assert kept == {file: file.read_bytes() for file in kept}
    assert lost(summary) == {"not found": ["2"]}
    assert summary["funnel"]["evidence"]["in the prompt"]["mean"] == 50


@pytest.mark.slow
def test_a_question_on_a_photo_goes_to_the_model_that_ask_uses(cli, files, monkeypatch):
    monkeypatch.delenv("HOLDGAZE_PICTURE_EMBEDDER")
    noise(0).save("set/a.png")
    asked = {"question": "Where is this pump made?", "image": "set/a.png"}
    write_rows("set/questions.jsonl", [asked | {"image": "a.png", "answers": ["Leeds"]}])
    with llm_server(PUMP) as (url, received):
        monkeypatch.setenv("HOLDGAZE_BASE_URL", url)
        assert cli("eval", files, "--out", "run")[0] == 0
        of_eval = [body for *_, body in received]
        received.clear()
        holdgaze.Assistant(holdgaze.Index("run/index")).ask(**asked)
    assert of_eval == [body for *_, body in received] != []
