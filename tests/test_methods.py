"""Each method against its formula, worked out on plain `transformers` with no cache."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
import transformers as hf
from scipy.spatial.distance import jensenshannon
from test_generators import PASSAGES, QUESTION, SIZE, WRITTEN_OUT, stock_inputs, task_for
from transformers.models.llama import modeling_llama

from holdgaze import Hit, InputError, dual_question_inputs
from holdgaze.core.prompt import SHORT_ANSWER, Source
from holdgaze.methods import METHODS, find_method
from holdgaze.methods.rag_sequence import sequence_loss
from holdgaze.methods.rag_token import token_loss
from holdgaze.models import catalogue
from holdgaze.models.profile import Profile

LENGTH = 8
STOP = 2
SCORES = [0.9, 0.3]
SIMILARITY = 0.6


@cache
def eager(folder):
    config = hf.AutoConfig.from_pretrained(folder)
    kind = hf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else hf.AutoModelForCausalLM
    kind = hf.AutoModelForImageTextToText if hasattr(config, "vision_config") else kind
    return kind.from_pretrained(folder, attn_implementation="eager").requires_grad_(False)


class Case:
    def __init__(self, folder, seed=0, length=LENGTH):
        self.generator, self.model = catalogue.generator(folder), eager(folder)
        sources = [
            Source(text, Hit(text=text, score=score, signals={"dense": SIMILARITY * score / 0.9}))
            for text, score in zip(PASSAGES, SCORES, strict=True)
        ]
        self.task = replace(task_for(self.generator, seed), sources=sources, max_new_tokens=length)

    def ours(self, method, task=None):
        return list(find_method(method).tokens(self.generator.reading(SIZE), task or self.task))

    def inputs(self, text):
        return dict(stock_inputs(self.generator, WRITTEN_OUT.get(text, text), self.task.pictures))

    def forward(self, inputs, reply, **options):
        if self.model.config.is_encoder_decoder:
            start = self.model.generation_config.decoder_start_token_id
            return self.model(**inputs, decoder_input_ids=torch.tensor([[start, *reply]]))
        ids = torch.tensor([[*inputs["input_ids"][0], *reply]])
        whole = inputs | {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        return self.model(**whole, use_cache=False, **options)

    def logits(self, inputs, reply):
        return self.forward(inputs, reply).logits[0, -1].double()

    def greedy(self, scores, with_stop=False):
        reply = []
        while len(reply) < self.task.max_new_tokens and STOP not in reply:
            reply.append(int(scores(reply).argmax()))
        return [token for token in reply if with_stop or token != STOP]

    def where(self, inputs, text):
        """The positions of `text`'s tokens, found by search."""
        ids = inputs["input_ids"][0].tolist()
        decoded = self.generator.tokenizer.decode
        ends = [len(decoded(ids[: n + 1])) for n in range(len(ids))]
        start = decoded(ids).index(text)
        return [at for at, end in enumerate(ends) if start < end <= start + len(text)]

    def picture(self, inputs):
        text = self.generator.tokenizer.decode(inputs["input_ids"][0])
        return self.where(inputs, text[text.index("<fake") : text.index(QUESTION)])


def cut(scores, main, share):
    probabilities = main.softmax(-1)
    return torch.where(probabilities >= share * probabilities.max(), scores, -math.inf)


def jsd(one, other):
    return jensenshannon(one.softmax(-1), other.softmax(-1)) ** 2


@pytest.fixture(params=range(3))
def seeing(tiny, request):
    return Case(tiny("idefics3"), request.param)


@pytest.fixture(params=["idefics3", "mistral", "t5", "bart"])
def any_model(tiny, request):
    return Case(tiny(request.param))


def test_cad(any_model):
    case = any_model
    informed, closed = case.inputs("rag"), case.inputs("closed")
    for a in (1, 3):
        assert case.ours(f"cad:strength={a}") == case.greedy(
            lambda reply, a=a: (
                (1 + a) * case.logits(informed, reply) - a * case.logits(closed, reply)
            )
        )


@pytest.mark.parametrize("floor", [0, 0.6])
def test_adacad(any_model, floor):
    case = any_model

    def scores(reply):
        informed, closed = (case.logits(case.inputs(name), reply) for name in ("rag", "closed"))
        a = max(jsd(informed, closed), floor)
        return (1 + a) * informed - a * closed

    assert case.ours(f"adacad:floor={floor}") == case.greedy(scores)


def test_vcd(seeing):
    case = seeing
    clear = case.inputs("rag")
    rates = [1e-5 + (5e-3 - 1e-5) / (1 + math.exp(-x)) for x in np.linspace(-6, 6, 1000)]
    kept = math.prod(1 - rate for rate in rates[:501])
    pixels = clear["pixel_values"]
    noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(0))
    noised = clear | {"pixel_values": kept**0.5 * pixels + (1 - kept) ** 0.5 * noise}

    def scores(reply):
        main = case.logits(clear, reply)
        return cut(2 * main - case.logits(noised, reply), main, 0.1)

    assert case.ours("vcd") == case.greedy(scores)


@pytest.mark.parametrize("seed", range(3))
def test_dola(tiny, seed):
    case = Case(tiny("deep_idefics3"), seed)

    def scores(reply):
        output = case.forward(case.inputs("rag"), reply, output_hidden_states=True)
        last = output.logits[0, -1].double()
        early = [case.model.lm_head(output.hidden_states[at][0, -1]).double() for at in (0, 2, 4)]
        premature = max(early, key=lambda each: jsd(each, last))
        return cut(last.log_softmax(-1) - premature.log_softmax(-1), last, 0.1)

    assert case.ours("dola") == case.greedy(scores)


@pytest.mark.parametrize("reallocate", [True, False])
def test_alfar(seeing, reallocate, monkeypatch):
    case = seeing
    informed, closed = case.inputs("rag"), case.inputs("closed")
    picture, question = case.picture(informed), case.where(informed, QUESTION)
    context = [at for text in PASSAGES for at in case.where(informed, text)]
    last = informed["input_ids"].shape[1] - 1

    def reallocating(module, query, key, value, mask, scaling, **_):
        key, value = (each.repeat_interleave(2, dim=1) for each in (key, value))
        scores = (query @ key.mT * scaling)[0]
        omega = scores[:, context][:, :, question].sum(-1).softmax(-1)
        scores[:, last:, picture] *= 1 - 0.4 * SIMILARITY
        scores[:, last:, context] *= 1 + 0.4 * omega[:, None]
        weights = (scores + mask).softmax(-1)
        return (weights @ value).transpose(1, 2), weights

    def scores(reply):
        with monkeypatch.context() as patch:
            if reallocate:
                patch.setattr(modeling_llama, "eager_attention_forward", reallocating)
            output = case.forward(informed, reply, output_attentions=True)
        main, row = output.logits[0, -1].double(), output.attentions[-1][0, :, -1].mean(0)
        ratio = row[context].sum() / row[picture].sum()
        return cut((1 + ratio) * main - (1 - 1 / ratio) * case.logits(closed, reply), main, 0.2)

    assert case.ours(f"alfar:cut=0.2:reallocate={reallocate}") == case.greedy(scores)


def opera_by_the_book(case, beams, candidates, strength, patience):
    """Whole attention matrices, recomputed for every candidate. Also gives the rollbacks made."""
    inputs = case.inputs("rag")
    start, picture = inputs["input_ids"].shape[1], case.picture(inputs)

    @cache
    def read(reply):
        output = case.forward(inputs, reply, output_attentions=True)
        attention = output.attentions[-1][0].max(0).values.double()
        attention = attention / attention.sum(-1, keepdim=True)
        local = 50 * attention[start:, start:]
        columns = [1e-7 * float(local[j:, j].prod()) for j in range(len(reply))]
        penalty = max(columns) if len(reply) > 10 else -float(attention[-1, picture].sum())
        return output.logits[0, -1].double(), penalty, np.argmax(columns or [0])

    states, finished, banned, rollbacks = {0: [(0.0, ())]}, [], set(), [0]
    length = 0
    while length < case.task.max_new_tokens:
        pool = []
        for score, reply in states[length]:
            logits = read(reply)[0]
            order = logits.argsort(descending=True).tolist()
            tokens = [each for each in order if (length, each) not in banned][:candidates]
            penalised = [logits[each] - strength * read((*reply, each))[1] for each in tokens]
            gains = torch.stack(penalised).log_softmax(0)
            pool += [(score + float(gains[at]), (*reply, each)) for at, each in enumerate(tokens)]
        pool.sort(reverse=True)
        length += 1
        finished += [each for each in pool[:beams] if each[1][-1] == STOP]
        live = states[length] = [each for each in pool if each[1][-1] != STOP][:beams]
        if any(score / len(reply) >= live[0][0] / length for score, reply in finished):
            break
        leaders = [[read(reply[: n + 1])[2] for n in range(length)] for _, reply in live]
        column = max(leaders[0], key=leaders[0].count)
        persistent = all(own.count(column) > patience for own in leaders)
        if persistent and column >= rollbacks[-1] and len(rollbacks) <= 30:
            rollbacks.append(column)
            banned |= {(column + 1, reply[column + 1]) for _, reply in live}
            length = column + 1
            finished = [each for each in finished if len(each[1]) <= length]
    _, best = max(finished + states[length], key=lambda each: each[0] / len(each[1]))
    return [token for token in best if token != STOP], len(rollbacks) - 1


@pytest.mark.parametrize("seed", range(2))
def test_opera_penalises(tiny, seed):
    case = Case(tiny("idefics3"), seed, length=13)
    expected, _ = opera_by_the_book(case, 2, 3, strength=20, patience=15)
    assert case.ours("opera:beams=2:candidates=3:strength=20") == expected
    assert case.ours("opera:beams=2:candidates=3:strength=0") != expected


def test_opera_rolls_back(tiny):
    case = Case(tiny("idefics3"), length=7)
    expected, rollbacks = opera_by_the_book(case, 1, 2, strength=1, patience=1)
    assert rollbacks > 0
    assert case.ours("opera:beams=1:candidates=2:patience=1") == expected


def under_each_passage(case):
    return [case.inputs(f"{QUESTION}\nContext: {text}\n{SHORT_ANSWER}") for text in PASSAGES]


def prior(temperature):
    weights = [math.exp(score / temperature) for score in SCORES]
    return [weight / sum(weights) for weight in weights]


def test_rag_token(any_model):
    case = any_model
    assert case.ours("rag-token") == case.greedy(
        lambda reply: sum(
            weight * case.logits(inputs, reply).softmax(-1)
            for weight, inputs in zip(prior(1), under_each_passage(case), strict=True)
        )
    )


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.slow
def test_rag_sequence(any_model, fast):
    case = any_model
    prompts = under_each_passage(case)
    proposed = [
        case.greedy(lambda reply, own=own: case.logits(own, reply), with_stop=True)
        for own in prompts
    ]

    def likelihood(inputs, reply):
        rows = case.forward(inputs, reply[:-1]).logits[0, -len(reply) :].double().softmax(-1)
        return math.prod(float(row[token]) for row, token in zip(rows, reply, strict=True))

    for temperature in (0.05, 1, 100):
        weights = prior(temperature)
        best = max(
            proposed,
            key=lambda reply, weights=weights: sum(
                weight * likelihood(inputs, reply)
                for weight, inputs, own in zip(weights, prompts, proposed, strict=True)
                if own == reply or not fast
            ),
        )
        ours = case.ours(f"rag-sequence:{fast=}:{temperature=}")
        assert ours == [token for token in best if token != STOP]


def test_thorough_scoring_finds_the_answer_that_several_passages_half_support():
    """Random models hardly ever tell thorough from fast, so this one is a table."""

    class Table:
        generator = type("Generator", (), {"stop_tokens": {2}})

        def branches(self, _):
            rows = [0.5, 0.45, 0.05], [0.05, 0.48, 0.47]
            return [type("Branch", (), {"logits": torch.tensor(row).log()}) for row in rows]

        def step(self, branches, _):
            return branches

    task = replace(task_for(type("Text", (), {"profile": Profile(window=512)})), max_new_tokens=1)
    assert list(find_method("rag-sequence").tokens(Table(), task)) == [1]
    assert list(find_method("rag-sequence:fast").tokens(Table(), task)) == [0]


@pytest.mark.parametrize(
    ("kind", "loss"),
    [("RagTokenForGeneration", token_loss), ("RagSequenceForGeneration", sequence_loss)],
)
def test_the_marginal_losses_equal_those_of_transformers(tiny, kind, loss):
    torch.manual_seed(0)
    bart = eager(tiny("bart"))
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    encoder = hf.DPRQuestionEncoder(hf.DPRConfig(vocab_size=8, intermediate_size=8, **sizes))
    model = getattr(hf, kind)(question_encoder=encoder, generator=bart).eval()
    contexts = torch.randint(3, 200, (2 * 3, 7))  # two questions, three passages each
    scores = torch.randn(2, 3)
    labels = torch.tensor([[STOP, 11, 12, 13, STOP], [STOP, 21, 22, 23, STOP]])
    expected = model(
        context_input_ids=contexts,
        context_attention_mask=torch.ones_like(contexts),
        doc_scores=scores,
        labels=labels,
        n_docs=3,
    ).loss

    replies = labels.repeat_interleave(3, dim=0)
    logits = bart(input_ids=contexts, decoder_input_ids=replies[:, :-1]).logits
    own = logits.log_softmax(-1).gather(-1, replies[:, 1:, None]).reshape(2, 3, -1)
    torch.testing.assert_close(loss(scores.log_softmax(-1), own), expected, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("family", ["idefics3", "llava"])
def test_mixing_the_tail(tiny, family):
    case = Case(tiny(family))
    inputs, first, second = dual_question_inputs(
        case.generator.processor, case.task.pictures, QUESTION, PASSAGES, picture_size=SIZE
    )
    layers = [layer.self_attn for layer in case.model.get_decoder().layers]
    closed = {}

    def record(module, _, output):
        closed[module] = output[0][:, first[0] :]

    def mix(module, _, output):
        output[0][:, second[0] :] = 0.3 * closed[module] + 0.7 * output[0][:, second[0] :]

    for hook, own in ((record, case.inputs("closed")), (mix, dict(inputs))):
        handles = [layer.register_forward_hook(hook) for layer in layers]
        expected = case.logits(own, [])
        for handle in handles:
            handle.remove()
    prompts = find_method("mad:alpha=0.3:tail").prompts(case.task)
    (branch,) = case.generator.reading(SIZE).branches(prompts)
    torch.testing.assert_close(branch.logits.double(), expected, atol=1e-3, rtol=1e-3)


NEUTRAL = {
    "mad:alpha=0:tail": "dual",
    "cad:strength=0": "rag",
    "adacad:ceiling=0": "rag",
    "vcd:strength=0": "rag",
    "dola:cut=1": "rag",
    "opera:beams=1:strength=0": "rag",
    "alfar:k=0:cut=1": "rag",
}


@pytest.mark.parametrize("family", ["idefics3", "llava", "qwen2_5_vl", "qwen3_vl"])
@pytest.mark.slow
def test_each_method_at_its_neutral_setting_is_its_base(tiny, family):
    case = Case(tiny(family))
    for method, base in NEUTRAL.items():
        assert case.ours(method) == case.ours(base), method
    alone = case.task.keeping(case.task.sources[:1])
    for method in ("rag-token", "rag-sequence", "rag-sequence:fast"):
        assert case.ours(method, alone) == case.ours("rag", alone)


@pytest.mark.parametrize("method", ["cad", "adacad", "vcd", "dola", "alfar", "rag-token"])
def test_the_comparisons_above_can_tell_a_method_from_its_base(tiny, method):
    cases = (Case(tiny("idefics3"), seed) for seed in range(3))
    assert any(case.ours(method) != case.ours("rag") for case in cases)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "auto"])
def test_every_method_answers_with_no_passages(tiny, method):
    case = Case(tiny("idefics3"), length=2)
    assert len(case.ours(method, case.task.keeping([]))) == 2


def test_options_are_read_as_people_type_them():
    assert str(find_method(" RAG_Sequence : fast ")) == "rag-sequence:fast=true"
    assert find_method("cad:strength=1") == METHODS["cad"]
    for written, cause in [
        ("cad:a=1", "takes strength"),
        ("vcd:cut=2", "less than"),
        ("x", "auto"),
    ]:
        with pytest.raises(InputError, match=cause):
            find_method(written)
