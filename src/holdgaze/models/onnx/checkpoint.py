"""A model's folder, read without torch or transformers."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from holdgaze.models.hub import assets, is_large, stamp

Floats: TypeAlias = NDArray[np.float32]
_DTYPES = {"F32": np.float32, "F16": np.float16, "BF16": np.uint16}
_PREFIXES = ("bert.", "roberta.", "deberta.")  # of the encoder, in a model with a head
_TABLES = ("word_embeddings.weight", "token_embedding.weight")
_TOKENIZER_GB = 0.05
_VERSION = 1  # of what is derived. Raise it when a graph changes


class Checkpoint:
    def __init__(self, folder: str | Path, name: str = "", file: str = "model.safetensors") -> None:
        self.folder, self.name, self._file = Path(folder), name, file
        self.config: dict[str, Any] = self.json("config.json")
        # transformers 5 saves a plain RoPE's base under this key.
        rope = self.config.get("rope_parameters") or {}
        if rope.keys() == {"rope_theta", "rope_type"} and rope["rope_type"] == "default":
            self.config["rope_theta"] = rope["rope_theta"]

    def json(self, name: str) -> Any:
        """Empty if there is no such file."""
        file = self.folder / name
        return json.loads(file.read_bytes()) if file.is_file() else {}

    def has(self, *files: str) -> bool:
        return all((self.folder / each).is_file() for each in files)

    def __contains__(self, tensor: str) -> bool:
        return tensor in self._tensors

    def __getitem__(self, tensor: str) -> Floats:
        return self.rows(tensor, slice(None))

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: tensor.shape for name, tensor in self._tensors.items()}

    def rows(self, tensor: str, rows: Any) -> Floats:
        """The file is mapped, so of a token table only the rows that are used take memory."""
        stored = np.asarray(self._tensors[tensor][rows])
        if stored.dtype == np.uint16:  # bfloat16, which is the upper half of a float32
            stored = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
        return stored.astype(np.float32)

    def gb(self, *, in_8_bits: bool) -> float:
        """About what it takes in memory."""
        sizes = (each.size for name, each in self._tensors.items() if not name.endswith(_TABLES))
        return sum(sizes) * (1 if in_8_bits else 4) / 1e9 + _TOKENIZER_GB

    def derived(self, name: str, make: Callable[[], bytes]) -> str | bytes:
        """The path of a file with what `make` gives, which is kept for the next process.

        For a small model, or with nowhere to write, it is that content itself.
        """
        file = assets() / "encoders" / f"{stamp(self.folder)}-{_VERSION}-{name}"
        if file.is_file():
            return str(file)
        content, draft = make(), file.with_suffix(f".{uuid4().hex}")
        if is_large(self.folder):
            with suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(content)
                return str(draft.replace(file))
            with suppress(OSError):  # a full disk leaves a part of it
                draft.unlink()
        return content

    @cached_property
    def _tensors(self) -> dict[str, NDArray[Any]]:
        """The file is its header's length, that header as JSON, and then the tensors.

        The safetensors library would copy a whole table to give some of its rows.
        """
        mapped = np.memmap(self.folder / self._file, np.uint8, "r")
        start = 8 + int.from_bytes(mapped[:8].tobytes(), "little")
        tensors = {}
        for name, about in json.loads(mapped[8:start].tobytes()).items():
            if dtype := _DTYPES.get(about.get("dtype")):
                own = mapped[start:][slice(*about["data_offsets"])].view(dtype)
                short = name.partition(".")[2] if name.startswith(_PREFIXES) else name
                tensors[short] = own.reshape(about["shape"])
        return tensors
