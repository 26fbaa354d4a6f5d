"""Search's encoders on transformers: for a GPU, and for architectures that `onnx/` lacks."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import AutoModel, AutoProcessor

from holdgaze.core.pictures import Picture
from holdgaze.models.conventions import prefixes
from holdgaze.models.hardware import device, device_lock
from holdgaze.models.picture_embedder import PictureEmbedder
from holdgaze.models.precision import dtype_for

_BATCH = 16
_TEXTS_A_BATCH = {"cpu": 4}  # more only add padding and spill its cache


class TextEmbedder:
    """Unit vectors, each (width,), with the prefixes that the model was trained with."""

    def __init__(self, name: str, folder: str) -> None:
        # In full precision, so that a stored vector doesn't depend on the machine or its batch.
        model: Any = SentenceTransformer(folder, device=device(), model_kwargs={"dtype": "float32"})
        # Counting turns truncation off, which would race with another thread's embedding.
        self._tokenizing, self._preprocess = Lock(), model.preprocess
        model.preprocess = self._preprocess_in_turn
        self.name, self._model = name, model
        self.query_prefix, self._passage_prefix = prefixes(name, model.prompts)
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
        with device_lock():  # it puts texts of like length in a batch
            vectors = self._model.encode(
                list(texts),
                prompt=prefix,
                batch_size=_TEXTS_A_BATCH.get(self._model.device.type, _BATCH),
                normalize_embeddings=True,
                show_progress_bar=False,
            )
        return np.asarray(vectors, np.float32)


class DualEncoder(PictureEmbedder):
    """Such as CLIP or SigLIP."""

    def __init__(self, folder: str) -> None:
        self._model = AutoModel.from_pretrained(folder, dtype=dtype_for(folder)).to(device())
        self._processor = AutoProcessor.from_pretrained(folder)
        config = self._model.config
        width = getattr(config, "projection_dim", None) or config.text_config.projection_size
        super().__init__(Path(folder), width)

    def pictures(self, pictures: Sequence[Picture]) -> NDArray[np.float32]:
        return self._embed(
            self._model.get_image_features,
            pictures,
            lambda batch: self._processor(images=batch, return_tensors="pt"),
        )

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
        batches = (list(items[at : at + _BATCH]) for at in range(0, len(items), _BATCH))
        with device_lock():
            own = [tower(**inputs(each).to(self._model.device)).pooler_output for each in batches]
            return torch.nn.functional.normalize(torch.cat(own).float(), dim=-1).cpu().numpy()


class CrossEncoderReranker:
    def __init__(self, folder: str) -> None:
        options = {"dtype": dtype_for(folder)}
        self._model = CrossEncoder(
            folder, device=device(), activation_fn=torch.nn.Identity(), model_kwargs=options
        )

    def log_odds(self, query: str, texts: Sequence[str]) -> list[float]:
        """For each text, the log odds that it answers `query`."""
        pairs = [(query, text) for text in texts]
        with device_lock():
            return [*map(float, self._model.predict(pairs, batch_size=4, show_progress_bar=False))]
