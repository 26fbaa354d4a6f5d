"""Other machines, as far as they can be staged here, and what `doctor` says of this one."""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from conftest import real_generators, text_index
from serving import serving

from holdgaze import Assistant, HoldgazeError, Index, InputError, Settings
from holdgaze.models import defaults, engines, hardware, needs, precision
from holdgaze.models.bundle import Models
from holdgaze.models.chat.llama_cpp import engine_params
from holdgaze.models.decoder import DecoderReading
from holdgaze.models.hub import fetch
from holdgaze.models.profile import Profile
from holdgaze.readers import members
from holdgaze.store import lance
from holdgaze.tools.document import ReadDocuments
from holdgaze.tools.evidence import Scope

GIB = 2**30


@pytest.fixture
def machine(monkeypatch):
    """Stage a GPU. Nothing can be put on it."""

    def stage(device):
        monkeypatch.setattr(hardware, "best_device", lambda: device)
        monkeypatch.setattr(hardware, "may_have_cuda", lambda: device == "cuda")
        monkeypatch.setattr(hardware, "is_apple_silicon", lambda: device == "mps")
        defaults._free_gib.cache_clear()

    yield stage
    defaults._free_gib.cache_clear()


def test_the_generator_is_chosen_once_though_it_then_fills_the_card(machine, monkeypatch):
    machine("cuda")
    free = iter([15 * GIB, 6 * GIB, 6 * GIB])
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (next(free), 16 * GIB))
    chosen = {real_generators(pictures=each) for each in (False, True, False)}
    assert chosen == {(defaults.GPU_GENERATOR,)}


@pytest.mark.parametrize(("gib", "questions"), [(15, 1), (23, 4)])
def test_questions_share_passes_only_on_a_card_with_room(machine, monkeypatch, gib, questions):
    machine("cuda")
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (gib * GIB, 24 * GIB))
    assert Models(Settings(model="google/flan-t5-base")).questions_in_lockstep == questions


@pytest.mark.parametrize(("gib", "is_large"), [(21.3, True), (10.7, False)])  # of 32 and of 16
def test_a_mac_gets_the_generator_that_fits(machine, monkeypatch, gib, is_large):
    machine("mps")
    monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda: int(gib * GIB))
    assert (real_generators(pictures=True) == (defaults.GPU_GENERATOR,)) == is_large


def test_the_device_setting_overrules_a_gpu_and_a_missing_one_is_named(machine):
    machine("cuda")
    Index(settings=Settings(device="CPU"))
    assert (hardware.device(), real_generators(pictures=False)[0]) == ("cpu", defaults.DEFAULT_LLM)
    assert engine_params(Path("a.gguf"), "key", 64).n_gpu_layers == 0
    Index(settings=Settings(device="mps"))
    with pytest.raises(InputError, match="set to mps, and torch finds none"):
        hardware.device()
    with pytest.raises(InputError, match="Bad setting device"):
        Settings(device="gpu")


@pytest.mark.slow
def test_the_detector_loads_on_apples_gpu(machine, monkeypatch):
    from holdgaze.models.detector import Detector

    machine("mps")
    moved = []
    monkeypatch.setattr(torch.nn.Module, "to", lambda model, to: moved.append(to) or model)
    assert "car" in Detector(fetch(Settings().detector)).labels
    assert moved == ["mps"]


@pytest.mark.parametrize("is_a_mac", [True, False])
def test_only_on_apples_gpu_do_questions_take_turns(quick, tiny, monkeypatch, is_a_mac):
    quick.add("a", "The pump hums.")
    assistant = Assistant(text_index("kb", model=tiny("llama"), max_new_tokens=3))
    monkeypatch.setattr(hardware, "is_apple_silicon", lambda: is_a_mac)
    monkeypatch.setattr(hardware, "best_device", lambda: "cpu")
    both, real = threading.Barrier(2), DecoderReading.branches

    def meeting(*arguments):
        with suppress(threading.BrokenBarrierError):
            both.wait(1 if is_a_mac else 30)
        return real(*arguments)

    monkeypatch.setattr(DecoderReading, "branches", meeting)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(assistant.ask, ["What hums?"] * 2))
    assert both.broken == is_a_mac


def test_windows_decodes_in_float32(monkeypatch):
    monkeypatch.setattr(precision, "_cpu_has", lambda _: True)
    for platform, is_rounded in (("linux", True), ("win32", False)):
        monkeypatch.setattr(precision, "sys", SimpleNamespace(platform=platform))
        assert precision.has_8_bit_kernel() == is_rounded


def test_scripts_keep_their_type_whatever_windows_registry_says(quick, monkeypatch):
    import mimetypes

    mimetypes.init()
    monkeypatch.setitem(mimetypes._db.types_map[True], ".js", "text/plain")
    with serving(quick.settings) as client:
        assert client.get("/page/app.js").headers["content-type"].startswith("text/javascript")


def doctor(cli, *flags):
    status, out, _ = cli("doctor", "--json", *flags)
    report = json.loads(out)
    assert status == bool(report["problems"])
    return report


def test_doctor_lists_the_indexs_own_models_and_makes_nothing(cli, quick, tiny, tmp_path):
    status, out, _ = cli("doctor")
    assert (status, "No problem" in out, "Index: none yet" in out) == (0, True, True)
    assert not any(tmp_path.iterdir())
    quick.add("a", "The pump hums.")
    models = {each["role"]: each for each in doctor(cli, "--index", "kb")["models"]}
    assert (models["text embedder"]["name"], "picture embedder" in models) == (
        tiny("embedder"),
        False,
    )


@pytest.mark.default_llm
def test_doctor_names_each_thing_that_is_wrong(cli, quick, monkeypatch):
    quick.add("a", "The pump hums.")
    for each in Path("kb").glob("*.lance/data/*"):
        each.unlink()
    monkeypatch.setattr(needs, "on_disk", lambda _: None)
    monkeypatch.setattr(needs.engines, "llm_on_disk", lambda _: None)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=10**9))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2e9, available=1e9))
    monkeypatch.setenv("HOLDGAZE_MEMORY_GB", "1")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    problems = doctor(cli, "--index", "kb")["problems"]
    causes = ["damaged", "no room", "OFFLINE", "too little memory", "Raise memory_gb"]
    assert [cause in each for cause, each in zip(causes, problems, strict=True)] == [True] * 5


@pytest.mark.parametrize(
    ("build", "has_driver", "is_asked"),
    [("", True, True), ("", False, False), ("+cpu", True, False), ("+rocm7.1", False, True)],
)
def test_torch_is_imported_only_where_it_could_find_a_card(
    monkeypatch, build, has_driver, is_asked
):
    monkeypatch.setattr(hardware, "version", lambda _: f"2.10.0{build}")
    monkeypatch.setattr(hardware, "has_nvidia_driver", lambda: has_driver)
    assert hardware.may_have_cuda.__wrapped__() == is_asked


@pytest.mark.parametrize("lack", ["AVX2", "libgomp"])
def test_a_machine_that_llama_cpp_cant_run_on_is_told_so_before_any_download(
    cli, monkeypatch, lack
):
    if lack == "AVX2":
        monkeypatch.setattr(hardware, "lacks_avx2", lambda: True)
    else:
        monkeypatch.setitem(sys.modules, "xllamacpp", None)
    monkeypatch.setenv("HOLDGAZE_MODEL", name := "owner/repository/model.gguf")
    monkeypatch.delattr(engines, "gguf_file")
    with pytest.raises(HoldgazeError, match=lack):
        engines.prepare(name)
    assert lack in cli("doctor")[1]


@pytest.mark.default_llm
def test_a_cpu_with_no_avx2_gets_a_message_in_place_of_a_crash(monkeypatch):
    monkeypatch.setattr(hardware, "lacks_avx2", lambda: True)
    monkeypatch.setattr(lance, "lancedb_fault", lance.lancedb_fault.__wrapped__)
    with pytest.raises(HoldgazeError, match=r"AVX2.*lancedb-compat"):
        lance.lancedb()
    with pytest.raises(HoldgazeError, match="AVX2"):
        engines.prepare(defaults.DEFAULT_LLM)


def test_windows_gets_no_devices_name_from_an_archive(monkeypatch):
    monkeypatch.setattr(members, "sys", SimpleNamespace(platform="win32"))
    names = ["CON", "aux.txt", "com1.tar.gz", "console.txt"]
    assert [*map(members._fit, names)] == ["CON_", "aux_.txt", "com1_.tar.gz", "console.txt"]


def test_a_summarys_prompt_on_transformers_stays_small_however_long_the_window(quick):
    quick.add("long.txt", "\n\n".join(f"Valve {n} is shut. " * 20 for n in range(200)))
    llm = SimpleNamespace(
        profile=Profile(window=262_144),
        engine="transformers",
        count_tokens=lambda text: len(text.split()),
    )
    parts = ReadDocuments("Sum it up.", llm).run(Scope(quick._store, Models(quick.settings))).parts
    assert 2000 < max(sum(len(hit.text.split()) for hit in part) for part in parts) < 4000


def test_doctor_knows_a_file_from_an_index(cli):
    Path("notes.md").touch()
    assert "is a file" in doctor(cli, "--index", "notes.md")["problems"][0]


def test_a_card_that_torch_cant_use_is_noted_and_is_no_problem(cli, machine, monkeypatch):
    machine("cpu")
    monkeypatch.setattr(hardware, "has_nvidia_driver", lambda: True)
    status, out, _ = cli("doctor")
    assert (status, "Note: There is an NVIDIA driver" in out) == (0, True)


def test_pull_goes_on_past_a_bad_name_and_prepares_the_rest(cli, tiny, monkeypatch):
    monkeypatch.setattr(defaults, "generators", lambda pictures: (tiny("idefics3"),))
    for name in ("RERANKER", "PICTURE_EMBEDDER", "DETECTOR", "TRANSCRIBER"):
        monkeypatch.setenv(f"HOLDGAZE_{name}", "none")
    monkeypatch.setenv("HOLDGAZE_EMBEDDER", tiny("embedder"))
    monkeypatch.setenv("HOLDGAZE_VERIFIER", "no such/model/at all")
    status, out, err = cli("models", "pull")
    assert (status, "no such/model/at all" in err) == (1, True)
    assert out.splitlines() == [
        f"Ready: {tiny('embedder')} (text embedder)",
        f"Ready: {tiny('idefics3')} (generator)",
    ]
