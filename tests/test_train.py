"""Training, on tiny models. They show that it is wired right, not that it helps."""

import json
import math
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
from conftest import noise, text_index
from fake_model import FakeModel
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from holdgaze import Assistant, InputError, Settings
from holdgaze.answer.records import Plan as AnswerPlan
from holdgaze.answer.records import Selection
from holdgaze.answer.write import ChatDraft
from holdgaze.cli.train import _show_summary
from holdgaze.core.adapters import WEIGHTS, Card, ReplyFormat
from holdgaze.core.progress import no_progress
from holdgaze.evaluate.contexts import Contexts
from holdgaze.evaluate.datasets import CorpusItem, Dataset, Question, load_dataset
from holdgaze.methods import quoting
from holdgaze.models import catalogue, engines
from holdgaze.models.chat.generator import ChatReading
from holdgaze.models.chat.openvino import OpenVino
from holdgaze.models.sampling import OnOpenVino, OnTransformers
from holdgaze.models.tuning import Tunable
from holdgaze.train import losses, rewards
from holdgaze.train.examples import Example, Searched, excerpt
from holdgaze.train.plan import Plan
from holdgaze.train.runner import train
from holdgaze.train.split import split
from holdgaze.train.summary import best_stage, cautions, stage_summaries
from holdgaze.train.validation import failure, validated

pytestmark = pytest.mark.slow
needs_openvino = pytest.mark.skipif(not engines.prefers_openvino(), reason="It is for x86 CPUs.")

STAGES = "--stages", "sft,dpo,grpo"
ASKED = "What does the red light mean?"
PASSAGES = [
    {"id": "a", "gold": False, "text": "The blue light means rinse. <image>"},
    {"id": "b", "gold": True, "text": "The red light means salt, not soap."},
    {"id": "c", "gold": False, "text": "The door is shut."},
]
RED, BLUE = "Quote: The red light means salt, not soap.", "Quote: The blue light means rinse."
FILES = {
    "red": "# Lights\nThe panel has two. The red light means salt. <image>",
    "blue": "The blue light means rinse.",
    "shop": "Buy salt for the red machine at the shop.",
    "door": "The door is shut.",
    "fan": "The fan is on.",
}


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
    monkeypatch.setattr(rewards, "reward", lambda text, *_: rewards.Reward(len(text) % 2, 0))


@pytest.fixture
def searched(lights, folder, tiny):
    """From a question's fields, to its search among five files, for an untrained adapter."""
    for name, text in FILES.items():
        (folder / f"{name}.md").write_text(text)
    text_index("kb").sync(folder)

    def search(family="llama", k=3, **fields):
        Tunable(tiny(family), None, 64).save(adapter := Path(family).absolute())
        Card(tiny(family), "base", ReplyFormat(k, reasons=True)).write(adapter)
        row = {"id": "1", "question": ASKED, "answers": ["salt"], "gold": ["red.md"]} | fields
        Path("q.jsonl").write_text(json.dumps(row))
        settings = Settings(index="kb", k=k, adapter=adapter, picture_size=64)
        contexts = Contexts(load_dataset(Path("q.jsonl")), "retrieved", settings)
        return Searched(contexts, contexts.questions[0], settings)

    yield search
    catalogue.forget_adapters()


def example(passages=PASSAGES):
    question = Question(id="1", question=ASKED, answers=["salt"], gold=["b"])
    return Example(question, [("INSTRUCTION", ASKED)], passages, f"{RED}\nAnswer: salt")


def example_of(searched):
    return Example(searched.question, **searched.example(with_quotes=True))


def trained(name):
    """A model whose adapter has an effect."""
    tunable = Tunable(name, None, 64, 0.5)
    for layer, weight in tunable.model.named_parameters():
        if "lora_B" in layer:
            weight.data.normal_(0, 0.3)
    return tunable


def gradient(tunable, loss):
    weights = [each for each in tunable.model.parameters() if each.requires_grad]
    return torch.cat([each.flatten() for each in torch.autograd.grad(loss, weights)])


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
    assert log("adapter/work/dpo")[0]["loss"] == pytest.approx(math.log(2), abs=1e-3)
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


@needs_openvino
def test_training_reads_the_tokens_that_ask_gives_the_engine(searched, tiny, monkeypatch):
    own, sent, generate = example_of(searched(k=5)), [], OpenVino.generate
    monkeypatch.setattr(OpenVino, "generate", lambda *a: sent.append(a[1]) or generate(*a))
    answer = Assistant(text_index("kb", adapter="llama")).ask(ASKED)
    assert Tunable(tiny("llama"), None, 64).inputs(own.prompt).input_ids.tolist() == sent
    assert own.target == "Quote: The red light means salt.\nAnswer: salt"

    # Only the instruction differs from the default LLM's prompt.
    selection = Selection(answer.passages, replace(searched().evidence, hits=answer.passages))
    default = ChatDraft(FakeModel(), Settings(), AnswerPlan.as_asked(ASKED), selection)
    reading = catalogue.adapted(Path("llama").absolute(), window=8192).reading(64)
    assert reading._messages(own.prompt) == default.messages(own.segments[-1][1])


@pytest.mark.parametrize("family", ["llama", "idefics3"])
def test_only_the_reply_has_loss_on_the_tokens_that_transformers_reads(searched, tiny, family):
    noise(0).save("photo.png")
    own = example_of(searched(family, image="photo.png" if family == "idefics3" else ""))
    tunable = trained(tiny(family))
    pieces = catalogue.generator(tiny(family)).reading(64).pieces(own.prompt)
    asked, reply = [id for piece in pieces for id in piece.ids], tunable.reply_tokens(own.target)
    assert tunable.chat.tokenizer.decode(reply) == f"{own.target}</s>"
    whole = tunable.inputs(own.prompt, reply)
    assert whole.input_ids.tolist() == [asked + reply]
    mean = tunable.model(**whole, labels=torch.tensor([[-100] * len(asked) + reply])).loss
    torch.testing.assert_close(losses.sft_loss(tunable, own).value, mean * len(reply))


def test_replies_on_a_shared_prompt_have_the_gradients_of_separate_passes(tiny):
    tunable, prompt = trained(tiny("llama")), example().prompt
    replies, factors = ["salt", f"{RED}\nAnswer: soap", ""], torch.tensor([1.0, -2.0, 0.5])
    shared = tunable.log_likelihoods(prompt, replies)
    shared_gradient = gradient(tunable, factors @ shared)
    tunable.checkpoint_activations()  # as on a GPU, where each reply has its own pass
    apart = tunable.log_likelihoods(prompt, replies)
    torch.testing.assert_close(shared, apart)
    torch.testing.assert_close(
        shared_gradient, gradient(tunable, factors @ apart), atol=1e-4, rtol=1e-3
    )
    assert shared_gradient.abs().max() > 0.01


def test_grpo_follows_the_policy_gradient_and_dpo_its_formula(tiny):
    tunable, own = trained(tiny("llama")), example()
    replies, earned = ["salt", "soap", "salt", "rinse"], torch.tensor([1.5, 0.5, 1.5, 0.0])
    each = torch.cat([tunable.log_likelihoods(own.prompt, [reply]) for reply in replies])
    advantages = (earned - earned.mean()) / earned.std(correction=0)
    for tunable.is_plain, passes in ((True, 1), (False, 3)):
        _, *parts = (
            loss.value for loss in losses.grpo_losses(tunable, own, replies, earned.tolist())
        )
        assert len(parts) == passes
        torch.testing.assert_close(sum(parts), -(advantages * each).mean(), atol=1e-4, rtol=0)
    assert [loss.value for loss in losses.grpo_losses(tunable, own, replies, [1.5] * 4)] == [None]
    odds = math.exp(0.1 * ((each[0] - each[1]).item() - 3))
    loss = losses.dpo_loss(tunable, own, "salt", "soap", 3).value
    assert loss.item() == pytest.approx(-math.log(odds / (1 + odds)), abs=1e-4)


@pytest.mark.parametrize("kind", [OnTransformers, pytest.param(OnOpenVino, marks=needs_openvino)])
def test_samples_follow_the_adapted_models_own_probabilities(tiny, kind):
    tunable, prompt = trained(tiny("llama")), example().prompt
    optimiser = torch.optim.Adam(tunable.model.parameters(), 0.02)
    for _ in range(40):  # until it prefers a few first tokens, as a random model doesn't
        logits = tunable.model(**tunable.inputs(prompt)).logits[0, -1]
        optimiser.zero_grad()
        (-logits.log_softmax(-1)[tunable.reply_tokens("salt")[0]]).backward()
        optimiser.step()
    with torch.no_grad():
        chances = tunable.model(**tunable.inputs(prompt)).logits[0, -1].softmax(-1)
        with tunable.model.disable_adapter():
            plain = tunable.model(**tunable.inputs(prompt)).logits[0, -1].softmax(-1)
    likeliest, count = int(chances.argmax()), 400
    drawn = kind(tunable).samples(prompt, count, 1, seed=0)
    chance, share = chances[likeliest].item(), drawn.count(tunable.reply_text([likeliest])) / count
    margin = 4 * math.sqrt(chance * (1 - chance) / count) + 0.01
    assert abs(share - chance) < margin < chance - plain[likeliest]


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


def test_the_control_goes_on_from_sft_for_as_long_as_the_other_stages_took(lights, tiny):
    run = partial(train, load_dataset(lights()), Path("run"), Settings(model=tiny("llama"), k=2))
    run(Plan(("sft",), steps=(1,), samples=2), no_progress)
    sft = load_file(Path("run/work/sft", WEIGHTS))
    assert all(each.any() for name, each in sft.items() if "lora_B" in name)  # from one step
    run(Plan(("sft", "grpo"), steps=(1, 1), samples=2), no_progress)
    for stage, seconds in (("sft", 10), ("grpo", 25)):
        file = Path(f"run/work/{stage}/log.json")
        (step,) = log(file.parent)
        timed = {"seconds": seconds, "log": [step | {"seconds": seconds}]}
        file.write_text(json.dumps(json.loads(file.read_text()) | timed))

    plan, doing = Plan(("sft", "grpo", "control"), steps=(1, 1), samples=2), set()
    run(plan, lambda what, *_: doing.add(what))
    assert {"Training: sft", "Training: control"} & doing == {"Training: control"}
    assert [len(log(f"run/work/{stage}")) for stage in plan.stages] == [1, 1, 3]
    assert not torch.equal(weights("run/work/control"), weights("run/work/sft"))


def test_stages_with_nothing_to_learn_say_so(cli, lights, tiny):
    options = "--model", tiny("llama"), "-k", 2, "--steps", 1, "--samples", 2
    _, out, _ = cli("train", lights(answer="unguessable"), *STAGES, *options)
    assert "dpo: It had no pairs" in out
    assert "grpo: In 1 of 1 steps the rewards had no spread" in out


def test_two_processes_take_the_steps_of_one_with_twice_the_batch(
    lights, lenient, tiny, monkeypatch
):
    data, model = lights(), tiny("llama")
    arguments = ["train", str(data), "--model", model, "-k2", "--steps=2,1,1", "--samples=2"]
    Path("launch.py").write_text(
        "import sys, accelerate, holdgaze.cli, holdgaze.train.rewards as rewards\n"
        "rewards.reward = lambda text, *_: rewards.Reward(len(text) % 2, 0)\n"
        "accelerate.debug_launcher(lambda: sys.exit(holdgaze.cli.main(sys.argv[1:])))"
    )
    command = [sys.executable, "launch.py", *arguments, *STAGES, "--debug"]
    subprocess.run(command, check=True, timeout=300)
    assert [len(log(f"adapter/work/{stage}")) for stage in ("sft", "dpo", "grpo")] == [2, 1, 1]
    for module in ("plan", "optimising"):
        monkeypatch.setattr(f"holdgaze.train.{module}.BATCH", 8)
    train(
        load_dataset(data), Path("one"), Settings(model=model, k=2), Plan(steps=(2,)), no_progress
    )
    torch.testing.assert_close(weights("adapter/work/sft"), weights("one"), atol=1e-4, rtol=0)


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
    ("reply", "with_gold", "without"),
    [
        (f"{RED}\nAnswer: salt", 1.5, 0),
        ('**Quote:** "The red light means salt, not soap." **answer:** salt', 1.5, 0),
        (f"{RED}\n{BLUE}\nAnswer: salt", 1 + 0.5 * 2 / 3, 0),
        (f"{RED}\nAnswer: soap", 0.5, 0),
        (f"{BLUE}\nAnswer: rinse", 0, 0),
        ("Quote: Crimson lamps ask for brine.\nAnswer: salt", 1, 0),
        ("salt", 1, 0),
        ("Unanswerable.", 0, 1.5),
    ],
)
def test_a_reply_earns_for_its_answer_and_its_selection(reply, with_gold, without):
    examples = example(), example(PASSAGES[::2])
    earned = [rewards.reward(reply, each, "f1").total for each in examples]
    assert earned == pytest.approx([with_gold, without])


def test_pairs_are_made_of_the_models_own_mistakes():
    right, wrong = f"{RED}\nAnswer: salt", f"{BLUE}\nAnswer: rinse"
    assert rewards.preference(["salt", wrong, right], example(), "f1") == (right, wrong)
    assert rewards.preference(["salt", right], example(), "f1") is None
    adversarial = rewards.preference([right, "unanswerable"], example(PASSAGES[::2]), "f1")
    assert adversarial == ("unanswerable", right)


def test_a_context_with_no_evidence_is_as_long_and_has_no_answer(searched, monkeypatch):
    monkeypatch.setattr("holdgaze.train.examples.SHARE_WITHOUT_EVIDENCE", 1)
    own = example_of(searched())
    assert {Path(each["id"]).stem for each in own.passages} == {"blue", "door", "fan"}
    reply = quoting.parse(own.target, [each["text"] for each in own.passages])
    assert (reply.answer, reply.scores, own.gold) == ("unanswerable", [9, 0, 0], set())
    assert searched().example(with_quotes=False)["target"] == "unanswerable"
    assert searched(k=4).without_evidence() is None  # its length would tell
    assert searched(gold=["unindexed.md"]).example(with_quotes=True)["target"] is None


def test_a_verdicts_evidence_is_quoted_and_its_whole_file_withheld(searched, folder):
    (folder / "pets.md").write_text(
        "# Cats\nNo pets climb.\n# Dogs\nWe are sorry. Pets stay at home."
    )
    text_index("kb").sync(folder)
    fields = {"answers": ["no"], "gold": ["pets.md"], "evidence": ["Pets stay at home"]}
    own = searched(question="May I bring pets?", **fields)
    assert example_of(own).target == "Quote: Pets stay at home.\nAnswer: no"
    assert not any(hit.path.endswith("pets.md") for hit in own.without_evidence().hits)


def test_a_quote_may_hold_a_label_and_is_not_credited_to_a_bare_heading():
    quote = "Answer: Descale the kettle monthly."
    reply = quoting.parse(
        quoting.written([quote], "monthly"), ["kettle", f"Question: When? {quote}"]
    )
    assert (reply.answer, reply.reasoning, reply.scores) == ("monthly", quote, [0, 9])


def test_unanswerable_questions_are_shared_out_as_the_others_are():
    questions = [
        Question(id=str(n), question="?", answers=["a"], gold=["ab"[n % 2]]) for n in range(20)
    ]
    questions += [Question(id=f"u{n}", question="?", answers=[]) for n in range(6)]
    for side in split(Dataset("set", {}, questions, "f1", "", False), 0.2):
        assert sorted(bool(each.answers) for each in side) == [False] * 3 + [True] * 10


def test_an_unanswerable_question_is_taught_as_it_was_searched(searched):
    own = example_of(searched(answers=[], gold=[]))
    assert (own.gold, len(own.passages)) == (set(), 3)
    assert own.target.endswith("\nAnswer: unanswerable")


def test_gold_that_search_missed_takes_a_distractors_place(searched):
    own = searched(k=2, answers=["shut"], gold=["door.md", "red.md"])
    hits = [hit for hit in own.evidence.found if Path(hit.path).stem in ("red", "blue")]
    own.evidence = replace(own.evidence, hits=hits)
    made = example_of(own)
    assert (made.gold, made.target.count("Quote:")) == ({0, 1}, 2)
    assert made.target.endswith("Quote: The door is shut.\nAnswer: shut")
    assert "File: door.md" in "".join(text for _, text in made.segments)


@needs_openvino
def test_the_answer_is_cited_to_the_quoted_passage_or_withheld(searched, monkeypatch):
    own = searched(k=5)

    def replying(text):
        monkeypatch.setattr(ChatReading, "reply", lambda *_: iter([text]))
        return Assistant(text_index("kb", adapter="llama")).ask(ASKED), validated(own, "f1")

    for name, quote in (("red", "The red light means salt."), ("shop", FILES["shop"])):
        answer, row = replying(quoting.written([quote], "salt"))
        assert (answer.answer, answer.reasoning) == ("salt", quote)
        assert [Path(each.path).stem for each in answer.citations] == [name]
        assert answer.relevance == [9 * (Path(hit.path).stem == name) for hit in answer.passages]
        assert (row["score"], row["gold_first"]) == (1, name == "red")
    refusals = "unanswerable", quoting.written(["The red light means salt."], "unanswerable")
    for text in (quoting.written([FILES["door"]], "salt"), *refusals):
        answer, row = replying(text)
        assert (answer.abstained, answer.notes, row["score"]) == (True, [], 0)


@given(st.integers(0, 80), st.integers(0, 80))
def test_a_long_sentence_is_quoted_around_its_answer(before, after):
    sentence = " ".join([*map(str, range(before)), "Low Salt", *map(str, range(after))])
    kept = excerpt(sentence, "low salt", 60)
    assert "Low Salt" in kept
    assert f" {kept} " in f" {sentence} "
    assert min(len(sentence), 50) <= len(kept) <= 60


@pytest.mark.parametrize(
    ("answer", "kind"),
    [("water", "neglect"), ("", "neglect"), ("rinse", "fragility"), ("soap", "collapse"),
     ("Well, the door is shut.", "fragility"), ("hot water and soap", "neglect")],
)  # fmt: skip
def test_the_three_failures(answer, kind):
    assert failure(ASKED, PASSAGES, answer) == kind


@pytest.mark.parametrize(
    ("after", "warning"), [([0, 0], "worse than"), ([1, 0], "no better than"), ([1, 1], None)]
)
def test_a_stage_that_is_no_better_than_the_base_is_said_to_be(after, warning):
    base, tuned = ({"answers": [{"score": n} for n in each * 20]} for each in ([0, 1], after))
    stages = stage_summaries({"base": base, "sft": tuned, "grpo": tuned})
    assert best_stage(stages) == "sft"
    assert [warning in each for each in cautions(stages["sft"], 40)] == [True] * bool(warning)


def test_a_refusal_is_not_counted_as_a_wrong_answer():
    right, partly, wrong, refused = (
        {"score": score, "abstained": abstained}
        for score, abstained in ((1, False), (0.5, False), (0.2, False), (0, True))
    )
    answers = {"base": [right, partly, refused, refused], "sft": [right, right, wrong, refused]}
    stages = stage_summaries({name: {"answers": own} for name, own in answers.items()})
    assert [own["wrong"]["mean"] for own in stages.values()] == [0, 25]


def test_each_stage_takes_one_line_of_a_usual_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    base, tuned = (
        {
            "answers": [
                {"score": n, "had_gold": True, "gold_first": n, "failure": None, "abstained": False}
                for n in each * 50
            ]
        }
        for each in ([0, 0, 0, 1], [0, 1, 1, 1])
    )
    stages = stage_summaries({"base": base, "control": tuned})
    summary = dict.fromkeys(("model", "dataset", "training", "validation", "unused", "kept"))
    _show_summary(summary | {"metric": "f1", "stages": stages, "cautions": []}, Path("run"))
    out = capsys.readouterr().out
    [row] = [line for line in out.splitlines() if line.startswith(" control")]
    assert row.count("]") == 3
    assert "abstains though it has the gold: 0.0" in out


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


def test_on_your_own_index_each_gold_file_gives_the_passage_that_matters(searched, folder):
    (folder / "harlow.md").write_text("# Harlow\nA supplier.\n# Office\nIt is in Leeds.")
    text_index("kb").sync(folder)
    own = example_of(searched(question="Where is Harlow?", answers=["Leeds"], gold=["harlow.md"]))
    assert own.target == "Quote: It is in Leeds.\nAnswer: Leeds"
