"""MAD-RAG's invariants, on the public context manager."""

import pytest
import torch
from conftest import noise
from tiny_models import SEEING

from holdgaze import InputError, dual_question_inputs, mix_attention
from holdgaze.models import catalogue

QUESTION = "What does this light mean?"


@pytest.fixture(params=SEEING)
def case(request, tiny):
    generator = catalogue.generator(tiny(request.param))
    inputs, first, second = dual_question_inputs(
        generator.processor, noise(0), QUESTION, ["The red light means that the salt is low."]
    )
    with torch.no_grad():
        yield generator.model, inputs, first, second


def hooks(model):
    return sum(len(each._forward_hooks) + len(each._forward_pre_hooks) for each in model.modules())


@pytest.mark.parametrize("family", SEEING)
def test_the_spans_hold_the_bare_question(tiny, family):
    processor = catalogue.generator(tiny(family)).processor
    inputs, first, second = dual_question_inputs(
        processor, noise(0), QUESTION, [QUESTION, QUESTION]
    )
    ids = inputs["input_ids"][0]
    assert torch.equal(ids[slice(*first)], ids[slice(*second)])
    assert processor.decode(ids[slice(*first)]).strip() == QUESTION
    assert processor.decode(ids[first[1] : second[0]]).count(QUESTION) == 2


def test_alpha_zero_changes_nothing(case):
    model, inputs, first, second = case
    with mix_attention(model, first, second, alpha=0):
        mixed = model(**inputs).logits
    assert torch.equal(mixed, model(**inputs).logits)


def test_states_before_the_second_question_do_not_depend_on_alpha(case):
    model, inputs, first, second = case
    plain = model(**inputs, output_hidden_states=True).hidden_states
    with mix_attention(model, first, second, alpha=0.8):
        mixed = model(**inputs, output_hidden_states=True).hidden_states
    for ours, theirs in zip(mixed, plain, strict=True):
        assert torch.equal(ours[:, : second[0]], theirs[:, : second[0]])
    assert not torch.allclose(mixed[-1][:, second[0]], plain[-1][:, second[0]])


def test_mixing_the_last_layer_alone_leaves_the_next_token(case):
    model, inputs, first, second = case
    plain = model(**inputs).logits
    with mix_attention(model, first, second, layers=[2]) as count:
        mixed = model(**inputs).logits
    assert count == 1
    assert torch.equal(mixed[:, -1], plain[:, -1])
    assert not torch.allclose(mixed[:, second[0]], plain[:, second[0]])


def test_it_equals_the_formula_applied_before_the_output_projection(case):
    model, inputs, first, second = case

    def formula(_, arguments):
        heads = arguments[0].clone()
        for i in range(first[1] - first[0]):
            heads[:, second[0] + i] = 0.3 * heads[:, first[0] + i] + 0.7 * heads[:, second[0] + i]
        return heads

    projections = [
        each for name, each in model.named_modules() if name.endswith("self_attn.o_proj")
    ]
    handles = [projection.register_forward_pre_hook(formula) for projection in projections]
    expected = model(**inputs).logits
    for handle in handles:
        handle.remove()
    with mix_attention(model, range(*first), slice(*second), alpha=0.3) as count:
        torch.testing.assert_close(model(**inputs).logits, expected, atol=1e-3, rtol=1e-3)
    assert count == len(projections) == 3


def test_generation_is_the_same_twice_over_and_with_no_cache(case):
    model, inputs, first, second = case
    with mix_attention(model, first, second):
        once, twice, uncached = (
            model.generate(**inputs, max_new_tokens=5, use_cache=cached)
            for cached in (True, True, False)
        )
    assert torch.equal(once, twice)
    assert torch.equal(once, uncached)


def test_hooks_are_gone_after_an_exception(case):
    model, _, first, second = case
    before = hooks(model)
    with pytest.raises(KeyError), mix_attention(model, first, second):  # noqa: PT012
        assert hooks(model) > before
        raise KeyError
    assert hooks(model) == before


def test_spans_past_the_prompt_are_an_error_not_a_run_without_mixing(case):
    model, inputs, first, second = case
    with (
        pytest.raises(InputError, match="don't hold both"),
        mix_attention(model, first, (second[0] + 500, second[1] + 500)),
    ):
        model(**inputs)


@pytest.mark.parametrize(
    ("family", "arguments", "message"),
    [
        ("llama", ((0, 3), (5, 9)), "don't pair up"),
        ("llama", ((5, 8), (0, 3)), "don't pair up"),
        ("llama", ((0, 3), (5, 8), 1.5), "from 0 to 1"),
        ("bart", ((0, 3), (5, 8)), "decoder-only"),
    ],
)
def test_bad_arguments_are_named(tiny, family, arguments, message):
    with (
        pytest.raises(InputError, match=message),
        mix_attention(catalogue.generator(tiny(family)).model, *arguments),
    ):
        pass
