"""Quantising a model, running it on llama.cpp, and a few answers from the real default."""

import json
import shutil
import struct
from pathlib import Path

import pytest
from conftest import ROOT, text_index
from gguf import GGMLQuantizationType

from holdgaze import Assistant, InputError
from holdgaze.answer.judge import verdict
from holdgaze.core.adapters import Card, ReplyFormat
from holdgaze.core.prompt import Kind, Segment, Source, Task
from holdgaze.core.settings import DEFAULT_VERIFIER
from holdgaze.models import catalogue, defaults, saved_prompts
from holdgaze.models.convert import can_convert, convert
from holdgaze.models.gguf_files import download
from holdgaze.models.hub import fetch
from holdgaze.models.llama_cpp import LlamaCpp
from holdgaze.models.tuning import Tunable

pytestmark = pytest.mark.slow

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    file = tmp_path_factory.mktemp("gguf") / "small.gguf"
    convert(Path(fetch(SMALL)), file, GGMLQuantizationType.Q8_0)
    return catalogue.quantised(str(file))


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
    reading = small.reading(0)
    prompt = [Segment(Kind.INSTRUCTION, "Repeat this three times: Grüße aus Köln, 你好世界!")]
    at_once = small.complete(prompt, reading._tokens(prompt), 40)["content"]
    assert reading.whole_reply(prompt, 40) == at_once.strip()


def test_a_system_prompt_is_read_once_for_all_processes(small, folder, monkeypatch):
    monkeypatch.setattr(saved_prompts, "assets", lambda: folder)
    system = Segment(Kind.SYSTEM, "You answer questions about pumps, valves and pipes. " * 8)
    prompt = [system, Segment(Kind.QUESTION, "What is Zanzibar's secret?")]

    def in_a_new_engine():
        engine = LlamaCpp("small", Path(small.name))
        prefilled, real = [], engine.request

        def request(route, **body):
            reply = real(route, **body)
            prefilled.extend([reply["timings"]["prompt_n"]] if route == "completion" else [])
            return reply

        engine.request = request
        return engine.reading(0).whole_reply(prompt, 8), sum(prefilled)

    reply, everything = in_a_new_engine()
    (file,) = folder.glob("*/*")
    own = small.count_tokens(prompt[1].text)
    assert (
        struct.pack("i", small.request("tokenize", content=" secret")["tokens"][0])
        not in (
            file.read_bytes()[: 4 * everything + 64]  # it starts with its tokens
        )
    )
    again, prefilled = in_a_new_engine()
    assert (again, own < prefilled < own + 10 < everything) == (reply, True)
    file.write_bytes(file.read_bytes()[:1000])
    assert in_a_new_engine() == (reply, everything)


def test_a_schema_holds_a_reply_to_its_options(small):
    prompt = [Segment(Kind.INSTRUCTION, "Write a poem.")]
    reply = small.reading(0).json_reply(prompt, {"n": {"enum": ["a", "b"]}}, 32)
    assert json.loads(reply)["n"] in ("a", "b")


def test_an_adapter_judges_on_llama_cpp_as_on_transformers(folder, request):
    base = defaults.trainee(pictures=False)
    tunable = Tunable(base, None, 512)  # which seeds torch
    for name, weights in tunable.model.named_parameters():
        if "lora_B" in name:
            weights.data.normal_(0, 0.02)
    tunable.save(Path("adapter"))
    del tunable, weights
    request.addfinalizer(catalogue.forget_adapters)
    Card(base, "sft", ReplyFormat(2, reasons=False, reads=1)).write(Path("adapter"))
    task = Task("When did the bridge open?")
    source = Source("Köln has 1,234 bakeries, and most of them sell rye bread.")
    plain, tuned, served = (
        verdict(generator.reading(0), task, source)
        for generator in (
            catalogue.generator(base),
            catalogue.adapted(Path("adapter").resolve(), on_llama_cpp=False),
            catalogue.adapted(Path("adapter").resolve(), on_llama_cpp=True),
        )
    )
    assert abs(served - tuned) < abs(plain - tuned) / 5

    (folder / "bread.txt").write_text(source.text)
    (folder / "tunnel.txt").write_text("The tunnel is closed.")
    (index := text_index("kb", adapter="adapter", max_new_tokens=4)).sync(folder)
    assistant = Assistant(index)
    assert isinstance(assistant._models(assistant.settings).llm, LlamaCpp)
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
    index = text_index(".holdgaze", verifier=DEFAULT_VERIFIER)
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


def test_a_download_goes_on_where_it_stopped(folder, monkeypatch):
    whole = (Path(fetch(SMALL)) / "tokenizer.json").read_bytes()
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    (folder / f"tokenizer.json.{len(whole)}.part").write_bytes(b"x" * 1000)
    assert download(SMALL, "tokenizer.json", folder).read_bytes() == b"x" * 1000 + whole[1000:]
