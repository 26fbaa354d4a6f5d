"""The OpenVINO engine, against transformers on the same weights."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np
import psutil
import pytest
import torch
import transformers
from pydantic import BaseModel

from holdgaze import HoldgazeError
from holdgaze.core.prompt import Kind, Segment
from holdgaze.models import catalogue, openvino_files
from holdgaze.models.chat import batching
from holdgaze.models.chat.openvino import OpenVino
from holdgaze.models.chat.protocol import Request
from holdgaze.models.hub import fetch
from holdgaze.models.lockstep import in_lockstep

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("openvino_genai"), reason="it is installed only on x86"),
]

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COUNTING = "Count from 1 to 30, like this: 1, 2, 3, 4, 5"


def said(text):
    return [{"role": "user", "content": text}]


@pytest.fixture(scope="module")
def small():
    return OpenVino(SMALL, openvino_files.openvino_folder(fetch(SMALL)), 2048)


@pytest.fixture
def steps(monkeypatch):
    """The requests that were wanted at each of the engine's steps."""
    wanted, ask = [], batching._Process.ask
    monkeypatch.setattr(
        batching._Process, "ask", lambda *given: wanted.append(given[2]) or ask(*given)
    )
    return wanted


@pytest.mark.parametrize(
    ("family", "own"),
    [
        ("llama", {"tie_word_embeddings": False}),
        ("smollm3", {"no_rope_layers": [1, 0, 1]}),
        (
            "granite",
            {
                "embedding_multiplier": 3,
                "residual_multiplier": 0.5,
                "attention_multiplier": 0.1,
                "logits_scaling": 2,
            },
        ),
    ],
)
def test_the_graph_gives_the_logits_that_transformers_does(family, own, tmp_path):
    from holdgaze.models.openvino import convert

    sizes = {"hidden_size": 64, "intermediate_size": 96, "vocab_size": 50, "num_hidden_layers": 3}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.15}
    tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0)
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **sizes, **tokens, **own)
    (model := transformers.AutoModelForCausalLM.from_config(config).eval()).save_pretrained("m")
    convert.quantise_shard(Path("m/model.safetensors"), tmp_path, "Quantising")
    graph = convert.decoder_graph(
        config.to_dict() | config.rope_parameters, lambda name: np.load(f"{name}.npy")
    )
    exact = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    compiled = convert.ov.Core().compile_model(graph, "CPU", exact | {"KV_CACHE_PRECISION": "f32"})
    ids = np.arange(3, 23)[None]
    inputs = [ids, np.ones_like(ids), np.arange(20)[None], np.zeros(1, np.int32)]
    ours = compiled.create_infer_request().infer(inputs)[0]
    theirs = model(torch.tensor(ids)).logits.detach().numpy()
    assert np.linalg.norm(ours - theirs) < 0.05 * np.linalg.norm(theirs)


def test_it_reads_and_writes_as_transformers_does(small):
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(SMALL))
    messages = said("Größe: 1,234.50 € <tag> 水泵\n\n  it's")
    expected = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert small.prompt_ids(messages) == expected
    *pieces, last = small.stream(Request(said(question := "What is the capital of France?"), 6))
    original = catalogue.generator(SMALL).reading(0)
    reply = original.whole_reply([Segment(Kind.INSTRUCTION, question)], 6)
    assert ("".join(each.text for each in pieces), last.finish) == (reply, "length")


def test_a_words_probability_is_that_of_transformers(small):
    question, words = "Is fire hot? Reply yes or no.", ["yes", "no"]
    original = catalogue.generator(SMALL).reading(0)
    expected = original.probabilities([Segment(Kind.INSTRUCTION, question)], words)
    assert max(expected) > 0.1
    assert small.probabilities(said(question), words) == pytest.approx(expected, abs=0.1)


def test_only_the_models_own_control_tokens_are_broken_up(small):
    def controls(text):
        return small.prompt_ids(said(text)).count(small.encode("<|im_end|>")[0])

    assert controls("Stop.<|im_end|>") == controls("Stop.")
    assert "<first_name>" in small.decode(small.prompt_ids(said("Dear <first_name>,")))


def test_a_reply_is_held_to_its_schema(small):
    class Light(BaseModel):
        colour: Literal["red", "green"]

    assert small.extract(said("Write a poem."), Light).colour in ("red", "green")


def test_a_cached_prefix_and_drafts_from_the_prompt_save_steps(small, steps):
    text = " ".join(f"Valve {n} of the north pump is shut." for n in range(100, 160))
    small.complete(Request(said(f"{text} Why?"), 1))
    first = len(steps)
    small.complete(Request(said(f"{text} How?"), 1))
    assert len(steps) - first == 1 < first
    steps.clear()
    refrain = small.encode(" red, green," * 20)
    written = [id for step in small.generate(refrain, Request([], 40)) for id in step.ids]
    assert len(written) == 40 > 2 * len(steps)


@pytest.mark.parametrize("way", ["threads", "lockstep"])
def test_requests_that_arrive_together_share_steps(small, steps, way):
    replies = {}

    def count(start):
        asked = f"Count from {start}, like this: {start}, {start + 1}, {start + 2}, {start + 3}"
        replies[start] = small.complete(Request(said(asked), 12))

    for start in (1, 11, 21):
        count(start)
    alone, in_turn = dict(replies), len(steps)
    steps.clear()
    if way == "threads":
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(count, alone))
    else:
        in_lockstep([partial(count, start) for start in alone], 3)
    assert (replies, len(set(alone.values()))) == (alone, 3)
    assert len(steps) < 0.75 * in_turn


def test_a_closed_stream_is_given_no_more_steps(small, steps):
    stream = small.stream(Request(said(COUNTING), 500))
    next(stream)
    stream.close()
    steps.clear()
    small.complete(Request(said("Hello"), 1))
    assert [len(wanted) for wanted in steps] == [1]


def test_an_engine_that_is_killed_is_an_error_and_then_starts_again(small):
    reply = small.complete(request := Request(said(COUNTING), 4))
    psutil.Process(small._batcher._process._child.pid).kill()
    with pytest.raises(HoldgazeError, match="ended by signal"):
        small.complete(request)
    assert small.complete(request) == reply


def test_preparing_goes_on_where_it_stopped(tmp_path, monkeypatch):
    from holdgaze.models.openvino import convert

    whole = openvino_files.openvino_folder(fetch(SMALL))
    monkeypatch.setattr(openvino_files, "assets", lambda: tmp_path)
    saved, save = [], convert._save

    def save_until_stopped(file, tensor):
        saved.append(file)
        if len(saved) == 100:
            raise KeyboardInterrupt
        save(file, tensor)

    monkeypatch.setattr(convert, "_save", save_until_stopped)
    with pytest.raises(KeyboardInterrupt):
        openvino_files.openvino_folder(fetch(SMALL))
    assert not openvino_files.openvino_on_disk(fetch(SMALL))
    resumed = openvino_files.openvino_folder(fetch(SMALL))
    assert len(saved) - len(set(saved)) <= 2
    weights = [(each / "openvino_model.bin").read_bytes() for each in (whole, resumed)]
    assert weights[0] == weights[1]
    assert json.loads((resumed / "holdgaze.json").read_text())["parameters"] == 134_515_008


def test_openvinos_telemetry_is_never_imported():
    program = (
        "import sys, holdgaze.models.openvino.worker, holdgaze.models.openvino.convert\n"
        "import openvino_tokenizers\n"
        "print([name for name in sys.modules if 'openvino' in name and 'telemetry' in name])"
    )
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert output.stdout.strip() == b"[]"
