"""A model's tokenizer, from its tokenizer.json.

A multilingual Unigram vocabulary goes to SentencePiece, which holds it in a fifth of the memory
that `tokenizers` takes, and lets other threads run while it loads.
"""

import base64
import json
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from holdgaze.models.onnx.checkpoint import Checkpoint

_AS_SENTENCEPIECE_DOES = {"Precompiled", "Strip", " {2,}"}  # normalisers, by type or pattern
# Models often have one vocabulary, as the default embedder and reranker do.
_vocabularies: WeakValueDictionary[bytes, Future[Any]] = WeakValueDictionary()


class Tokens(NamedTuple):
    ids: list[int]
    types: list[int]  # which of two texts each is of, for a model that is told


class Tokenizer:
    """A special token's name in a text stays text."""

    def __init__(self, weights: Checkpoint) -> None:
        self._file = str(weights.folder / "tokenizer.json")
        self._templates = json.loads(_read(weights.derived("templates.json", self._probed)))
        self._pieces = None
        if proto := _read(weights.derived("unigram.model", lambda: _unigram(self._file))):
            key = sha256(proto).digest()
            self._pieces = _vocabularies.get(key) or _vocabularies.setdefault(key, _loading(proto))

    def ids(self, text: str) -> list[int]:
        return self._encode(text)

    def tokens(self, *texts: str, longest: int) -> Tokens:
        """One text or a pair, with the special tokens. The longer is cut first."""
        template, own = self._templates[len(texts) - 1], [*map(self.ids, texts)]
        room = longest - len(template) + len(texts)
        shorter, *longer = sorted(own, key=len)
        del shorter[room // len(texts) :]
        for each in longer:
            del each[room - len(shorter) :]
        pairs = [
            (each, kind)
            for text, id, kind in template
            for each in ([id] if text is None else own[text])
        ]
        return Tokens([id for id, _ in pairs], [kind for _, kind in pairs])

    @cached_property
    def _encode(self) -> Callable[[str], list[int]]:
        if self._pieces:
            encode: Callable[[str], list[int]] = self._pieces.result().encode
            return encode
        own = _general(self._file)
        return lambda text: list(own.encode(text, add_special_tokens=False).ids)

    def _probed(self) -> bytes:
        """For one text and for two: each place's text or None, its token and its type."""
        own = _general(self._file)
        word = own.encode("a", add_special_tokens=False)
        word.truncate(1)
        single, pair = own.post_process(word), own.post_process(word, word)

        def template(encoding: Any) -> list[tuple[int | None, int, int]]:
            texts = iter(range(2))
            places = zip(encoding.special_tokens_mask, encoding.ids, encoding.type_ids, strict=True)
            return [(None if special else next(texts), id, kind) for special, id, kind in places]

        return json.dumps([template(single), template(pair)]).encode()


def _read(derived: str | bytes) -> bytes:
    return Path(derived).read_bytes() if isinstance(derived, str) else derived


def _general(file: str) -> Any:
    from tokenizers import Tokenizer

    own = Tokenizer.from_file(file)
    own.no_padding()
    own.no_truncation()
    own.encode_special_tokens = True
    return own


def _loading(proto: bytes) -> Future[Any]:
    from sentencepiece import SentencePieceProcessor

    thread = ThreadPoolExecutor(1)
    pieces = thread.submit(SentencePieceProcessor, model_proto=proto)
    thread.shutdown(wait=False)
    return pieces


def _unigram(file: str) -> bytes:
    """As a SentencePiece model with the same ids. It is empty for another kind of tokenizer."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    described = json.loads(Path(file).read_bytes())
    model, normaliser = described["model"], described.get("normalizer") or {"type": None}
    steps = {
        each.get("pattern", {}).get("Regex", each["type"]): each
        for each in normaliser.get("normalizers", [normaliser])
    }
    is_plain = "Precompiled" in steps and steps.keys() <= _AS_SENTENCEPIECE_DOES
    if not (model.get("type") == "Unigram" and is_plain) or model.get("byte_fallback"):
        return b""
    proto, kinds = ModelProto(), ModelProto.SentencePiece
    special = {each["id"]: kinds.CONTROL for each in described["added_tokens"] if each["special"]}
    special[model["unk_id"]] = kinds.UNKNOWN
    for id, (piece, score) in enumerate(model["vocab"]):
        proto.pieces.add(piece=piece, score=score, type=special.get(id, kinds.NORMAL))
    charsmap = base64.b64decode(steps["Precompiled"]["precompiled_charsmap"])
    proto.normalizer_spec.precompiled_charsmap = charsmap
    return bytes(proto.SerializeToString())
