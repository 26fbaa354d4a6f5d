"""Training, on tiny models. They show that it is wired right, not that it helps."""

import json
import math
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from conftest import noise, text_index
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from holdgaze import Assistant, InputError, Settings
from holdgaze.cli.train import _show_summary
from holdgaze.core.adapters import WEIGHTS, Card, Reply, ReplyFormat
from holdgaze.core.progress import no_progress
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import CorpusItem, Dataset, Question, load_dataset
from holdgaze.methods import judge
from holdgaze.models.tuning import Tunable
from holdgaze.train import rewards
from holdgaze.train.examples import Example, gather
from holdgaze.train.failures import failure
from holdgaze.train.pairs import misjudged, pairs
from holdgaze.train.plan import Plan
from holdgaze.train.rows import Rows
from holdgaze.train.runner import train
from holdgaze.train.split import split
from holdgaze.train.summary import best_stage, cautions, stage_summaries
from holdgaze.train.supervised import verdict_loss
from holdgaze.train.trainers import Stage

pytestmark = pytest.mark.slow

FORMAT, FORMAT_1 = ReplyFormat(3, reasons=False, reads=3), ReplyFormat(3, reasons=False)
STAGES = "--stages", "sft,dpo,grpo"
PASSAGES = [
    {"id": "a", "gold": False, "relevance": 0.3, "text": "The blue light means rinse. <image>"},
    {"id": "b", "gold": True, "relevance": 0.9, "text": "The red light means salt, not soap."},
    {"id": "c", "gold": False, "relevance": 0.0, "text": "The door is shut."},
]


@pytest.fixture
def lights(tmp_path, tiny, monkeypatch):
    """From whether its questions have photos, to a data set's folder."""
    monkeypatch.setenv("HOLDGAZE_EMBEDDER", tiny("embedder"))
    for name in ("RERANKER", "PICTURE_EMBEDDER", "VERIFIER"):
        monkeypatch.setenv(f"HOLDGAZE_{name}", "none")
    monkeypatch.setenv("HOLDGAZE_MAX_NEW_TOKENS", "4")

    def write(photos=False, answer="salt"):
        (folder := tmp_path / "lights").mkdir()
        noise(0).save(folder / "photo.png")
        corpus = [
            {"id": n, "title": f"Light {n}", "text": f"It means salt {n}."} for n in range(10)
        ]
        questions = [
            {"id": n, "question": f"What does light {n} mean?", "answers": [answer], "gold": [n]}
            | ({"image": "photo.png"} if photos else {})
            for n in range(10)
        ]
        for name, rows in (("corpus", corpus), ("questions", questions)):
            (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return folder

    return write


@pytest.fixture
def lenient(monkeypatch):
    """A random model is never right, so half of its replies are called so."""
    monkeypatch.setattr(rewards, "is_right", lambda reply, *_: len(reply.answer) % 2 == 0)
    monkeypatch.setattr(rewards, "reward", lambda reply, *_: len(reply) % 2)


def example(image=""):
    asked = "What does the red light mean?"
    return Example(
        Question(id="1", question=asked, answers=["salt"], gold=["b"], image=image), PASSAGES
    )


def weights(folder):
    return torch.cat(
        [each.flatten() for _, each in sorted(load_file(Path(folder, WEIGHTS)).items())]
    )


def log(stage):
    return json.loads(Path(stage, "log.json").read_text())["log"]


@pytest.mark.parametrize("family", ["llama", "idefics3"])
def test_every_stage_moves_the_weights_and_the_adapter_answers(
    cli, lights, lenient, tiny, family, folder
):
    photos = family == "idefics3"
    options = "--model", tiny(family), "-k", 3, "--steps", 3, "--samples", 4, *STAGES, "--json"
    status, out, _ = cli("train", lights(photos), *options, "--debug")
    summary = json.loads(out)
    assert (status, list(summary["stages"])) == (0, ["base", "sft", "dpo", "grpo"])
    sft, dpo, grpo = (weights(f"adapter/work/{stage}") for stage in ("sft", "dpo", "grpo"))
    assert not torch.equal(sft, dpo)
    assert not torch.equal(dpo, grpo)
    assert log("adapter/work/dpo")[0]["loss"] == pytest.approx(math.log(2), abs=1e-4)
    assert torch.equal(weights("adapter"), weights(f"adapter/work/{summary['kept']}"))
    assert summary["kept"] in Path("adapter/report.html").read_text()

    for n in range(4):
        (folder / f"{n}.txt").write_text(f"Light {n} means salt.")
    text_index("kb").sync(folder)
    image = noise(0) if photos else None
    plain, tuned = (
        Assistant(text_index("kb", **each)).ask("Light 1?", image=image, method="mad")
        for each in ({"model": tiny(family), "k": 3}, {"adapter": "adapter"})
    )
    assert (tuned.model, len(tuned.passages), len(tuned.relevance)) == (tiny(family), 3, 3)
    assert tuned.claims != plain.claims
    with pytest.raises(InputError, match="Leave out --model"):
        Assistant(text_index("kb", adapter="adapter"), model=tiny("mistral")).ask("Light 1?")


@pytest.mark.parametrize("family", ["llama", "idefics3"])
def test_training_reads_the_tokens_that_ask_does_and_only_the_reply_has_loss(
    tiny, family, tmp_path
):
    noise(0).save("photo.png")
    own, settings = (
        example("photo.png" if family == "idefics3" else ""),
        Settings(model=tiny(family), picture_size=64),
    )
    generation = own.generation(settings, FORMAT)
    task, (*verdicts, answer) = generation.task, Rows(settings, FORMAT).sft(own)
    assert [row["completion"] for row in verdicts] == ["No", "Yes", "No"]
    tunable = Tunable(tiny(family), None, 64)
    for row, prompt in [
        (verdicts[1], judge.verdict_prompt(task, task.sources[1])),
        (answer, own.method.prompts(task)[0]),
    ]:
        asked = [token for piece in generation.reading.pieces(prompt) for token in piece.ids]
        assert tunable.inputs(row["prompt"], task.pictures, [7]).input_ids.tolist() == [[*asked, 7]]

    reply = tunable.reply_tokens("salt")
    assert tunable.chat.tokenizer.decode(reply) == "salt</s>"
    whole = tunable.inputs(answer["prompt"], task.pictures, reply)
    labels = torch.tensor([[-100] * len(asked) + reply])
    answering = tunable.model(**whole, labels=labels).loss  # as transformers works it out
    options = [tunable.reply_tokens(each)[0] for each in ("Yes", "No")]
    branches = (
        generation.reading.branches([judge.verdict_prompt(task, each)])[0] for each in task.sources
    )
    judged = torch.stack([each.logits.log_softmax(-1)[options] for each in branches])
    trainer = Stage("sft", tmp_path, tunable, 1, 64, no_progress).sft([*verdicts, answer])
    loss = trainer.compute_loss(tunable.model, next(iter(trainer.get_train_dataloader())))
    expected = answering + verdict_loss(judged, [False, True, False])
    torch.testing.assert_close(loss, expected, atol=1e-3, rtol=0)


@given(st.floats(-5, 5))
def test_verdicts_are_judged_by_their_order_and_not_by_how_readily_it_says_yes(readiness):
    odds = torch.tensor([1.0, 2.5, -1.0])
    log_probs = torch.stack([odds + readiness, torch.zeros(3)], dim=1).log_softmax(1)
    expected = torch.nn.functional.cross_entropy(odds, torch.tensor(1))
    torch.testing.assert_close(verdict_loss(log_probs, [False, True, False]), expected)


def test_a_killed_run_resumes_to_the_same_weights(lights, tiny):
    dataset, settings = load_dataset(lights()), Settings(model=tiny("llama"), k=3)
    plan, steps = Plan(("sft",), steps=(4,)), []

    def killed(what, done, _):
        steps.extend([done] * (what == "Training: sft"))
        if steps == [0, 1, 2]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(dataset, Path("twice"), settings, plan, killed)
    train(dataset, Path("twice"), settings, plan, killed)
    assert steps == [0, 1, 2, 2, 3]
    train(dataset, Path("once"), settings, plan, no_progress)
    torch.testing.assert_close(weights("twice"), weights("once"))
    with pytest.raises(InputError, match="sft with --steps 4"):
        train(dataset, Path("once"), settings, Plan(("sft",), steps=(5,)), no_progress)


def test_the_control_goes_on_from_sft_with_as_much_compute_as_the_other_stages(lights, tiny):
    run = partial(train, load_dataset(lights()), Path("run"), Settings(model=tiny("llama"), k=2))
    run(Plan(("sft",), steps=(1,), samples=4), no_progress)
    sft = load_file(Path("run/work/sft", WEIGHTS))
    assert all(each.any() for name, each in sft.items() if "lora_B" in name)  # from one step

    plan, doing = Plan(("sft", "grpo", "control"), steps=(1, 3), samples=4), set()
    run(plan, lambda what, *_: doing.add(what))
    assert {"Training: sft", "Training: control"} & doing == {"Training: control"}
    # GRPO passes over 3 × 4 prompts three times. A step of SFT passes over 4 × 3 twice.
    assert [len(log(f"run/work/{stage}")) for stage in plan.stages] == [1, 3, 2]
    assert not torch.equal(weights("run/work/control"), weights("run/work/sft"))


def test_stages_with_nothing_to_learn_say_so(cli, lights, tiny, monkeypatch):
    monkeypatch.setattr("holdgaze.train.pairs.misjudged", lambda *_: [])
    _, out, _ = cli(
        "train",
        lights(answer="unguessable"),
        *STAGES,
        "--model",
        tiny("llama"),
        "-k",
        2,
        "--steps",
        1,
        "--samples",
        2,
    )
    assert "dpo: It had no pairs" in out
    assert "grpo: In 1 of 1 steps the rewards had no spread" in out


def test_two_processes_finish_a_run(lights, tiny):
    arguments = [
        "train",
        str(lights()),
        "--model",
        tiny("llama"),
        "-k2",
        "--steps=2",
        "--samples=2",
        *STAGES,
    ]
    Path("launch.py").write_text(
        "import sys, accelerate, holdgaze.cli, holdgaze.train.rewards as rewards\n"
        "rewards.is_right = lambda reply, *_: len(reply.answer) % 2 == 0\n"
        "accelerate.debug_launcher(lambda: sys.exit(holdgaze.cli.main(sys.argv[1:])))"
    )
    subprocess.run([sys.executable, "launch.py", *arguments, "--debug"], check=True, timeout=300)
    assert [len(log(f"adapter/work/{stage}")) for stage in ("sft", "grpo")] == [2, 2]
    assert len(Path("adapter/work/grpo/data.jsonl").read_text().splitlines()) == 4
    count = len(Path("adapter/work/dpo/data.jsonl").read_text().splitlines())
    assert len(log("adapter/work/dpo")) == min(math.ceil(count / 8), 2) > 0


def test_a_tuned_query_encoder_searches_the_index_as_it_is(cli, lights, tiny, folder):
    status, out, _ = cli(
        "train",
        lights(),
        "--stages=retriever",
        "--model",
        tiny("llama"),
        "--steps",
        2,
        "--json",
        "--debug",
    )
    assert (status, json.loads(out)["kept"]) == (0, "retriever")
    (folder / "a.txt").write_text("Light 1 means salt.")
    text_index("kb").sync(folder)
    before, after, again = (
        text_index("kb", adapter=each).search("Light 1?")[0].signals["dense"]
        for each in (None, "adapter", None)
    )
    assert after != before == again


@pytest.mark.parametrize(
    ("reply", "passage", "reward"),
    [("Yes", 1, 1), (" no", 1, 0), ("No", 2, 1), ("No", 0, 0.85), ("Maybe", 2, 0),
     ("salt", None, 1), ("Reasoning: It says so.\nAnswer: salt", None, 1), ("soap", None, 0)],
)  # fmt: skip
def test_a_verdict_earns_its_agreement_and_an_answer_its_score(reply, passage, reward):
    assert rewards.reward(reply, example(), passage, "f1") == pytest.approx(reward)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12, unique=True))
def test_scores_keep_the_verdicts_order_and_the_best_stands_alone(verdicts):
    scores = [score for _, score in sorted(zip(verdicts, judge.scores(verdicts), strict=True))]
    assert scores == sorted(scores)
    assert scores.count(scores[-1]) == 1
    assert set(scores) <= set(range(10))


def test_a_reader_answers_from_the_passages_it_judges_best_in_whatever_order(tiny, monkeypatch):
    said = {"rinse": 0.6, "salt": 0.9, "door": 0.1}
    monkeypatch.setattr(
        judge, "verdict", lambda _, __, source: next(said[w] for w in said if w in source.text)
    )
    for step in (1, -1):
        own = Example(example().question, PASSAGES[::step])
        generation = own.generation(Settings(model=tiny("llama")), ReplyFormat(3, False, reads=2))
        assert [hit.path for hit in generation.fit(own.method).passages] == ["b", "a"]
        assert generation.relevance(own.method) == [5, 8, 1][::step]


def test_a_distractor_that_holds_the_answer_is_not_taught_as_wrong():
    twin = {"id": "d", "gold": False, "relevance": 0.8, "text": "Red is for salt."}
    kept = Example(example().question, [*PASSAGES, twin]).hardest(2).passages
    assert {each["id"] for each in kept} == {"a", "b"}


def test_an_adapter_of_format_1_still_scores_in_its_reply(tiny, folder):
    Tunable(tiny("llama"), None, 512).save(Path("old"))
    card = {"base_model": tiny("llama"), "stage": "sft", "passage_encoder": None, "format": 1}
    card["reply_format"] = {"passages": 3, "reasons": False}
    Path("old/holdgaze.json").write_text(json.dumps(card))
    assert Card.read(Path("old")).reply_format == FORMAT_1
    generation = example().generation(Settings(adapter="old"))
    fitted = generation.fit(example().method)
    prompt = "".join(each.text for each in example().method.prompts(fitted.task)[0])
    assert "[3] The door is shut." in prompt
    assert prompt.endswith("Score each passage from 0 to 9, then answer in a word or phrase.")
    generation.reading.reply = lambda *_: iter(["Scores: 190\nAnswer: salt"])
    assert [*generation.reply(fitted)] == ["salt"]
    assert generation.relevance(example().method) == [1, 9, 0]


@pytest.mark.parametrize(
    ("answer", "kind"),
    [("water", "neglect"), ("", "neglect"), ("rinse", "fragility"), ("soap", "collapse"),
     ("Well, the door is shut.", "fragility"), ("hot water and soap", "neglect")],
)  # fmt: skip
def test_the_three_failures(answer, kind):
    assert failure(example(), answer) == kind


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_a_reply_is_read_however_its_lines_are_parted(gap):
    assert Reply.parse(f"Scores: 590{gap}Answer: salt", 3) == Reply("salt", [5, 9, 0])


def test_a_model_that_loses_count_is_stopped_at_the_last_passage(tiny):
    generation = example().generation(Settings(model=tiny("llama")), FORMAT_1)
    reading, tokenizer = generation.reading, generation.reading.generator.tokenizer
    encode = partial(tokenizer.encode, add_special_tokens=False)

    def written():
        opening = iter(encode("Scores: "))

        def zeros_for_ever(branches):
            scores = torch.zeros_like(branches[0].logits)
            scores[encode("\n")[-1]], scores[next(opening, encode("0")[-1])] = 1, 2
            return scores

        branches = reading.branches(example().method.prompts(generation.task))
        return tokenizer.decode(list(reading.decode(branches, zeros_for_ever, 16)))

    assert written().startswith("Scores: 0000")
    generation.keep_to_format(generation.task)
    assert written().startswith("Scores: 000\n")


def test_grpo_draws_one_token_of_a_verdict_and_a_whole_answer(tiny):
    rows, drawn = Rows(Settings(model=tiny("llama")), FORMAT), {}

    def reward(completion_ids, passage, **_):
        drawn[passage[0] is not None] = max(map(len, completion_ids))
        return [0.0] * len(passage)

    stage = Stage("grpo", Path(), Tunable(tiny("llama"), None, 512), 2, 512, no_progress)
    stage.run(stage.grpo([rows.grpo(example(), judges=each) for each in (0, 1)], reward, 2, 6))
    assert drawn == {True: 1, False: 6}


def test_pairs_are_made_of_the_models_own_mistakes(tiny):
    replies = [(1, "salt"), (4, "soap"), (2, "rinse")]
    ((kind, _, *pair),) = pairs(example(), [{"type": n, "reply": text} for n, text in replies])
    assert (kind, pair) == ("standard", ["salt", "soap"])
    assert misjudged(example(), [0.7, 0.9, 0.1]) == []
    sampled = {"verdicts": [0.7, 0.6, 0.1], "samples": []}
    rows = Rows(Settings(model=tiny("llama")), FORMAT).dpo(example(), sampled)
    assert [(row["chosen"], row["rejected"], "rinse" in row["prompt"]) for row in rows] == [
        ("Yes", "No", False),
        ("No", "Yes", True),
    ]


@pytest.mark.parametrize(
    ("after", "warning"), [([0, 0], "worse than"), ([1, 0], "no better than"), ([1, 1], None)]
)
def test_a_stage_that_is_no_better_than_the_base_is_said_to_be(after, warning):
    base, tuned = ({"answers": [{"score": n} for n in each * 20]} for each in ([0, 1], after))
    stages = stage_summaries({"base": base, "sft": tuned, "grpo": tuned})
    assert best_stage(stages) == "sft"
    assert [warning in each for each in cautions(stages["sft"], 40)] == [True] * bool(warning)


def test_each_stage_takes_one_line_of_a_usual_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    base, tuned = (
        {
            "answers": [
                {"score": n, "had_gold": True, "gold_first": n, "failure": None} for n in each * 50
            ]
        }
        for each in ([0, 0, 0, 1], [0, 1, 1, 1])
    )
    stages = stage_summaries({"base": base, "control": tuned})
    summary = dict.fromkeys(("model", "dataset", "training", "validation", "unused", "kept"))
    _show_summary(summary | {"metric": "f1", "stages": stages, "cautions": []}, Path("run"))
    [row] = [line for line in capsys.readouterr().out.splitlines() if line.startswith(" control")]
    assert row.count("]") == 3


def test_a_reply_with_reasoning_is_read_back():
    target = example().target(ReplyFormat(3, reasons=True, reads=3))
    assert target.reasoning == PASSAGES[1]["text"]
    assert Reply.parse(str(target), 3) == target


@given(st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=2), min_size=2, max_size=20))
def test_no_gold_document_is_on_both_sides(golds):
    corpus = {str(n): CorpusItem(id=str(n), title=f"Document {n // 2}", text="") for n in range(42)}
    questions = [
        Question(id=str(at), question="?", answers=["a"], gold=[*map(str, gold)])
        for at, gold in enumerate([*golds, [40]])
    ]
    sides = split(Dataset("set", corpus, questions, "f1", "", False), 0.2)
    training, validation = (
        {corpus[id].title for each in side for id in each.gold} for side in sides
    )
    assert training
    assert validation
    assert not training & validation
    assert sum(map(len, sides)) == len(questions)


def test_on_your_own_index_each_gold_file_gives_the_passage_that_matters(lights, folder):
    (folder / "pump.md").write_text("# Pump\nIts supplier is Harlow.")
    (folder / "harlow.md").write_text("# Harlow\nA supplier.\n# Office\nIt is in Leeds.")
    text_index("kb").sync(folder)
    Path("q.csv").write_text(
        "question,answer,gold\nWhere is the pump's supplier?,Leeds,pump.md|harlow.md"
    )
    settings = Settings(index="kb", k=2)
    contexts = Contexts(load_dataset(Path("q.csv")), "retrieved", settings)
    passages = gather(contexts, contexts.questions[0], settings, for_training=True)
    gold = [each["text"].split()[-1] for each in passages if each["gold"]]
    assert sorted(gold) == ["Harlow.", "Leeds."]
