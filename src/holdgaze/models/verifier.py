"""NLI models, which judge whether evidence entails a claim."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from holdgaze.core.prompt import Kind, Segment
from holdgaze.models.chat import Chat
from holdgaze.models.encoder_decoder import EncoderDecoder
from holdgaze.models.hardware import device
from holdgaze.models.precision import compute_in_float32, multiply_on_onednn

_WINDOW = 500  # tokens: fewer than DeBERTa has relative positions, so the two are told apart
_KEPT_JUDGEMENTS = 256  # methods that are compared often give the same sentence
_CONCLUDE = (
    '{}\n\nBased on the paragraph above can we conclude that "{}"?\n\n'
    "OPTIONS:\n- yes\n- it is not possible to tell\n- no"
)


class CrossEncoder:
    """A classifier with the label `entailment`, and usually `contradiction`."""

    def __init__(self, folder: str) -> None:
        model = AutoModelForSequenceClassification.from_pretrained(folder, dtype="auto")
        compute_in_float32(model)
        multiply_on_onednn(model)
        _remember_positions(model)
        self._model = model.to(device())
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._chat = Chat(self._tokenizer)
        self._labels = [label.lower() for _, label in sorted(model.config.id2label.items())]
        if "entailment" not in self._labels:
            raise ValueError("it has no label `entailment`")
        self._judged = lru_cache(_KEPT_JUDGEMENTS)(self._judge)

    def infer(self, premise: str, hypothesis: str) -> tuple[float, float]:
        judged = self._judged(premise, hypothesis)
        return judged["entailment"], judged.get("contradiction", 0.0)

    @torch.no_grad()
    def _judge(self, premise: str, hypothesis: str) -> dict[str, float]:
        pair = map(self._chat.inert, (premise, hypothesis))
        inputs = self._tokenizer(*pair, truncation=True, max_length=_WINDOW, return_tensors="pt")
        probabilities = self._model(**inputs.to(device())).logits[0].softmax(-1)
        return dict(zip(self._labels, probabilities.tolist(), strict=True))


def _remember_positions(model: Any) -> None:
    """DeBERTa projects the same 512 position embeddings in each pass: half a short one's work."""

    def remembering(project: Callable[[Tensor], Tensor], positions: int) -> Callable[..., Tensor]:
        kept: list[Tensor] = []

        def forward(rows: Tensor) -> Tensor:  # (1, tokens or positions, width)
            if rows.shape[1] != positions:
                return project(rows)
            kept[:] = kept or [project(rows)]
            return kept[0]

        return forward

    for attention in model.modules():
        positions = 2 * getattr(attention, "pos_ebd_size", 0)
        if getattr(attention, "share_att_key", False) and positions > _WINDOW:
            for layer in (attention.query_proj, attention.key_proj):
                layer.forward = remembering(layer.forward, positions)


class FlanT5:
    """Asked in the form in which it was tuned on NLI. Only its first token's odds are read."""

    def __init__(self, generator: EncoderDecoder) -> None:
        self._generator = generator
        self._options = [generator.tokenizer.encode(word)[0] for word in ("yes", "no", "it")]

    def infer(self, premise: str, hypothesis: str) -> tuple[float, float]:
        prompt = [Segment(Kind.INSTRUCTION, _CONCLUDE.format(premise, hypothesis))]
        (branch,) = self._generator.reading(0).branches([prompt])
        yes, no, _ = branch.logits[self._options].softmax(-1).tolist()
        return yes, no
