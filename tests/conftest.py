import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings as hypothesis_settings
from PIL import Image

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import holdgaze
from holdgaze.cli import main

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def _clean_surroundings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("HOLDGAZE_")]:
        monkeypatch.delenv(name)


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


def text_index(path, **settings):
    quick = {"picture_embedder": "none", "reranker": "none"}
    return holdgaze.Index(path, settings=holdgaze.Settings(**quick | settings))


def noise(seed, size=(112, 84)):
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(pixels).resize(size)


def statuses(reports):
    return {Path(report.path).name: report.status for report in reports}
