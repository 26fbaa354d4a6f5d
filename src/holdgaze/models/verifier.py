"""Models that judge whether a text supports a claim. Each method gives a probability."""

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from holdgaze.models.chat import Chat
from holdgaze.models.encoder_decoder import EncoderDecoder
from holdgaze.models.hardware import device
from holdgaze.prompt import REFUSAL, Kind, Segment
from holdgaze.selection import with_odds_times
from holdgaze.words import asks_yes_or_no

_READ = 'Read this and answer the question. If the question is unanswerable, say "{}".\n\n{}\n\n{}'
_CONCLUDE = (
    '{}\n\nBased on the paragraph above can we conclude that "{}"?\n\n'
    "OPTIONS:\n- yes\n- it is not possible to tell\n- no"
)
_DECIDE = (
    "{}\n\nBased on the paragraph above, {}\n\nOPTIONS:\n- yes\n- it is not possible to tell\n- no"
)
_OPPOSITE = {"yes": "no", "no": "yes"}
_CORRECT = (
    '{}\n\nBased on the paragraph, does the response "{}" correctly answer the question "{}"?\n\n'
    "OPTIONS:\n- yes\n- no"
)
# An answer that it would itself give this often needs no second look.
_ITS_OWN = 0.05
_SURE = 10  # the odds that such an answer is right, at least
# Asked outright, it calls a cut-off or spliced name correct, though it would never write one.
# So those odds fall with the root of how rarely it would, by this factor at most.
_MOST_DOUBT = 0.01


class Verifier(ABC):
    name: str

    @abstractmethod
    def entails(self, evidence: str, statement: str) -> float: ...

    @abstractmethod
    def confirms(self, evidence: str, question: str, answer: str) -> float:
        """That `answer`, a phrase, is what the evidence says to the question, if it says any."""

    def answerable(self, evidence: str, question: str) -> float | None:
        """That the evidence answers the question at all. None from a model that can't tell."""
        return None

    def unknown_characters(self, text: str) -> set[str]:
        return set()


class Classifier(Verifier):
    """A cross-encoder for natural language inference."""

    def __init__(self, name: str, folder: str) -> None:
        self.name = name
        model = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.float32)
        self._model = model.to(device())
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._chat = Chat(self._tokenizer)
        labels = {label.lower(): at for at, label in model.config.id2label.items()}
        if "entailment" not in labels:
            raise ValueError("it has no label `entailment`")
        self._entailment = labels["entailment"]

    @torch.no_grad()
    def entails(self, evidence: str, statement: str) -> float:
        pair = map(self._chat.inert, (evidence, statement))
        inputs = self._tokenizer(*pair, truncation=True, max_length=512, return_tensors="pt")
        return float(self._model(**inputs.to(device())).logits[0].softmax(-1)[self._entailment])

    def confirms(self, evidence: str, question: str, answer: str) -> float:
        return self.entails(evidence, f"{question} {answer}")


class Reader(Verifier):
    """A Flan-T5 model, asked in the forms that it was tuned on. Only its odds are read."""

    def __init__(self, generator: EncoderDecoder) -> None:
        self.name, self._generator = generator.name, generator
        # One reading serves every answer that is checked against it.
        self._encoded = lru_cache(maxsize=8)(self._encode)
        self._likelihood = lru_cache(maxsize=64)(self._reply_likelihood)

    def entails(self, evidence: str, statement: str) -> float:
        return self._first_of(_CONCLUDE.format(evidence, statement), "yes", "no", "it")

    def answerable(self, evidence: str, question: str) -> float:
        if asks_yes_or_no(question):
            return 1 - self._first_of(_DECIDE.format(evidence, question), "it", "yes", "no")
        refusal = self._likelihood(_READ.format(REFUSAL, evidence, question), REFUSAL)
        return max(1 - refusal, 1e-6)

    def confirms(self, evidence: str, question: str, answer: str) -> float:
        if asks_yes_or_no(question) and (said := answer.lower()) in _OPPOSITE:
            return self._first_of(_DECIDE.format(evidence, question), said, _OPPOSITE[said], "it")
        own = self._likelihood(_READ.format(REFUSAL, evidence, question), answer)
        usual = own / (_ITS_OWN * self.answerable(evidence, question))
        if usual >= 1:
            return 1 - 1 / (1 + _SURE * usual)
        correct = self._first_of(_CORRECT.format(evidence, answer, question), "yes", "no")
        return with_odds_times(correct, max(math.sqrt(usual), _MOST_DOUBT))

    def unknown_characters(self, text: str) -> set[str]:
        return self._generator.unknown_characters(text)

    def _first_of(self, prompt: str, *words: str) -> float:
        """The share of the first word among these, as the start of the reply."""
        tokens = [self._tokens(word)[0] for word in words]
        return float(self._log_probs(prompt, tokens[:1])[0, tokens].softmax(-1)[0])

    def _reply_likelihood(self, prompt: str, reply: str) -> float:
        tokens = self._tokens(reply)
        return math.exp(self._log_probs(prompt, tokens)[range(len(tokens)), tokens].sum())

    @torch.no_grad()
    def _log_probs(self, prompt: str, reply: list[int]) -> Any:
        """(reply, vocabulary)"""
        model = self._generator.model
        labels = torch.tensor([reply], device=model.device)
        output = model(encoder_outputs=self._encoded(prompt), labels=labels, use_cache=False)
        return output.logits[0].float().log_softmax(-1)

    def _encode(self, prompt: str) -> Any:
        model = self._generator.model
        return model.get_encoder()(torch.tensor([self._tokens(prompt)], device=model.device))

    def _tokens(self, text: str) -> list[int]:
        return self._generator.tokens([Segment(Kind.INSTRUCTION, text)])
