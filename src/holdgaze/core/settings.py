"""Settings: arguments beat `HOLDGAZE_*` variables, which beat `holdgaze.toml`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from holdgaze.core import settings_file
from holdgaze.core.errors import InputError

DEFAULT_EMBEDDER = "ibm-granite/granite-embedding-107m-multilingual"
DEFAULT_PICTURE_EMBEDDER = "google/siglip-base-patch16-224"
DEFAULT_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
DEFAULT_VERIFIER = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
DEFAULT_DETECTOR = "facebook/detr-resnet-50"
DEFAULT_TRANSCRIBER = "openai/whisper-base"
DEFAULT_PICTURE_SIZE = 512
DEFAULT_ALPHA = 0.5
DEFAULT_THRESHOLD = 0.5
OFF = "none"
_CAN_BE_OFF = ("reranker", "verifier", "detector", "transcriber")
_PREFIX = "HOLDGAZE_"
# What Kubernetes sets in every pod for a service called holdgaze, or holdgaze-something.
_OF_KUBERNETES = re.compile(r"_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP|SCTP)|_PORT=(TCP|UDP|SCTP):")


class Videos(BaseModel):
    """What is known of some videos. It is applied when a question is asked, not at indexing."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    start: datetime | None = None
    zones: dict[str, list[tuple[float, float]]] = {}
    classes: dict[str, str] = {}

    @field_validator("start", mode="before")
    @classmethod
    def _no_timestamp(cls, start: Any) -> Any:
        if isinstance(start, int | float | time):
            raise ValueError("it needs a date and a time, as in 2026-03-02T09:00:00")
        return start

    @field_validator("zones", mode="before")
    @classmethod
    def _boxes_as_polygons(cls, zones: Any) -> Any:
        match zones:
            case {**named}:
                return {name: _corners(shape) for name, shape in named.items()}
        return zones

    @field_validator("zones")
    @classmethod
    def _inside_the_frame(cls, zones: dict[str, list[tuple[float, float]]]) -> Any:
        for name, corners in zones.items():
            if not all(0 <= value <= 1 for corner in corners for value in corner):
                raise ValueError(f"{name} must be in fractions of the frame, from 0 to 1")
            if len(set(corners)) < 3:
                raise ValueError(f"{name} must be [left, top, right, bottom] or 3 or more [x, y]")
        return zones


def _corners(shape: Any) -> Any:
    match shape:
        case [left, top, right, bottom] if all(isinstance(each, int | float) for each in shape):
            if right <= left or bottom <= top:
                raise ValueError(f"{shape} is not [left, top, right, bottom]")
            return [(left, top), (right, top), (right, bottom), (left, bottom)]
    return shape


class Settings(BaseSettings):
    """Everything that can be configured. A model is a Hugging Face name or a folder."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    index: Path | str = Field(Path(".holdgaze"), description="The index's folder or `s3://` URL.")
    cluster: str | None = Field(None, description="A Dask scheduler, to index on its workers.")
    embedder: str | None = Field(
        None, description=f"The text embedder. Unset: the index's own, or {DEFAULT_EMBEDDER}."
    )
    picture_embedder: str | None = Field(
        None,
        description=f"The picture-text embedder, or `{OFF}` to search by text alone. "
        "If it is set, headings are embedded at indexing, not at the first search by photo. "
        f"Unset: the index's own, or {DEFAULT_PICTURE_EMBEDDER}.",
    )
    chunking: Literal["structure", "semantic"] | None = Field(
        None, description="Where to cut text. Unset: as before, or `structure`."
    )
    chunk_tokens: int | None = Field(
        None, ge=32, le=8192, description="The longest passage. Unset: as before, or 256."
    )
    contextual: bool | None = Field(
        None, description="Index each passage with a generated note. Unset: as before, or false."
    )
    read_timeout: float = Field(
        300,
        gt=0,
        le=10**6,
        description="Seconds allowed for reading a file. Each page or second adds a tenth.",
    )
    ignore: tuple[str, ...] = Field(
        (), description="Patterns of files to leave out, written as for .gitignore."
    )
    detector: str = Field(
        DEFAULT_DETECTOR, description=f"Finds the things to track in video, or `{OFF}`."
    )
    track_fps: float = Field(3, gt=0, description="How many frames a second it is shown.")
    transcriber: str = Field(DEFAULT_TRANSCRIBER, description=f"A Whisper model, or `{OFF}`.")
    videos: dict[str, Videos] = Field(
        {}, description="[Zones and start times](video.md#zones-and-times), by file pattern."
    )
    web_pages: int = Field(
        1000, ge=1, description="The most pages to ask of a [web site](indexing.md#web-pages)."
    )
    web_delay: float = Field(
        0.5, ge=0, le=3600, description="The least seconds between two requests to it."
    )
    query_timeout: float = Field(
        20, gt=0, le=10**6, description="Seconds allowed for a query on [tables](tables.md)."
    )
    graph: bool = Field(True, description="Follow the names in the best hits to more passages.")
    reranker: str = Field(DEFAULT_RERANKER, description=f"A cross-encoder, or `{OFF}`.")
    model: str | None = Field(
        None,
        description="The generator, which may also be a GGUF file. "
        "Unset: chosen from the hardware and the question.",
    )
    vision_model: str | None = Field(
        None,
        description="The model on this machine that [looks at pictures](photos.md) for the "
        "generator. Unset: the generator if it sees, and else one chosen from the hardware.",
    )
    adapter: Path | None = Field(None, description="What `train` left. It brings its own `model`.")
    base_url: str | None = Field(
        None, description="An OpenAI-compatible server, on which `model` is then the generator."
    )
    remote_key: SecretStr | None = Field(None, description="That server's API key.")
    remote_timeout: float = Field(120, gt=0, description="Seconds that it may stay silent.")
    remote_window: int | None = Field(
        None, ge=256, description="Its context length, in tokens. Unset: as it states, or 4,096."
    )
    method: str = Field("auto", description="How to answer: a [method](methods.md).")
    agent: bool = Field(False, description="Look harder: search again for what is missing.")
    agent_steps: int = Field(3, ge=1, le=20, description="The most rounds of search.")
    style: Literal["auto", "phrase", "sentence"] = Field(
        "auto", description="The answer's form. `auto` is prose, if the generator can write that."
    )
    instructions: str = Field(
        "", max_length=4000, description="Your own standing instructions to the generator."
    )
    verifier: str = Field(
        DEFAULT_VERIFIER,
        description=f"An NLI cross-encoder or a Flan-T5 model, or `{OFF}` to compare words alone.",
    )
    threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Abstain below this confidence. At 0, any answer that is written is shown. "
        f"Unset: as `calibrate` left it, or {DEFAULT_THRESHOLD}.",
    )
    alpha: float = Field(
        DEFAULT_ALPHA, ge=0, le=1, description="The first question's share of the mix in `mad`."
    )
    k: int | None = Field(
        None, ge=1, description="Read so many whole passages. Unset: by `context_tokens`."
    )
    context_tokens: int | None = Field(
        None,
        ge=50,
        description="The budget for evidence in a prompt. "
        "Unset: 2,000 for a model of under 4 billion parameters on this CPU, otherwise 6,000.",
    )
    trim: bool = Field(False, description="Keep to that budget with a small generator or `k` too.")
    attach: Literal["auto", "none", "figures", "pages"] = Field(
        "auto", description="Which retrieved pictures the generator is shown."
    )
    picture_size: int = Field(
        DEFAULT_PICTURE_SIZE,
        ge=64,
        description="The picture budget: the longest side, in pixels, that the generator sees. "
        "Unless it is set, the index's own pictures get 1,536.",
    )
    max_new_tokens: int = Field(512, ge=1, description="The longest answer, in tokens.")
    device: Literal["auto", "cpu", "cuda", "mps"] | None = Field(
        None, description="Where models run. Unset, or `auto`: on a GPU if there is one."
    )
    memory_gb: float | None = Field(
        None,
        gt=0,
        description="The [budget](performance.md#memory) for loaded models. "
        "Unset: the largest of them, and 2.5 more.",
    )
    use_server: bool = Field(
        True, description="Let `ask` and `search` use a server that is running on the same index."
    )
    api_key: SecretStr | None = Field(
        None, description="What callers of `serve` must send. Unset: what `holdgaze token` prints."
    )
    allowed_hosts: tuple[str, ...] = Field(
        (), description="More names that the server may be called by, such as a proxy's."
    )
    proxy_address: IPvAnyNetwork | None = Field(
        None,
        description="The address or network of a proxy that [signs people in](team.md#a-proxy).",
    )
    proxy_user_header: str = Field(
        "Remote-User", description="The header in which that proxy names the user."
    )
    uploads: Path | None = Field(
        None,
        description="A folder for uploads alone: callers can delete from it. "
        "Unset: beside the index, as `INDEX-uploads`.",
    )
    conversations: Path | None = Field(
        None,
        description="A folder for the page's conversations, and the users. "
        "Unset: beside the index, as `INDEX-conversations`.",
    )
    addable_folders: tuple[Path, ...] | None = Field(
        None,
        description="The page may add any folder inside these. Unset: your home folder and the "
        "current one, or none if there is an `api_key` or a proxy.",
    )
    watch: bool = Field(True, description="Let `serve` index its folders' changes as they happen.")
    upload_mib: int = Field(256, ge=1, description="The largest upload.")
    queue_length: int = Field(8, ge=0, description="How many of a user's requests of a kind wait.")

    @field_validator("index")
    @classmethod
    def _folder_or_bucket(cls, index: Path | str) -> Path | str:
        """A `Path` that was made of a URL has lost one of its slashes."""
        if not (url := re.fullmatch(r"([a-z]\w+)://?(.*)", str(index), re.IGNORECASE)):
            return Path(index)
        if url[1].lower() != "s3" or not url[2].strip("/"):
            raise ValueError("it must be a folder, or s3://BUCKET/FOLDER")
        return f"s3://{url[2]}"

    @field_validator(
        "model", "embedder", "picture_embedder", "reranker", "verifier", "detector", "transcriber",
        "vision_model", mode="before",
    )  # fmt: skip
    @classmethod
    def _folder_as_name(cls, model: Any) -> Any:
        return os.fspath(model) if isinstance(model, os.PathLike) else model

    @field_validator("device", mode="before")
    @classmethod
    def _in_any_case(cls, device: Any) -> Any:
        return device.strip().lower() if isinstance(device, str) else device

    def __init__(self, **values: Any) -> None:
        """None leaves a setting unset. For a model that can be switched off, it does that."""
        values |= {name: OFF for name in _CAN_BE_OFF if values.get(name, "") is None}
        with _faults_as_input_errors():
            super().__init__(**{name: value for name, value in values.items() if value is not None})

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        _refuse_unknown_variables()
        written = settings_file.read()
        replaced = settings_file.require_allowed(written, env_settings() | init_settings())
        first, last = (InitSettingsSource(settings_cls, each) for each in (replaced, written))
        return first, init_settings, env_settings, last


@contextmanager
def _faults_as_input_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        cause = "there is no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise InputError(
            f"Bad setting {'.'.join(map(str, fault['loc']))} = {fault['input']!r}: {cause}. "
            "Correct the flag, the HOLDGAZE_ variable or holdgaze.toml."
        ) from error
    except SettingsError as error:
        raise InputError(f"A HOLDGAZE_ variable must hold JSON: {error}.") from error


def _refuse_unknown_variables() -> None:
    known = [*map(str.upper, Settings.model_fields), "PRECISION"]
    for variable, value in os.environ.items():
        name = variable.upper().removeprefix(_PREFIX)
        is_unknown = value and variable.upper().startswith(_PREFIX) and name not in known
        if is_unknown and not _OF_KUBERNETES.search(f"{variable}={value}".upper()):
            (nearest,) = get_close_matches(name, known, n=1, cutoff=0)
            raise InputError(
                f"Bad variable {variable}: there is no such setting. "
                f"The nearest is {_PREFIX}{nearest}. Correct it, or unset it."
            )


def settings_of(**values: Any) -> Settings:
    """Check these values alone, reading neither the variables nor the file."""
    settings = Settings.__new__(Settings)
    with _faults_as_input_errors():
        BaseModel.__init__(settings, **values)
    return settings


def uploads_folder(settings: Settings) -> Path | None:
    """Not inside the index, which can be deleted and built again with nothing lost."""
    if isinstance(settings.index, str):  # each server would take the others' uploads for deleted
        return settings.uploads and settings.uploads.expanduser().resolve()
    return (settings.uploads or _beside(settings.index, "uploads")).expanduser().resolve()


def has_default_uploads(settings: Settings) -> bool:
    """Tell whether the uploads are in a folder that the user neither chose nor linked to."""
    index = settings.index
    return not (
        settings.uploads or isinstance(index, str) or _beside(index, "uploads").is_symlink()
    )


def conversations_folder(settings: Settings) -> Path:
    """For an index in S3, it is in the current folder."""
    index = Path("holdgaze") if isinstance(settings.index, str) else settings.index
    return (settings.conversations or _beside(index, "conversations")).expanduser().resolve()


def _beside(index: Path, what: str) -> Path:
    index = index.expanduser().absolute()
    return index.parent / f"{index.name.lstrip('.')}-{what}"


def override(settings: Settings, **changes: Any) -> Settings:
    """A checked copy of `settings`. A change of None keeps the present value."""
    given = {name: value for name, value in changes.items() if value is not None}
    if not given:
        return settings
    checked = settings_of(**given)
    return settings.model_copy(update={name: getattr(checked, name) for name in given})


def precision() -> str:
    """It is no field of `Settings`, since a process shares its models."""
    chosen = os.environ.get("HOLDGAZE_PRECISION", "").lower() or "auto"
    if chosen not in ("auto", "float32"):
        raise InputError(f"HOLDGAZE_PRECISION is {chosen}. Set it to auto or float32.")
    return chosen
