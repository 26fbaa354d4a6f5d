"""The KV cache of each system prompt, on disk. Reading it takes a moment; prefill takes seconds.

System prompts are fixed, so none of a user's text is written there.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from holdgaze.core.errors import HoldgazeError
from holdgaze.models.hub import assets

_KEPT_BYTES = 2**30  # the least recently used go


def folder() -> Path | None:
    with suppress(OSError):
        (own := assets() / "kv-caches").mkdir(parents=True, exist_ok=True)
        return own
    return None


class SavedPrompts:
    """For one llama.cpp server, whose `slot_save_path` is `folder`."""

    def __init__(self, folder: Path, weights: Sequence[Path], variant: object) -> None:
        files = [(each.resolve(), each.stat().st_size, each.stat().st_mtime_ns) for each in weights]
        self._engine = ascii([files, variant, version("xllamacpp")])
        self._folder = folder

    def restore(self, tokens: list[int], request: Callable[..., Any]) -> None:
        """After this the engine's KV cache holds these tokens."""
        file = self._folder / sha256(f"{self._engine}{tokens}".encode()).hexdigest()[:32]
        if file.exists():
            with suppress(HoldgazeError):  # a damaged one is made again
                request("slots/0?action=restore", filename=file.name)
                with suppress(OSError):
                    file.touch()
                return
        request("completion", prompt=tokens, n_predict=1)
        draft = self._folder / uuid4().hex
        with suppress(HoldgazeError, OSError):  # a disk that is full, or read-only
            saved = request("slots/0?action=save", filename=draft.name)
            if saved["n_saved"] == len(tokens):
                draft.replace(file)
            self._tidy()
        with suppress(OSError):
            draft.unlink()

    def _tidy(self) -> None:
        size = 0
        for each in sorted(self._folder.iterdir(), key=lambda file: -file.stat().st_mtime):
            if (size := size + each.stat().st_size) > _KEPT_BYTES:
                each.unlink()
