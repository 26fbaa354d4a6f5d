"""An extractive reader that may find no answer, as one tuned on SQuAD 2.0 does."""

import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from holdgaze.models.chat import Chat
from holdgaze.models.hardware import device
from holdgaze.models.precision import dtype_for

_LONGEST_SPAN = 30  # tokens


class SpanReader:
    def __init__(self, folder: str) -> None:
        model = AutoModelForQuestionAnswering.from_pretrained(folder, dtype=dtype_for(folder))
        self._model = model.to(device())
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._chat = Chat(self._tokenizer)

    @torch.no_grad()
    def log_odds(self, evidence: str, question: str) -> float:
        """That some span of the evidence is the answer, against none."""
        pair = map(self._chat.inert, (question.strip(), evidence))
        inputs = self._tokenizer(*pair, truncation=True, max_length=512, return_tensors="pt")
        inside = torch.tensor([part == 1 for part in inputs.sequence_ids()], device=device())
        output = self._model(**inputs.to(device()))
        spans = output.start_logits[0, :, None].float() + output.end_logits[0]  # (start, end)
        allowed = (inside[:, None] & inside).triu().tril(_LONGEST_SPAN)
        return float(spans[allowed].logsumexp(0) - spans[0, 0])  # the first token stands for none
