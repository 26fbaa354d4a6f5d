import json
from pathlib import Path

import numpy as np
import pytest
from conftest import noise
from sklearn.metrics import ndcg_score

from holdgaze.evaluate import metrics
from holdgaze.evaluate.dataset import Question
from holdgaze.evaluate.summary import estimate, method_summaries
from holdgaze.models import catalogue
from holdgaze.models.decoder import Decoder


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


@pytest.mark.parametrize(
    ("matches", "score"), [(0, 0), (1, 0.3), (2, 0.6), (3, 0.9), (4, 1), (9, 1)]
)
def test_vqa_accuracy(matches, score):
    references = ["2 dogs"] * matches + ["cat"] * (10 - matches)
    assert metrics.vqa_accuracy("The two dogs.", references) == pytest.approx(score)


def test_f1_exact_match_and_contains():
    assert metrics.f1("the red, red car", ["boat", "a red car"]) == pytest.approx(0.8)
    assert metrics.f1("第二大", ["第二"]) == pytest.approx(0.8)
    assert metrics.exact_match("The U.S.", ["us"]) == 1
    assert metrics.contains("From South-America.", ["south america"]) == 1
    assert metrics.contains("1.5 m", ["5"]) == metrics.vqa_accuracy("15", ["1.5"] * 10) == 0
    assert metrics.contains("1,000 m", ["1000"]) == metrics.contains("A.", ["a"]) == 1
    assert metrics.contains("Eurasia", ["Asia"]) == 0


@pytest.mark.parametrize("seed", range(5))
def test_ndcg_equals_scikit_learns(seed):
    ranking = np.random.default_rng(seed).permutation(20).tolist()
    relevant = [[id < 3 for id in ranking]]
    assert metrics.ndcg(ranking, [0, 1, 2], 10) == pytest.approx(
        ndcg_score(relevant, [range(20, 0, -1)], k=10)
    )


def test_the_interval_agrees_with_the_normal_approximation():
    half_width = 196 * (0.3 * 0.7 / 400) ** 0.5
    expected = {"mean": 30, "low": 30 - half_width, "high": 30 + half_width}
    assert estimate([1] * 120 + [0] * 280) == pytest.approx(expected, abs=0.4)


def test_recovered_lost_and_pairing():
    right = {"closed": "111000", "rag": "001110", "swap": "101010", "mad": "101010"}
    questions = [Question(id=str(n), question="?", answers=["1"]) for n in range(6)]
    answers = {
        name: [{"answer": each, "seconds": 1} for each in own] for name, own in right.items()
    }
    mad = method_summaries(questions, answers, "contains")["mad"]
    assert mad["recovered"] == {"count": 1, "of": 2}
    assert mad["lost"] == {"count": 1, "of": 3}
    assert mad["versus"]["swap"] == {"mean": 0, "low": 0, "high": 0}  # unpaired, it would be wide


def test_a_run_writes_its_files_and_prints_its_table(cli, dataset):
    status, out, _ = cli("eval", dataset, "--out", "run", "-k", 2)
    assert status == 0
    assert all(word in out for word in ("recall@5", "recovered", "lost", "minus swap"))
    rankings = {row["id"]: row["passages"] for row in read_rows("run/retrieved.jsonl")}
    assert [len(set(ids)) for ids in rankings.values()] == [12] * 4
    answers = read_rows("run/answers.jsonl")
    assert len(answers) == 4 * 5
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


def test_a_killed_run_resumes_to_the_same_answers_and_repeats_no_work(cli, dataset, monkeypatch):
    command = "eval", dataset, "--context", "mixed", "--out"
    cli(*command, "whole")
    cli(*command, "resumed", "--limit", 3)
    file = Path("resumed/answers.jsonl")
    file.write_bytes(file.read_bytes()[:-20])

    pictures_read = []
    extend = Decoder.extend
    monkeypatch.setattr(
        Decoder, "extend", lambda *args: pictures_read.append(bool(args[3])) or extend(*args)
    )
    assert cli(*command, "resumed")[0] == 0
    assert sum(pictures_read) == 2  # once for the torn row, once for all five methods of the last
    untimed = [
        [row | {"seconds": 0} for row in read_rows(f"{run}/answers.jsonl")]
        for run in ("whole", "resumed")
    ]
    assert untimed[0] == untimed[1]


def test_a_method_added_later_is_never_run_on_another_generator(cli, dataset, tiny, monkeypatch):
    monkeypatch.delenv("HOLDGAZE_MODEL")
    monkeypatch.setattr(
        catalogue, "default_generators", lambda pictures: (tiny("t5"), tiny("llama"))
    )
    write_rows("set/questions.jsonl", [{"id": 1, "question": "On?", "answers": [], "gold": ["p1"]}])
    command = "eval", dataset, "--context", "gold", "--out", "run", "--methods"
    assert cli(*command, "rag")[0] == 0
    status, _, err = cli(*command, "rag,mad")
    assert status == 2
    assert tiny("t5") in err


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
