"""Each benchmark, run at a tiny size on made-up data and small models, so that none rots."""

import ast
import importlib
import json
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from conftest import ROOT
from fake_model import FakeModel
from filming import blank, film
from serving import pdf, serving

from holdgaze import Index
from holdgaze.cli import main
from holdgaze.models.bundle import Models
from holdgaze.models.chat.generator import ChatGenerator

pytestmark = pytest.mark.slow

BENCHMARKS = ROOT / "benchmarks"
FACTS = [f"The light number {n} of the Acme washer is on for {n + 2} days." for n in range(10)]
TABLE = "| Item | Cost |\n| --- | --- |\n| Tea | $4 |\n| Salt | $12 |\n"
# Its command line, the constants that make it tiny, and what its last figure is printed with.
RUNS = {
    "answers": ("DATA/workplace RUN 1 --skip 0 --plain --agent --closed --f1", {}, "agent less"),
    "chunking": ("DATA/xquad-en 1", {}, "contextual |"),
    "citations": ("DATA/xquad-en DATA/xquad-en 1", {"SKIPPED": 0}, "any change"),
    "documents": ("DATA/workplace", {}, "1 of 1"),
    "engine": (f"{ROOT} DATA/workplace RUN --skip 0 --warm-only", {}, "a gain of"),
    "filters": ("", {"DOCUMENTS": 100, "QUERIES": 4, "SCOPES": [10]}, "4 of 4"),
    "gold_pages": ("DATA/workplace RUN", {}, "of 1 questions"),
    "kills": ("1 0", {}, "nothing lost"),
    "library": ("10", {}, "overview"),
    "long_sheet": ("", {"ROWS": 20, "SEARCHES": 1}, "the sum is exact: True"),
    "methods": ("answer DATA RUN; report DATA RUN", {"QUESTIONS": 1}, "Picture share"),
    "photo_checks": ("RUN --count 1 --ways read", {}, "wrong"),
    "reader_scale": ("md", {"USUAL": 2}, " GB"),
    "retrieval": ("DATA/xquad-en DATA/run", {}, "its gain"),
    "review": ("check DATA RUN --count 1; extract DATA RUN --apart", {}, "asking apart"),
    "rounding": ("DATA", {"COUNT": 1}, "8 bits minus"),
    "serve_load": ("1", {"USERS": 2, "PHASES": 1, "PAUSE": 0.1}, "ANOTHER'S\": 0"),
    "serve_memory": ("0.05", {"FOLDERS": ["manuals"]}, "MB a minute"),
    "sync_scale": ("", {"SIZES": [2]}, "unchanged"),
    "table_formats": ("DATA/workplace/files", {}, "no rules, as filed"),
    "tables": ("DATA/tables RUN 1 --skip 0 --text 1", {}, "ours less text"),
    "trained_reader": ("DATA/xquad-en DATA/adapter 1", {}, "in percent of the LLM's"),
    "upkeep": ("adds", {"ADDS": 5}, "adds"),
    "verifier": ("DATA", {}, "Signals("),
    "video": ("DATA cars", {}, "labels"),
    "speed/decoding": ("DATA", {"RUNS": 1, "TOKENS": 2}, "against `generate`"),
    "speed/photos": ("DATA", {"QUESTIONS": 1}, "second question"),
    "speed/search": ("DATA", {"SIZES": (50, 100), "BATCH": 5, "QUERIES": 2}, "peak memory"),
}
# These need a GPU, 12 GB, a package that is not ours, or minutes of cold starts at any size.
ONLY_IMPORTED = ["paper_table", "perplexity", "speed/indexing", "speed/cold"]
HELPERS = ["shared", "engine_subject", "speed/__main__", "speed/stock", "speed/timing"]


def write_rows(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    for name in ("xquad-en", "entities", "aokvqa"):
        photo = {} if name == "xquad-en" else {"image": str(ROOT / "examples/panel.jpg")}
        corpus = ({"id": n, "title": f"Light {n}", "text": FACTS[n]} for n in range(10))
        write_rows(data / name / "corpus.jsonl", corpus)
        questions = (
            {"id": n, "question": f"How long is light {n} on?", "answers": [f"{n + 2} days"]}
            | {"gold": [n], "distractors": [9 - n], **photo}
            for n in range(10)
        )
        write_rows(data / name / "questions.jsonl", questions)
    asked = {"id": "a", "question": "How long is light 0 on?", "answers": ["2 days"]}
    place = {"gold": ["a.pdf"], "under": "a.pdf", "page": 1, "pages": [1]}
    write_rows(data / "workplace/questions.jsonl", [asked | place])
    cell = {"under": "", "file": "a.pdf", "column": "A", "question": "How long?", "must": [["2"]]}
    write_rows(data / "workplace/extract.jsonl", [cell])
    (data / "workplace/files").mkdir()
    (data / "workplace/files/a.pdf").write_bytes(pdf(["Lights", FACTS[0]]))
    (data / "workplace/files/b.md").write_text(TABLE)
    shutil.copytree(data / "workplace/files", data / "tables/files")
    write_rows(data / "tables/questions.jsonl", [asked | {"under": "b.md"}])
    claims = [
        {"claim": FACTS[n - n % 2], "document": FACTS[n], "evidence": [FACTS[n]], "question": ""}
        | {"supported": n % 2 == 0}
        for n in range(10)
    ]
    write_rows(data / "ragtruth/claims.jsonl", claims[:8])
    write_rows(data / "wice/claims.jsonl", claims[8:])
    clip = {"video": "a.mp4", "question": "How many cars?", "events": []}
    write_rows(data / "videos/questions.jsonl", [clip])
    return data


@contextmanager
def served(*flags):
    """In this process, where the models are loaded already."""
    given = [*zip(flags[::2], flags[1::2], strict=True)]
    index = Index(dict(given)["--index"])
    index.sync(path for flag, path in given if flag == "--from")
    with serving(index.settings) as client:
        yield str(client.base_url), dict(client.headers), psutil.Process()


@pytest.fixture
def load(monkeypatch):
    for folder in (BENCHMARKS, BENCHMARKS / "speed"):
        monkeypatch.syspath_prepend(folder)
    before = {*sys.modules}
    yield lambda name: importlib.import_module(name.rpartition("/")[2])
    for name in {*sys.modules} - before:
        if str(getattr(sys.modules[name], "__file__", "")).startswith(str(BENCHMARKS)):
            del sys.modules[name]


def prepare(name, data, tiny, monkeypatch):
    """Choose its models, and make what it expects of an earlier run."""
    settings = {"max_new_tokens": 4, "picture_size": 64, "detector": "none", "transcriber": "none"}
    if name not in ("verifier", "citations", "review"):
        settings["verifier"] = "none"
    if name in ("methods", "serve_memory", "speed/photos"):
        settings["model"] = tiny("idefics3")
    elif name in ("engine", "chunking", "tables"):
        settings["model"] = tiny("llama")
    elif name != "trained_reader":
        llm = ChatGenerator(FakeModel(FACTS[0]))
        monkeypatch.setattr(Models, "generators", lambda *_, **__: iter([llm]))
    for setting, value in settings.items():
        monkeypatch.setenv(f"HOLDGAZE_{setting.upper()}", str(value))
    lights = str(data / "xquad-en")
    if name == "retrieval":
        assert main(["eval", lights, "--retrieval-only", "--out", str(data / "run")]) == 0
    if name == "trained_reader":
        options = ["--model", tiny("llama"), "-k", "2", "--steps", "1"]
        assert main(["train", lights, *options, "--out", str(data / "adapter")]) == 0
    if name == "video":
        film(data / "videos/a.mp4", blank(1))


@pytest.mark.parametrize("name", RUNS)
def test_a_benchmark_runs(name, data, load, tiny, monkeypatch, capfd):
    commands, constants, printed = RUNS[name]
    prepare(name, data, tiny, monkeypatch)
    monkeypatch.setattr(load("shared"), "served", served)
    monkeypatch.setattr(load("timing"), "VISION_MODEL", tiny("idefics3"))
    module = load(name)
    if name == "speed/search":
        constants = constants | {"apart": lambda work, *given: work(*given)}
    if name == "kills":
        constants = {"OPERATIONS": {"upload": module.OPERATIONS["upload"]}}
    for constant, value in constants.items():
        monkeypatch.setattr(module, constant, value)
    *_, script = ast.parse(Path(module.__file__).read_text()).body  # under `if __name__ == …`
    for command in commands.split(";"):
        monkeypatch.setattr(sys, "argv", [name, *command.replace("DATA", str(data)).split()])
        exec(compile(ast.Module(script.body, []), module.__file__, "exec"), vars(module))
    assert printed in capfd.readouterr().out


def test_every_benchmark_is_run_or_at_least_imported(load):
    files = {each.relative_to(BENCHMARKS).with_suffix("") for each in BENCHMARKS.rglob("*.py")}
    assert files == {*map(Path, [*RUNS, *ONLY_IMPORTED, *HELPERS])}
    for name in ONLY_IMPORTED:
        load(name)
