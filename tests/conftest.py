import gc
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings as hypothesis_settings
from PIL import Image, ImageDraw, ImageFont

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
if "PYTEST_XDIST_WORKER" in os.environ:  # the processes share the cores
    os.environ.setdefault("OMP_NUM_THREADS", str(max(os.cpu_count() // 2, 1)))

import holdgaze
from holdgaze import readers
from holdgaze.answer.records import Plan
from holdgaze.cli import main
from holdgaze.indexing.chunking import Chunker
from holdgaze.methods.generation import Generation
from holdgaze.models import defaults, hardware
from holdgaze.models.bundle import Models
from holdgaze.models.pool import POOL

gc.set_threshold(50_000)  # with torch imported, full collections are slow
pytest.register_assert_rewrite("browsing")
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
real_generators = defaults.generators


@pytest.fixture(autouse=True)
def _clean_surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("HOLDGAZE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(hardware, "_chosen", None)
    monkeypatch.setattr(POOL, "limit_gb", 8)  # or the tests would keep loading each other's models


@pytest.fixture(autouse=True, scope="session")
def _own_state(tmp_path_factory):
    """Tokens, allowed files and servers' addresses stay out of the user's real folder."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
            patch.setenv(name, str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True, scope="session")
def _small_defaults():
    """For fixtures of any scope, and the servers that they start."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(defaults, "generators", _without_the_llm)
        yield


@pytest.fixture(autouse=True)
def _real_defaults(request, monkeypatch):
    if request.node.get_closest_marker("default_llm"):
        monkeypatch.setattr(defaults, "generators", real_generators)


def _without_the_llm(*, pictures):
    names = real_generators(pictures=pictures)
    return tuple(name for name in names if name != defaults.DEFAULT_LLM)


def generation(question, pictures, hits, methods, settings, **options):
    plan = Plan.as_asked(question, pictures)
    return Generation(plan, hits, methods, Models(settings), **options)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """From a family's name to the folder of its tiny model."""
    import tiny_models

    @cache
    def folder(family):
        path = tmp_path_factory.mktemp(family)
        tiny_models.save(family, path)
        return str(path)

    return folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").mkdir()
    return tmp_path / "docs"


@pytest.fixture
def index():
    """On the real text embedder. Tests of pictures and of the reranker make their own."""
    return text_index("kb")


@pytest.fixture
def cli(capfd):
    """Run a command in this process, and return (status, standard output, standard error)."""

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def quick(tiny):
    """An index on a tiny embedder, for tests of what is stored rather than of what is found."""
    return text_index("kb", embedder=tiny("embedder"))


def stored(index):
    """Everything in the index: for each path, its status and passages, and their vectors."""
    store = index._store
    return {
        record.path: (
            record.status,
            [entry.passage for entry in entries],
            [entry.vectors for entry in entries],
        )
        for record, entries in store.contents(list(store.files()))
    }


def assert_same_index(one, other):
    one, other = stored(one), stored(other)
    assert {path: own[:2] for path, own in one.items()} == {
        path: own[:2] for path, own in other.items()
    }
    for path in one:
        for ours, theirs in zip(one[path][2], other[path][2], strict=True):
            np.testing.assert_allclose(ours["text"], theirs["text"], atol=1e-5)


def passages_of(path, limit=60):
    """A file's passages, with a word for a token."""
    return list(Chunker(lambda text: len(text.split()), limit).passages(readers.read(path)))


def texts_of(path, limit=60):
    return [passage.text for passage in passages_of(path, limit)]


def lettering(lines, size=(900, 300), mode="RGB", background="white"):
    """A picture of black text. Each line is (x, y, text)."""
    picture = Image.new(mode, size, background)
    for x, y, text in lines:
        ImageDraw.Draw(picture).text((x, y), text, "black", ImageFont.load_default(30))
    return picture


def text_index(path, **settings):
    quick = {"picture_embedder": "none", "reranker": "none", "verifier": "none"}
    return holdgaze.Index(path, settings=holdgaze.Settings(**quick | settings))


def noise(seed, size=(112, 84)):
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(pixels).resize(size)


def statuses(reports):
    return {Path(report.path).name: report.status for report in reports}
