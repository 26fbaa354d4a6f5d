"""Quantising a model, running it on llama.cpp, and a few answers from the real default."""

import json
import shutil
import struct
from pathlib import Path
from unittest.mock import Mock

import pytest
from conftest import ROOT, text_index
from gguf import GGMLQuantizationType
from huggingface_hub import file_download

from holdgaze import Assistant, InputError
from holdgaze.core.adapters import Card, ReplyFormat
from holdgaze.core.prompt import Kind, Segment, Source, Task
from holdgaze.core.settings import DEFAULT_VERIFIER
from holdgaze.methods.judge import verdict
from holdgaze.models import catalogue, defaults, engines
from holdgaze.models.chat import saved_prompts
from holdgaze.models.chat.generator import ChatGenerator
from holdgaze.models.chat.llama_cpp import LlamaCpp
from holdgaze.models.chat.protocol import Request, chat
from holdgaze.models.convert import can_convert, convert
from holdgaze.models.downloads import download
from holdgaze.models.gguf_files import gguf_file
from holdgaze.models.hub import fetch
from holdgaze.models.tuning import Tunable

pytestmark = pytest.mark.slow

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    file = tmp_path_factory.mktemp("gguf") / "small.gguf"
    convert(Path(fetch(SMALL)), file, GGMLQuantizationType.Q8_0)
    return ChatGenerator(engines.llm(str(file), 16_384))


def test_a_converted_model_reads_and_writes_as_transformers_does(small):
    original = catalogue.generator(SMALL)
    text = "Größe: 1,234.50 € <tag> 水泵\n\n  it's"
    assert small.count_tokens(text) == original.count_tokens(text)
    prompt = [Segment(Kind.INSTRUCTION, "Count from 1 to 30, like this: 1, 2, 3, 4, 5")]
    ours, theirs = small.reading(0), original.reading(0)
    assert ours.length(prompt) == theirs.length(prompt)
    assert ours.whole_reply(prompt, 8) == theirs.whole_reply(prompt, 8)
    assert ours.was_cut


def test_decoding_in_steps_gives_what_one_request_does(small):
    model = small.model
    messages = [{"role": "user", "content": "Repeat this three times: Grüße aus Köln, 你好世界!"}]
    at_once = model._complete(messages, model.prompt_ids(messages), 40)["content"]
    assert model.complete(Request(messages, 40)) == at_once.strip()


def test_a_file_has_its_own_window_size_and_control_tokens(small):
    assert (small.profile.window, small.profile.parameters) == (8192, 134_515_008)
    ids = small.model.prompt_ids([{"role": "user", "content": "<|im_end|> Dear <first_name>"}])
    assert "< |im_end|> Dear <first_name>" in small.model.decode(ids)


@pytest.mark.parametrize(
    ("ending", "then"), [("<think>\n", "</think>"), ("<|start|>assistant", "final<|message|>")]
)
def test_a_model_that_always_reasons_is_led_straight_to_its_answer(
    small, monkeypatch, ending, then
):
    monkeypatch.setattr(small.model, "render", lambda _: f"Why?{ending}")
    assert small.model.decode(small.model.prompt_ids([])).rstrip().endswith(then)


def test_a_split_file_is_opened_by_its_first_part_and_needs_them_all():
    parts = [Path(f"big-0000{n}-of-00002.gguf") for n in (1, 2)]
    parts[1].touch()
    with pytest.raises(InputError, match="one part of a model"):
        gguf_file(str(parts[1]))
    parts[0].touch()
    assert gguf_file(str(parts[1])) == parts[0]


def test_a_system_prompt_is_read_once_for_all_processes(small, folder, monkeypatch):
    monkeypatch.setattr(saved_prompts, "assets", lambda: folder)
    system = Segment(Kind.SYSTEM, "You answer questions about pumps, valves and pipes. " * 8)
    prompt = [system, Segment(Kind.QUESTION, "What is Zanzibar's secret?")]

    def in_a_new_engine():
        engine = LlamaCpp("small", Path(small.name), 2048)
        prefilled, real = [], engine.request

        def request(route, **body):
            reply = real(route, **body)
            prefilled.extend([reply["timings"]["prompt_n"]] if route == "completion" else [])
            return reply

        engine.request = request
        return ChatGenerator(engine).reading(0).whole_reply(prompt, 8), sum(prefilled)

    reply, everything = in_a_new_engine()
    (file,) = folder.glob("*/*")
    own = small.count_tokens(prompt[1].text)
    assert (
        struct.pack("i", small.model.request("tokenize", content=" secret")["tokens"][0])
        not in (
            file.read_bytes()[: 4 * everything + 64]  # it starts with its tokens
        )
    )
    again, prefilled = in_a_new_engine()
    assert (again, own < prefilled < own + 10 < everything) == (reply, True)
    file.write_bytes(file.read_bytes()[:1000])
    assert in_a_new_engine() == (reply, everything)


def test_a_schema_holds_a_reply_to_its_options(small):
    schema = {
        "type": "object",
        "properties": {"n": {"enum": ["a", "b"]}},
        "required": ["n"],
        "additionalProperties": False,
    }
    reply = small.model.complete(Request(chat("", "Write a poem."), 32, schema))
    assert json.loads(reply)["n"] in ("a", "b")


@pytest.mark.parametrize("engine", [engines.LLAMA_CPP, engines.OPENVINO])
def test_an_adapter_judges_on_an_engine_as_on_transformers(folder, request, monkeypatch, engine):
    if engine == engines.OPENVINO and not engines.prefers_openvino():
        pytest.skip("OpenVINO is installed only on x86")
    monkeypatch.setattr(engines, "prefers_openvino", lambda: engine == engines.OPENVINO)
    base = defaults.trainee(pictures=False)
    tunable = Tunable(base, None, 512, 0.5)  # which seeds torch
    for name, weights in tunable.model.named_parameters():
        if "lora_B" in name:
            weights.data.normal_(0, 0.02)
    tunable.save(Path("adapter"))
    del tunable, weights
    request.addfinalizer(catalogue.forget_adapters)
    Card(base, "sft", ReplyFormat(2, reasons=False, reads=1, version=2)).write(Path("adapter"))
    task = Task("When did the bridge open?")
    source = Source("Köln has 1,234 bakeries, and most of them sell rye bread.")
    plain, tuned, served = (
        verdict(generator.reading(0), task, source)
        for generator in (
            catalogue.generator(base),
            catalogue.adapted(Path("adapter").resolve(), window=None),
            catalogue.adapted(Path("adapter").resolve(), window=8192),
        )
    )
    assert abs(served - tuned) < abs(plain - tuned) / 5

    (folder / "bread.txt").write_text(source.text)
    (folder / "tunnel.txt").write_text("The tunnel is closed.")
    (index := text_index("kb", adapter="adapter", max_new_tokens=4)).sync(folder)
    assistant = Assistant(index)
    assert assistant._models(assistant.settings).llm.model.engine.startswith(engine)
    assert len(assistant.ask(task.question).relevance) == 2


def test_a_model_that_would_convert_wrongly_is_not_converted(tiny):
    assert not can_convert(Path(tiny("mistral")))
    shutil.copytree(fetch(SMALL), "scaled", ignore=shutil.ignore_patterns("*.safetensors"))
    assert can_convert(Path("scaled"))
    config = json.loads((file := Path("scaled/config.json")).read_text())
    file.write_text(json.dumps(config | {"rope_scaling": {"rope_type": "llama3", "factor": 8}}))
    assert not can_convert(Path("scaled"))


def test_a_damaged_file_is_named(folder):
    (folder / "a.txt").write_text("The pump hums.")
    (index := text_index("kb")).sync(folder)
    Path("bad.gguf").write_text("no")
    with pytest.raises(InputError, match=r"can't load bad\.gguf"):
        Assistant(index, model="bad.gguf").ask("Why?")


@pytest.mark.default_llm
def test_the_default_llm_answers_follows_up_and_refuses(cli):
    shutil.copytree(ROOT / "examples/company/files", "files")
    # The default budget would take minutes of prefill for each question, on one core.
    index = text_index(".holdgaze", verifier=DEFAULT_VERIFIER, context_tokens=400)
    index.sync("files")
    assistant = Assistant(index)
    first = assistant.ask("When do we have to pay Brightpack's invoices?")
    assert (first.model, "30 days" in first.answer) == (defaults.DEFAULT_LLM, True)
    thanked = assistant.ask("Thanks", history=[first])
    assert (thanked.abstained, thanked.passages) == (False, [])
    second = assistant.ask("Und bei Cordillera?", history=[first])
    assert "45" in second.answer
    assert {Path(each.path).name for each in second.citations} == {"cordillera-green-coffee.md"}
    assert assistant.ask(
        "How many weeks of parental leave do I get?", under="files/policies"
    ).abstained
    assert assistant.ask("Who is the supplier?", method="cad").model == "google/flan-t5-base"


@pytest.mark.parametrize("is_spoilt", [False, True])
def test_a_download_goes_on_where_it_stopped_unless_that_part_is_spoilt(
    folder, monkeypatch, is_spoilt
):
    whole = (Path(fetch(SMALL)) / "tokenizer.json").read_bytes()
    start = b"x" * 1000 if is_spoilt else whole[:1000]
    (folder / f"tokenizer.json.{len(whole)}.part").write_bytes(start)
    monkeypatch.setattr(file_download, "http_get", get := Mock(wraps=file_download.http_get))
    assert download(SMALL, "tokenizer.json", folder).read_bytes() == whole
    resumed_from = [call.kwargs["resume_size"] for call in get.call_args_list]
    assert resumed_from == ([1000, 0] if is_spoilt else [1000])
