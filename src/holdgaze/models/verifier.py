"""NLI models on transformers, which judge whether evidence entails a claim."""

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from holdgaze.core.prompt import Kind, Segment
from holdgaze.models.chat_template import Chat
from holdgaze.models.conventions import NLI_WINDOW, NLIClassifier
from holdgaze.models.encoder_decoder import EncoderDecoder
from holdgaze.models.hardware import device

_CONCLUDE = (
    '{}\n\nBased on the paragraph above can we conclude that "{}"?\n\n'
    "OPTIONS:\n- yes\n- it is not possible to tell\n- no"
)


class CrossEncoder(NLIClassifier):
    def __init__(self, folder: str) -> None:
        model = AutoModelForSequenceClassification.from_pretrained(folder, dtype="float32")
        super().__init__(model.config.id2label)
        self._model = model.to(device())
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._chat = Chat(self._tokenizer)

    @torch.no_grad()
    def _probabilities(self, premise: str, hypothesis: str) -> list[float]:
        pair = map(self._chat.inert, (premise, hypothesis))
        inputs = self._tokenizer(*pair, truncation=True, max_length=NLI_WINDOW, return_tensors="pt")
        return list(self._model(**inputs.to(self._model.device)).logits[0].softmax(-1).tolist())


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
