"""The models behind search: a text embedder, a picture-text embedder and a reranker."""

import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from huggingface_hub import cached_assets_path
from numpy.typing import NDArray
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoModel, AutoProcessor

from holdgaze.core.pictures import Picture, fingerprint
from holdgaze.models.hardware import device
from holdgaze.models.hub import stamp
from holdgaze.models.picture_scale import UNRELATED_TEXTS, PictureScale, unrelated_pictures
from holdgaze.models.precision import compute_in_float32, dtype_for, multiply_on_onednn

_BATCH = 16
_PASSAGES_A_BATCH = 4  # on a CPU, more only add padding and spill its cache


class TextEmbedder:
    """Unit vectors, each (width,), with the prefixes that the model was trained with."""

    def __init__(self, name: str, folder: str) -> None:
        # In full precision, so that a stored vector doesn't depend on the machine or its batch.
        model: Any = SentenceTransformer(folder, device=device(), model_kwargs={"dtype": "auto"})
        if transformer := getattr(model[0], "auto_model", None):
            compute_in_float32(transformer)  # but for the token table, which is most of the model
            if len(model) > 1 and getattr(model[1], "pooling_mode", None) == "cls":
                _finish_only_the_first_token(transformer)
        for module in list(model)[bool(transformer) :]:
            module.float()
        multiply_on_onednn(model)
        # Counting turns truncation off, which would race with another thread's embedding.
        self._tokenizing, self._preprocess = Lock(), model.preprocess
        model.preprocess = self._preprocess_in_turn
        self.name, self._model = name, model
        prompts = model.prompts
        if not any(prompts.values()) and re.search(r"\be5-(small|base|large)\b(?!-instruct)", name):
            # E5 names its prefixes only on its model card.
            prompts = {"query": "query: ", "document": "passage: "}
        self.query_prefix = prompts.get("query") or ""
        self._passage_prefix = prompts.get("document") or prompts.get("passage") or ""
        self.width: int = model.get_embedding_dimension()
        # The most tokens of a passage that the model reads.
        self.window: int = model.max_seq_length - len(model.tokenizer.encode(self._passage_prefix))

    def _preprocess_in_turn(self, *texts: Any, **options: Any) -> Any:
        with self._tokenizing:
            return self._preprocess(*texts, **options)

    def count_tokens(self, text: str) -> int:
        # Not cut at the window, or any text would seem to fit it.
        options = {"add_special_tokens": False, "truncation": False, "verbose": False}
        with self._tokenizing:
            return len(self._model.tokenizer.encode(text, **options))

    def query(self, text: str) -> NDArray[np.float32]:
        vector: NDArray[np.float32] = self._encode([text], self.query_prefix)[0]
        return vector

    def passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._encode(texts, self._passage_prefix)

    def _encode(self, texts: Sequence[str], prefix: str) -> NDArray[np.float32]:
        vectors = self._model.encode(
            list(texts),
            prompt=prefix,
            batch_size=_PASSAGES_A_BATCH if device() == "cpu" else _BATCH,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return np.asarray(vectors, np.float32)


def _finish_only_the_first_token(model: Any) -> None:
    """Past the last attention, no other token can change the vector."""
    if model.config.model_type in ("bert", "roberta", "xlm-roberta"):
        model.encoder.layer[-1].attention.output.register_forward_pre_hook(
            lambda _module, states: tuple(each[:, :1] for each in states)  # (batch, tokens, width)
        )


class PictureEmbedder:
    """Unit vectors for pictures and short texts, in one space."""

    def __init__(self, folder: str) -> None:
        self._model = AutoModel.from_pretrained(folder, dtype=dtype_for(folder)).to(device())
        self._processor = AutoProcessor.from_pretrained(folder)
        self._folder = Path(folder)
        self._last_photos: tuple[list[bytes], NDArray[np.float32]] | None = None
        config = self._model.config
        self.width: int = (
            getattr(config, "projection_dim", None) or config.text_config.projection_size
        )

    @cached_property
    def scale(self) -> PictureScale:
        """It is kept on disk beside the models, as it takes seconds to measure."""
        with (
            suppress(OSError, ValueError, EOFError, BadZipFile),
            np.load(self._scale_file()) as kept,
        ):
            return PictureScale(**kept)
        scale = PictureScale(self.texts(UNRELATED_TEXTS), self.pictures([*unrelated_pictures()]))
        with suppress(OSError):
            np.savez(self._scale_file(), **vars(scale))
        return scale

    def _scale_file(self) -> Path:
        references = zlib.crc32("".join(UNRELATED_TEXTS).encode())
        return cached_assets_path("holdgaze", "scales") / f"{stamp(self._folder)}-{references}.npz"

    def pictures(self, pictures: Sequence[Picture]) -> NDArray[np.float32]:
        return self._embed(
            self._model.get_image_features,
            pictures,
            lambda batch: self._processor(images=batch, return_tensors="pt"),
        )

    def photos(self, pictures: Sequence[Picture]) -> NDArray[np.float32]:
        """As `pictures`, for a question's own. The last are remembered for search's next stage."""
        key = [fingerprint(each) for each in pictures]
        last = self._last_photos
        if last is None or last[0] != key:
            last = self._last_photos = key, self.pictures(pictures)
        return last[1]

    def texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # SigLIP reads its last position, so it needs the padding that it was trained with.
        length = self._model.config.text_config.max_position_embeddings
        return self._embed(
            self._model.get_text_features,
            texts,
            lambda batch: self._processor(
                text=batch,
                padding="max_length",
                truncation=True,
                max_length=length,
                return_tensors="pt",
            ),
        )

    @torch.no_grad()
    def _embed(
        self, tower: Callable[..., Any], items: Sequence[Any], inputs: Callable[[list[Any]], Any]
    ) -> NDArray[np.float32]:
        batches = [
            tower(**inputs(list(items[start : start + _BATCH])).to(device())).pooler_output
            for start in range(0, len(items), _BATCH)
        ]
        return torch.nn.functional.normalize(torch.cat(batches).float(), dim=-1).cpu().numpy()


class CrossEncoderReranker:
    def __init__(self, folder: str) -> None:
        options = {"dtype": dtype_for(folder)}
        self._model = CrossEncoder(
            folder, device=device(), activation_fn=torch.nn.Identity(), model_kwargs=options
        )

    def log_odds(self, query: str, texts: Sequence[str]) -> list[float]:
        """For each text, the log odds that it answers `query`."""
        pairs = [(query, text) for text in texts]
        scores = self._model.predict(pairs, batch_size=4, show_progress_bar=False)
        return [float(score) for score in scores]
