import json
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from conftest import noise

import holdgaze
from holdgaze import Assistant, Index
from holdgaze.core.progress import no_progress
from holdgaze.evaluate.advice import recommend
from holdgaze.evaluate.causes import cause
from holdgaze.evaluate.corpus import GivenPassages, index_corpus
from holdgaze.evaluate.datasets import Question, load_dataset
from holdgaze.evaluate.summary import Scores
from holdgaze.models import defaults
from holdgaze.models.bundle import Models
from holdgaze.models.decoder import Decoder
from holdgaze.models.passes import Passes
from holdgaze.search.ranking import fuse, search


def write_rows(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def read_rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture
def dataset(tiny, monkeypatch):
    for name, value in {
        "embedder": tiny("embedder"),
        "picture_embedder": "none",
        "reranker": "none",
        "verifier": "none",
        "model": tiny("idefics3"),
        "max_new_tokens": "3",
    }.items():
        monkeypatch.setenv(f"HOLDGAZE_{name.upper()}", value)
    Path("set").mkdir()
    noise(0).save("set/a.png")
    write_rows(
        "set/corpus.jsonl",
        [{"id": f"p{n}", "title": "Light", "text": f"Code E{n} is on."} for n in range(12)],
    )
    write_rows(
        "set/questions.jsonl",
        [
            {
                "id": n,
                "question": f"What is E{n}?",
                "answers": ["on"],
                "image": "a.png",
                "gold": [f"p{n}"],
                "distractors": ["p9", "p10"],
                "unknown": 1,
            }
            for n in range(4)
        ],
    )
    return "set"


def scores_of(right):
    """From each method's string of ones and zeros."""
    questions = [Question(id=str(n), question="?", answers=["1"]) for n in range(len(right["rag"]))]
    row = {"seconds": 1, "abstained": False, "passages": []}
    answers = {name: [row | {"answer": each} for each in own] for name, own in right.items()}
    retrieved = {each.id: {"offered": [], "indexed": True} for each in questions}
    return Scores(questions, answers, retrieved, "contains")


def test_hurt_recovered_lost_and_pairing():
    scores = scores_of({"closed": "111000", "rag": "001110", "swap": "101010", "mad": "101010"})
    assert scores.summary("rag")["hurt"] == {"count": 2, "of": 3}
    mad = scores.summary("mad")
    assert mad["recovered"] == {"count": 1, "of": 2}
    assert mad["lost"] == {"count": 1, "of": 3}
    assert mad["versus"]["swap"] == {"mean": 0, "low": 0, "high": 0}  # unpaired, it would be wide


@pytest.mark.parametrize(
    ("right", "method"),
    [
        ({"rag": "1" * 40, "auto": "10" * 20}, "rag"),
        ({"rag": "11" + "10" * 19, "auto": "10" * 20}, "auto"),
        ({"rag": "10", "auto": "10"}, "auto"),
        ({"rag": "10", "closed": "11"}, "closed"),
    ],
    ids=["a clear lead", "a lead that may be chance", "a tie", "no default"],
)
def test_the_default_is_left_only_for_a_clear_lead(right, method):
    assert recommend(scores_of(right), None)["settings"] == {"method": method}


@pytest.mark.parametrize(
    ("answer", "read", "indexed", "closed_book", "expected"),
    [
        ("blue", ["other"], False, False, "not indexed"),
        ("blue", ["other"], True, False, "not retrieved"),
        ("blue", ["gold", "other"], True, False, "distracted"),
        ("green", ["gold"], True, True, "distracted"),
        ("green", ["gold", "other"], True, False, "misread"),
        ("light", ["gold", "other"], True, False, "misread"),
    ],
)
def test_the_cause_of_a_wrong_answer(answer, read, indexed, closed_book, expected):
    offered = [
        {"id": "gold", "text": "This light is red.", "gold": True},
        {"id": "other", "text": "That light is blue.", "gold": False},
    ]
    question = Question(id="1", question="?", answers=["red"], gold=["gold"])
    rows = {"offered": offered, "indexed": indexed}, {"answer": answer, "passages": read}
    assert cause(question, *rows, right_closed_book=closed_book) == expected


def test_given_passages_get_the_signals_that_search_gives_them(dataset):
    loaded, settings = load_dataset(Path(dataset)), holdgaze.Settings()
    store = index_corpus(loaded, Path("corpus"), settings, no_progress)
    found = {hit.path: hit for hit in search(store, "Is E3 on?", [], 12, None)}
    for hit in GivenPassages(loaded, settings).scored(["p9", "p3"], "Is E3 on?", []):
        assert hit.signals == pytest.approx(found[hit.path].signals, rel=0.01)


def test_two_given_passages_that_match_alike_score_alike():
    hits = [holdgaze.Hit(text="", score=0, signals={"dense": each}) for each in (0.861, 0.86)]
    assert [hit.score for hit in fuse(hits)] == pytest.approx([0.35, 0.3465])


def test_a_run_writes_its_files_and_prints_its_table(cli, dataset):
    status, out, _ = cli("eval", dataset, "--out", "run", "-k", 2)
    assert status == 0
    assert all(word in out for word in ("recall@5", "mrr@10", "hurt", "lost", "minus swap"))
    rankings = {row["id"]: row["passages"] for row in read_rows("run/retrieved.jsonl")}
    assert [len(set(ids)) for ids in rankings.values()] == [12] * 4
    answers = read_rows("run/answers.jsonl")
    assert len(answers) == 4 * 6
    for row in answers:
        assert row["passages"] == ([] if row["method"] == "closed" else rankings[row["id"]][:2])
    assert json.loads(Path("run/summary.json").read_text())["questions"] == 4


@pytest.mark.parametrize(
    ("context", "given"),
    [("gold", {"p0"}), ("noise", {"p9", "p10"}), ("mixed", {"p0", "p9", "p10"})],
)
def test_given_contexts(cli, dataset, context, given):
    cli("eval", dataset, "--out", "run", "--context", context, "--methods", "rag", "--limit", 1)
    assert set(read_rows("run/answers.jsonl")[0]["passages"]) == given


@pytest.mark.parametrize("count", [(), ("-k", 3)])
def test_auto_drops_given_passages_unless_a_count_is_set(cli, dataset, count):
    options = "--context", "mixed", "--methods", "auto", "--limit", 1
    cli("eval", dataset, "--out", "run", *options, *count)
    read = read_rows("run/answers.jsonl")[0]["passages"]
    assert ("p0" in read, len(read) == 3) == (True, bool(count))


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_answers_and_repeats_no_work(cli, dataset, monkeypatch):
    command = "eval", dataset, "--context", "mixed", "--out"
    cli(*command, "whole")
    cli(*command, "resumed", "--limit", 3)
    file = Path("resumed/answers.jsonl")
    file.write_bytes(file.read_bytes()[:-20])

    pictures_read = []
    read = Decoder.read
    monkeypatch.setattr(
        Decoder,
        "read",
        lambda *args: pictures_read.extend(bool(e.picture) for e in args[1]) or read(*args),
    )
    assert cli(*command, "resumed")[0] == 0
    assert sum(pictures_read) == 2  # once for the torn row, once for all the methods of the last
    untimed = [
        [row | {"seconds": 0} for row in read_rows(f"{run}/answers.jsonl")]
        for run in ("whole", "resumed")
    ]
    assert untimed[0] == untimed[1]


def test_questions_side_by_side_get_the_same_answers_in_fewer_passes(cli, dataset, monkeypatch):
    passes, run = [], Passes.run
    monkeypatch.setattr(Passes, "run", lambda *each: passes.append(None) or run(*each))

    def answers(at_once):
        passes.clear()
        monkeypatch.setattr(Models, "questions_in_lockstep", at_once)
        assert cli("eval", dataset, "--context", "mixed", "--out", at_once)[0] == 0
        rows = read_rows(f"{at_once}/answers.jsonl")
        return {(row["id"], row["method"]): row["answer"] for row in rows}, len(passes)

    (alone, many), (together, few) = answers(1), answers(3)
    assert together == alone
    assert len(set(alone.values())) > 1
    assert few < 0.75 * many


def test_a_method_added_later_is_never_run_on_another_generator(cli, dataset, tiny, monkeypatch):
    monkeypatch.delenv("HOLDGAZE_MODEL")
    monkeypatch.setattr(defaults, "generators", lambda pictures: (tiny("t5"), tiny("llama")))
    write_rows("set/questions.jsonl", [{"id": 1, "question": "On?", "answers": [], "gold": ["p1"]}])
    command = "eval", dataset, "--context", "gold", "--out", "run", "--methods"
    assert cli(*command, "rag")[0] == 0
    status, _, err = cli(*command, "rag,mad")
    assert status == 2
    assert tiny("t5") in err


@pytest.mark.slow
def test_all_methods_a_diagnosis_and_the_report(cli, dataset):
    hostile = "<script>alert(1)</script>"
    for name in ("questions", "corpus"):
        file = Path(f"set/{name}.jsonl")
        file.write_text(file.read_text().replace("E0", hostile))
    options = "--context", "mixed", "--limit", 2, "--out", "run", "--json"
    cli("eval", dataset, "--methods", "all,rag-sequence:fast", *options)
    status, out, _ = cli("eval", dataset, "--diagnose", *options)
    assert status == 0
    answers = {(row["id"], row["method"]): row["answer"] for row in read_rows("run/answers.jsonl")}
    assert len(answers) == 2 * 15
    for row in read_rows("run/diagnosis.jsonl"):
        assert row["alpha"]["0.0"] == answers[row["id"], "dual"]
        assert row["alpha"]["0.5"] == answers[row["id"], "mad"]
        assert row["passages"]["swap"]["0"] == answers[row["id"], "closed"]
    diagnosis = json.loads(out)["diagnosis"]
    assert list(diagnosis["passages"]["mad"]) == ["0", "1", "2", "3"]
    assert diagnosis["attention"]["closed"]["drift"]["mean"] == 0
    assert diagnosis["attention"]["rag"]["drift"]["mean"] > 0

    page = BeautifulSoup(Path("run/report.html").read_text("utf-8"), "html.parser")
    assert not page.select("script, link, [href]")
    assert page.get_text().count(hostile) == 2
    assert [each["src"][:11] for each in page.select(".case img")] == ["data:image/"] * 2
    assert len(page.select("svg")) == 4


def test_a_spreadsheet_of_questions_runs_against_the_users_index(cli, dataset, folder):
    (folder / "Pump.md").write_text("# Pump\n\nIt runs at 9 bar.")
    (folder / "fan.md").write_text("# Fan\n\nIt has three blades.")
    Path("mine.csv").write_text(
        "Question;Expected answer;File\nPump pressure?;9 bar;pump\nLamp colour?;red;lamp.pdf\n"
    )
    assert "Index your files" in cli("eval", "mine.csv")[2]
    cli("index", folder)
    Path("slip.csv").write_text("Question;Answer;File\nBlades?;three;fan\nPressure?;9;pupm.md\n")
    assert "question 2, no indexed file is called pupm.md" in cli("eval", "slip.csv")[2]
    command = "eval", "mine.csv", "--methods", "swap", "-k", 2, "--out", "run", "--json"
    summary = json.loads(cli(*command)[1])
    assert summary["retrieval"]["recall@5"]["mean"] == 50
    assert summary["methods"]["swap"]["causes"]["not indexed"] == 1
    pump = read_rows("run/retrieved.jsonl")[0]
    assert [Path(each["id"]).name for each in pump["offered"] if each["gold"]] == ["Pump.md"]

    cli("eval", "mine.csv", "--methods", "swap", "--context", "gold", "--out", "gold")
    read = [row["passages"] for row in read_rows("gold/answers.jsonl")]
    assert read == [[str(folder / "Pump.md")], []]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOLDGAZE_PRECISION", "float32")
        assert "holds a run with precision = auto" in cli(*command)[2]

    (folder / "bulb.md").write_text("The lamp is red.")
    cli("index", folder)
    assert "choose another --out" in cli(*command)[2]


def test_questions_with_no_published_answers_are_answered_but_not_scored(cli, dataset):
    rows = [{"questionId": 1, "question": "What?", "image": "documents/a.png"}]
    Path("set/test.json").write_text(json.dumps({"data": rows}))
    status, out, _ = cli("eval", "set/test.json", "--methods", "closed", "--out", "run")
    assert status == 0
    assert "No reference answers for 1 question" in out
    assert len(read_rows("run/answers.jsonl")) == 1


def test_a_folder_with_other_peoples_results_is_left_alone(cli, dataset):
    Path("set/answers.jsonl").write_text("mine")
    assert cli("eval", dataset, "--out", "set")[0] == 2
    assert Path("set/answers.jsonl").read_text() == "mine"


def test_a_run_with_other_settings_is_not_mixed_in(cli, dataset):
    command = "eval", dataset, "--context", "gold", "--limit", 1, "--out", "run"
    cli(*command)
    status, _, err = cli(*command, "--alpha", 0.2)
    assert status == 2
    assert "alpha = 0.5" in err


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("{oops", "Invalid JSON"),
        ('{"id": "x", "answers": []}', "`question`"),
        ('{"id": 0, "question": "?", "answers": []}', "used twice"),
        ('{"id": "x", "question": "?", "answers": [], "gold": ["p99"]}', "'p99' is not an id"),
        ('{"id": "x", "question": "?", "answers": [], "image": "no.png"}', "no picture at"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(cli, dataset, row, cause):
    with Path("set/questions.jsonl").open("a") as file:
        file.write(f"\n{row}\n")
    status, _, err = cli("eval", dataset, "--out", "run")
    assert status == 2
    assert "questions.jsonl, line 6" in err
    assert cause in err
    assert not Path("run").exists()


def test_an_older_run_resumes_with_the_defaults_of_its_day(cli, tmp_path, tiny, monkeypatch):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/corpus.jsonl").write_text('{"id": "a", "title": "A", "text": "Salt."}')
    (tmp_path / "set/questions.jsonl").write_text('{"id": "1", "question": "Salt?", "gold": ["a"]}')
    monkeypatch.setenv("HOLDGAZE_EMBEDDER", tiny("embedder"))
    monkeypatch.setenv("HOLDGAZE_RERANKER", "none")
    assert cli("eval", "set", "--out", "run")[0] == 0
    setup = json.loads((tmp_path / "run/run.json").read_text())
    later = {"graph", "agent", "agent_steps", "style", "instructions", "context_tokens"}
    older = {name: setup[name] for name in setup.keys() - later}
    older |= {"verifier": "google/flan-t5-base", "max_new_tokens": 32}
    (tmp_path / "run/run.json").write_text(json.dumps(older))
    (tmp_path / "run/retrieved.jsonl").unlink()
    monkeypatch.delattr("holdgaze.search.ranking.walk")
    assert cli("eval", "set", "--out", "run")[0] == 0
    assert "agent = False" in cli("eval", "set", "--out", "run", "--agent")[2]


@pytest.mark.slow
def test_a_set_of_files_is_asked_as_ask_would_with_history_and_under(cli, monkeypatch):
    monkeypatch.setenv("HOLDGAZE_PICTURE_EMBEDDER", "none")
    Path("mine/files").mkdir(parents=True)
    for name, colour in (("old", "red"), ("new", "blue")):
        Path(f"mine/files/{name}.txt").write_text(f"The kettle is {colour}. It holds 2 litres.")
    asked = {
        "question": "What colour is the kettle?",
        "history": [["What does the kettle hold?", "2 l"]],
    }
    rows = [
        asked | {"answers": [colour], "under": f"{name}.txt", "gold": [f"{name}.txt"]}
        for name, colour in (("old", "red"), ("new", "blue"))
    ]
    Path("mine/questions.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("mine/dataset.json").write_text('{"metric": "rouge-l"}')
    summary = json.loads(cli("eval", "mine", "--methods", "auto", "--out", "run", "--json")[1])
    scores = summary["methods"]["auto"]
    assert (scores["rouge-l"]["mean"], scores["rouge-1"]["mean"], scores["words"]) == (100, 100, 1)
    assert summary["retrieval"]["recall@1"]["mean"] == 100
    answer = Assistant(Index("run/index")).ask(**asked, under="new.txt")
    assert (
        json.loads(Path("run/answers.jsonl").read_text().splitlines()[1])["shown"] == answer.answer
    )
