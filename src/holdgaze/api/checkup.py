"""Whether this machine can run these settings, and what it lacks."""

import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version

import psutil

from holdgaze import readers
from holdgaze.api.index import Index
from holdgaze.core.errors import HoldgazeError, InputError
from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.records import UNREAD
from holdgaze.core.settings import Settings, override
from holdgaze.indexing.embedding import require_same_embedders
from holdgaze.models import defaults, engines, hardware, tesseract
from holdgaze.models.bundle import Models
from holdgaze.models.hub import assets
from holdgaze.models.needs import QUANTISING_GB, Need, needs
from holdgaze.readers.programs import libreoffice
from holdgaze.store.lance import lancedb_fault

_LIBRARIES_GB = 1.5  # LanceDB, torch and OCR, and the work on a question
_FOR_TEXT = ("text embedder", "reranker", "verifier", "generator")


@dataclass(frozen=True)
class ModelState:
    role: str
    name: str
    is_on_disk: bool
    disk_gb: float | None
    memory_gb: float | None


@dataclass
class Checkup:
    version: str
    system: str
    cores: int
    memory_gb: float
    free_memory_gb: float
    models_folder: str
    free_disk_gb: float
    optional: dict[str, str | None]  # by what it reads: what is installed for that
    device: str = "cpu"
    gpu_gib: float = 0
    engine: str | None = None  # of the LLM, unless transformers or a server runs it
    models: list[ModelState] = field(default_factory=list)
    memory_needed_gb: float = 0
    disk_needed_gb: float = 0  # for the models that are not on disk yet
    index: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def needed_models(settings: Settings, *, for_any_method: bool = False) -> list[Need]:
    """An index brings its own embedders."""
    store = Index(settings=settings)._store
    if manifest := store.manifest():
        own = {"embedder": manifest.passage_encoder, "picture_embedder": manifest.picture_embedder}
        settings = override(settings, **{k: getattr(settings, k) or v for k, v in own.items()})
    recordings = readers.can_read_recordings()
    return needs(settings, for_recordings=recordings, for_any_method=for_any_method)


def check(settings: Settings) -> Checkup:
    """It downloads nothing. Only a `base_url` and an index in S3 are called."""
    memory, cache = psutil.virtual_memory(), assets()
    checkup = Checkup(
        version=version("holdgaze"),
        system=f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        cores=hardware.cores(),
        memory_gb=memory.total / 1e9,
        free_memory_gb=memory.available / 1e9,
        models_folder=str(cache.parent.parent),
        free_disk_gb=shutil.disk_usage(next(filter(os.path.exists, cache.parents))).free / 1e9,
        optional={
            "scans in other scripts": tesseract.installed() or None,
            ".doc and .ppt": libreoffice() and str(libreoffice()),
            "video and sound": "the video extra" if readers.can_read_recordings() else None,
        },
    )
    for step in (_check_index, _check_device, _check_engine, _check_models, _check_remote):
        try:
            checkup.problems += step(checkup, settings)
        except HoldgazeError as error:
            checkup.problems.append(str(error))
    checkup.problems = [*dict.fromkeys(checkup.problems)]
    return checkup


def _check_index(checkup: Checkup, settings: Settings) -> Iterator[str]:
    checkup.index = f"{settings.index} can't be used"
    index = Index(settings=settings)
    if not (manifest := index._store.manifest()):
        checkup.index = f"none yet at {settings.index}"
        return
    status = index.status()
    checkup.index = f"{status.index}, passages: {status.passages:,}"
    require_same_embedders(manifest, settings)
    if failed := sum(each.status in UNREAD for each in status.files):
        yield f"Files that could not be read: {failed}. For the reasons, run: holdgaze status"


def _check_device(checkup: Checkup, _: Settings) -> list[str]:
    checkup.device, checkup.gpu_gib = hardware.device(), hardware.gpu_gib()
    if hardware.chosen() == "auto" and hardware.has_nvidia_driver() and checkup.device == "cpu":
        checkup.notes.append(
            "There is an NVIDIA driver, but torch can't use it. To use the card, see docs/gpu.md."
        )
    return []


def _check_engine(checkup: Checkup, settings: Settings) -> list[str]:
    checkup.engine = Models(settings).llm_engine
    return [*filter(None, [checkup.engine and engines.fault_of(checkup.engine), lancedb_fault()])]


def _check_models(checkup: Checkup, settings: Settings) -> Iterator[str]:
    with suppress(InputError):  # a bad device or index has been told of
        checkup.models = [
            ModelState(each.role, each.name, bool(each.place), *each.sizes or (None, None))
            for each in needed_models(settings)
        ]
    missing = [each for each in checkup.models if not each.is_on_disk]
    checkup.disk_needed_gb = sum(each.disk_gb or 0 for each in missing)
    checkup.disk_needed_gb += QUANTISING_GB * any(e.name == defaults.DEFAULT_LLM for e in missing)
    in_memory = [
        each
        for each in checkup.models
        if each.role not in ("detector", "transcriber") and each.name != defaults.GPU_GENERATOR
    ]
    together = sum(each.memory_gb or 0 for each in in_memory)
    largest = max((each.memory_gb or 0 for each in in_memory), default=0)
    loaded = max(min(together, settings.memory_gb or together), largest)
    checkup.memory_needed_gb = loaded + _LIBRARIES_GB
    for_text = sum(each.memory_gb or 0 for each in in_memory if each.role in _FOR_TEXT)
    if checkup.disk_needed_gb > checkup.free_disk_gb:
        yield "The disk has no room for the models. Free some, or set HF_HOME to another."
    if missing and os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        yield "Models are missing, and HF_HUB_OFFLINE is set. Unset it, and pull the models."
    if checkup.memory_needed_gb > checkup.memory_gb:
        yield "There is too little memory. Set memory_gb, or generate elsewhere with base_url."
    if settings.memory_gb and settings.memory_gb < for_text:
        yield f"Each answer will load its models again. Raise memory_gb to {for_text:.1f}."


def _check_remote(checkup: Checkup, settings: Settings) -> list[str]:
    if settings.base_url:
        llm = Models(settings).llm
        llm.reading(settings.picture_size).whole_reply([Segment(Kind.INSTRUCTION, "Say yes.")], 1)
        checkup.notes.append(f"{llm.name} answers, with a window of {llm.profile.window:,} tokens.")
    return []
