"""What makes answers quick must leave them as they were. The times are in benchmarks/."""

import pytest
import torch
from conftest import noise
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
)

from holdgaze.core.prompt import Source, Task
from holdgaze.methods import find_method
from holdgaze.models import features, hub, precision
from holdgaze.models.decoder import Decoder
from holdgaze.models.features import forget_features
from holdgaze.models.sampling import OnTransformers
from holdgaze.models.tuning import Tunable

on_x86 = pytest.mark.skipif(
    not precision.has_8_bit_kernel(), reason="the 8-bit kernel is for x86 CPUs"
)


@on_x86
def test_8_bit_weights_round_a_step_slightly_and_a_prompt_not_at_all(tiny, monkeypatch):
    monkeypatch.setattr(hub, "_LARGE_BYTES", 0)
    folder, prompt = tiny("llama"), torch.arange(20, 40)[None]

    @torch.no_grad()
    def logits():
        model = AutoModelForCausalLM.from_pretrained(folder)
        precision.decode_in_8_bits(model, folder)
        return model(prompt).logits, model(prompt[:, :1]).logits

    whole, step = logits()
    monkeypatch.setenv("HOLDGAZE_PRECISION", "float32")
    exact_whole, exact_step = logits()
    assert precision.dtype() == torch.float32
    assert torch.equal(whole, exact_whole)
    assert 0 < (step - exact_step).norm() < 0.05 * exact_step.norm()


@on_x86
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_lone_reply_is_decoded_as_transformers_would(tiny, monkeypatch, dtype):
    monkeypatch.setattr(hub, "_LARGE_BYTES", 0)
    sizes = {"intermediate_size": 64, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = AutoConfig.from_pretrained(folder := tiny("llama"), **sizes, initializer_range=0.15)
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    precision.decode_in_8_bits(model, folder)
    reading = Decoder("tiny", model, AutoTokenizer.from_pretrained(folder)).reading(512)
    (first,) = reading.branches(find_method("closed").prompts(Task("Why?", (), [])))
    passes = []
    model.register_forward_hook(lambda *_: passes.append(1))

    for reply in (range(20, 90), [20, 7, 8]):  # past the room first made, then from an older token
        branch = first
        for token in reply:
            theirs, _ = reading.try_steps([branch] * 2, [token] * 2)
            passes.clear()
            (branch,) = reading.step([branch], [token])
            assert not passes
            for part in ("logits", "hidden", "queries", "keys", "values"):
                own, other = (torch.stack([*getattr(each, part)]) for each in (branch, theirs))
                assert (own.shape, own.dtype) == (other.shape, other.dtype)
                assert (own - other).norm() < 0.05 * other.norm()


def test_a_long_prompt_holds_little_more_than_its_keys_and_values(tiny):
    model = AutoModelForCausalLM.from_pretrained(folder := tiny("llama"))
    reading = Decoder(folder, model, AutoTokenizer.from_pretrained(folder)).reading(64)
    prompt = find_method("swap").prompts(Task("Why?", [], [Source("The salt is low. " * 40)]))[0]
    line = reading.branches([prompt])[0].lineage()
    parts = [part for each in line for part in (*each.queries, *each.keys, *each.values)]
    held = sum(part.untyped_storage().nbytes() for part in parts)
    config = model.config
    a_token = 2 * config.num_hidden_layers * config.num_key_value_heads * config.head_dim * 4
    assert 1 <= held / (a_token * reading.length(prompt)) < 1.1


def test_samples_for_a_photo_encode_it_once(tiny):
    tunable, tiles = Tunable(tiny("idefics3"), None, 64), []
    prompt = find_method("closed").prompts(Task("What is it?", [noise(0)]))[0]
    tower = tunable.model.get_base_model().model.vision_model
    forget_features()
    with tower.register_forward_hook(lambda *call: tiles.append(len(call[-1].last_hidden_state))):
        for seed in range(2):
            assert len(OnTransformers(tunable).samples(prompt, 4, 2, seed)) == 4
    assert tiles == [tunable.inputs(prompt).pixel_values.shape[1]]
    assert [list(each) for each in features._kept.values()] == [["pooler_output"]]


def test_weights_that_are_kept_in_half_precision_give_the_same_logits(tiny, folder):
    model = AutoModelForCausalLM.from_pretrained(tiny("llama"), dtype="bfloat16")
    model.config.tie_word_embeddings, model.lm_head.weight = True, model.model.embed_tokens.weight
    model.save_pretrained(folder)
    half, whole = (
        AutoModelForCausalLM.from_pretrained(folder, dtype=d) for d in ("auto", "float32")
    )
    precision.compute_in_float32(half)
    assert (half.dtype, half.lm_head.weight.dtype) == (torch.float32, torch.bfloat16)
    assert half.lm_head.weight is half.get_input_embeddings().weight
    prompt = torch.arange(20, 40)[None]
    assert torch.equal(half(prompt).logits, whole(prompt).logits)
