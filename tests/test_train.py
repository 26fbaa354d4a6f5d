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
from holdgaze.core.adapters import WEIGHTS, Reply, ReplyFormat
from holdgaze.core.progress import no_progress
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import CorpusItem, Dataset, Question, load_dataset
from holdgaze.models.sampling import sample_in_format
from holdgaze.models.tuning import Tunable, user_text
from holdgaze.train import rewards
from holdgaze.train.examples import Example, gather
from holdgaze.train.failures import failure
from holdgaze.train.pairs import pairs
from holdgaze.train.plan import Plan
from holdgaze.train.runner import train
from holdgaze.train.split import split
from holdgaze.train.summary import best_stage, cautions, stage_summaries
from holdgaze.train.trainers import Stage

FORMAT = ReplyFormat(3, reasons=False)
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
    options = "--model", tiny(family), "-k", 3, "--steps", 3, "--samples", 4, "--json"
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
    assert (tuned.model, len(tuned.passages)) == (tiny(family), 3)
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
    prompt = own.method.prompts(generation.task)[0]
    asked = [token for piece in generation.reading.pieces(prompt) for token in piece.ids]

    tunable = Tunable(tiny(family), None, 64)
    row = {"id": "1", "image": own.question.image, "prompt": user_text(tunable.chat, prompt)}
    trainer = Stage("sft", tmp_path, tunable, 1, 64, no_progress).sft(
        [row | {"completion": str(own.target(FORMAT))}]
    )
    batch = next(iter(trainer.get_train_dataloader()))
    ids, has_loss = batch["input_ids"][0], batch["labels"][0] != -100
    assert ids[~has_loss].tolist() == asked
    assert tunable.chat.tokenizer.decode(ids[has_loss]) == "Scores: 290\nAnswer: salt</s>"
    plain = Tunable(tiny(family), None, 64).model(**batch).loss  # as transformers works it out
    torch.testing.assert_close(trainer.compute_loss(trainer.model, batch), plain)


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


def test_the_control_goes_on_from_sft_for_as_many_replies_as_the_other_stages(lights, tiny):
    run = partial(train, load_dataset(lights()), Path("run"), Settings(model=tiny("llama"), k=2))
    run(Plan(("sft",), steps=(1,), samples=4), no_progress)
    sft = load_file(Path("run/work/sft", WEIGHTS))
    assert all(each.any() for name, each in sft.items() if "lora_B" in name)  # from one step

    plan, doing = Plan(("sft", "grpo", "control"), steps=(1, 2), samples=4), set()
    run(plan, lambda what, *_: doing.add(what))
    assert {"Training: sft", "Training: control"} & doing == {"Training: control"}
    assert [len(log(f"run/work/{stage}")) for stage in plan.stages] == [1, 2, 2]
    assert not torch.equal(weights("run/work/control"), weights("run/work/sft"))


def test_stages_with_nothing_to_learn_say_so(cli, lights, tiny):
    _, out, _ = cli(
        "train",
        lights(answer="unguessable"),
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
    assert len(log("adapter/work/dpo")) == math.ceil(count / 8) > 0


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
    ("reply", "reward"),
    [("Scores: 590\nAnswer: a", 1), ("Scores: 059\nAnswer: a", 0), ("Scores: 777\nAnswer: a", 0),
     ("Scores: 000\nAnswer: a", 0), ("Scores: 59\nAnswer: a", 0), ("salt", 0)],
)  # fmt: skip
def test_only_a_whole_list_of_scores_that_ranks_earns_a_reward(reply, reward):
    reference = [each["relevance"] for each in PASSAGES]
    assert rewards.agreement(Reply.parse(reply, 3).scores, reference) == pytest.approx(reward)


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
    generation = example().generation(Settings(model=tiny("llama")), FORMAT)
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


def test_so_are_the_replies_that_grpo_draws(tiny):
    tunable, drawn = Tunable(tiny("llama"), None, 512), []
    encode = partial(tunable.chat.tokenizer.encode, add_special_tokens=False)
    script = iter([*encode("Scores: "), *encode("0")[-1:] * 99])

    def follow_script(_head, _inputs, logits):
        if logits.shape[1] == 1:  # as it draws, and not as it learns
            logits[..., encode("\n")[-1]], logits[..., next(script)] = 100, 200

    def reward(completions, **_):
        drawn.extend(each[0]["content"] for each in completions)
        return [0.0] * len(completions)

    tunable.model.get_output_embeddings().register_forward_hook(follow_script)
    sample_in_format(tunable.model, tunable.chat.tokenizer, FORMAT)
    stage = Stage("grpo", Path(), tunable, 1, 512, no_progress)
    stage.run(stage.grpo([{"id": "1", "prompt": "Why?"}], [reward, reward], 2, 16))
    assert {each.split("\n")[0] for each in drawn} == {"Scores: 000"}


def test_a_pair_prefers_a_reply_whose_scores_are_whole():
    replies = [(1, "salt"), (1, "Scores: 090\nAnswer: salt"), (4, "soap"), (2, "rinse")]
    ((kind, _, *pair),) = pairs(example(), [{"type": n, "reply": text} for n, text in replies])
    assert (kind, pair) == ("standard", ["Scores: 090\nAnswer: salt", "soap"])


@pytest.mark.parametrize(
    ("after", "warning"), [([0, 0], "worse than"), ([1, 0], "can't be said"), ([1, 1], None)]
)
def test_a_stage_that_is_no_better_than_the_base_is_said_to_be(after, warning):
    base, tuned = ({"answers": [{"score": n} for n in each * 20]} for each in ([0, 1], after))
    stages = stage_summaries({"base": base, "sft": tuned, "grpo": tuned})
    assert best_stage(stages) == "sft"
    assert [warning in each for each in cautions(stages["sft"], 40)] == [True] * bool(warning)


def test_each_stage_takes_one_line_of_a_usual_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    base, tuned = (
        {"answers": [{"score": n, "had_gold": True, "failure": None} for n in each * 50]}
        for each in ([0, 0, 0, 1], [0, 1, 1, 1])
    )
    stages = stage_summaries({"base": base, "control": tuned})
    summary = dict.fromkeys(("model", "dataset", "training", "validation", "unused", "kept"))
    _show_summary(summary | {"metric": "f1", "stages": stages, "cautions": []}, Path("run"))
    [row] = [line for line in capsys.readouterr().out.splitlines() if line.startswith(" control")]
    assert (row.count("]"), row.count("%")) == (2, 3)


def test_a_reply_with_reasoning_is_read_back():
    target = example().target(ReplyFormat(3, reasons=True))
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
    assert sorted((each["gold"], each["text"].split()[-1]) for each in passages) == [
        (True, "Harlow."),
        (True, "Leeds."),
    ]
