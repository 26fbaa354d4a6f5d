"""A text embedder, a reranker and an NLI model, each a BERT or one of its kin."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from holdgaze.models.conventions import NLI_WINDOW, NLIClassifier, prefixes
from holdgaze.models.hardware import cores
from holdgaze.models.onnx.bert import Bert, is_bert
from holdgaze.models.onnx.checkpoint import Checkpoint, Floats
from holdgaze.models.onnx.session import side_by_side, unit_length

_POOLINGS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}


class TextEmbedder:
    """Unit vectors, as sentence-transformers would give them."""

    @staticmethod
    def can_run(weights: Checkpoint) -> bool:
        folds_case = weights.json("sentence_bert_config.json").get("do_lower_case")
        return is_bert(weights) and _pooling(weights) in ("cls", "mean") and not folds_case

    def __init__(self, weights: Checkpoint, *, in_8_bits: bool) -> None:
        is_mean = _pooling(weights) == "mean"
        self._bert = bert = Bert(
            weights, "all" if is_mean else "first", in_8_bits=in_8_bits, threads=1
        )
        own_limit = weights.json("sentence_bert_config.json").get("max_seq_length")
        bert.longest = own_limit or bert.longest
        prompts = weights.json("config_sentence_transformers.json").get("prompts") or {}
        self.query_prefix, self._passage_prefix = prefixes(weights.name, prompts)
        self.name, self.width = weights.name, int(weights.config["hidden_size"])
        # The most tokens of a passage that the model reads.
        empty = bert.tokenizer.tokens(self._passage_prefix, longest=bert.longest)
        self.window = bert.longest - len(empty.ids)

    def count_tokens(self, text: str) -> int:
        return len(self._bert.tokenizer.ids(text))

    def query(self, text: str) -> Floats:
        return self._vector(self.query_prefix, text)

    def passages(self, texts: Sequence[str]) -> Floats:
        return side_by_side(partial(self._vector, self._passage_prefix), texts)

    def _vector(self, prefix: str, text: str) -> Floats:
        return unit_length(self._bert(prefix + text).mean(0))


def _pooling(weights: Checkpoint) -> str | None:
    """None if the model has a module or an option that only sentence-transformers knows."""
    if not (modules := weights.json("modules.json")):
        return "mean"
    kinds = [each["type"].rpartition(".")[2] for each in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or set(kinds[2:]) - {"Normalize"}:
        return None
    options = weights.json(f"{modules[1]['path']}/config.json")
    chosen = [
        _POOLINGS.get(name, value)
        for name, value in options.items()
        if name.startswith("pooling_mode") and value
    ]
    return chosen[0] if len(chosen) == 1 and options.get("include_prompt", True) else None


def is_classifier(weights: Checkpoint) -> bool:
    kinds = weights.config.get("architectures") or [""]
    return bool(kinds[0].endswith("ForSequenceClassification"))


class Reranker:
    @staticmethod
    def can_run(weights: Checkpoint) -> bool:
        has_one_label = len(weights.config.get("id2label", ())) == 1
        return is_classifier(weights) and is_bert(weights) and has_one_label

    def __init__(self, weights: Checkpoint, *, in_8_bits: bool) -> None:
        self._bert = Bert(weights, "logits", in_8_bits=in_8_bits, threads=1)

    def log_odds(self, query: str, texts: Sequence[str]) -> list[float]:
        """For each text, the log odds that it answers `query`."""
        return [*map(float, side_by_side(partial(self._bert, query), texts).flat)]


class Verifier(NLIClassifier):
    @staticmethod
    def can_run(weights: Checkpoint) -> bool:
        return is_classifier(weights) and is_bert(weights)

    def __init__(self, weights: Checkpoint, *, in_8_bits: bool) -> None:
        super().__init__(weights.config.get("id2label", {}))
        self._bert = Bert(weights, "logits", in_8_bits=in_8_bits, threads=cores())
        self._bert.longest = min(self._bert.longest, NLI_WINDOW)

    def _probabilities(self, premise: str, hypothesis: str) -> list[float]:
        (logits,) = self._bert(premise, hypothesis)
        odds = np.exp(logits - logits.max())
        return [*map(float, odds / odds.sum())]
