"""SFT: the answer by its tokens, and the verdicts by their order.

Taught yes or no on each passage alone, a model that can judge first evens out its verdicts, and
loses its ranking on the way. So a question's verdicts compete in one softmax, as a reranker's
scores do (Gao et al. 2021), and how readily it says yes carries no loss.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from holdgaze.core.pictures import load_pictures
from holdgaze.methods.judge import NO, YES
from holdgaze.models.tuning import Tunable


class SupervisedTrainer(transformers.Trainer):
    """An item of its data set is one question's rows: the verdicts, and then the answer."""

    def __init__(self, tunable: Tunable, **options: Any) -> None:
        super().__init__(tunable.model, data_collator=lambda batch: {"rows": batch[0]}, **options)
        self._tunable = tunable
        self._yes, self._no = (tunable.reply_tokens(each)[0] for each in (YES, NO))

    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Tensor:
        *verdicts, answer = inputs["rows"]
        pictures = load_pictures(answer["image"] or None)

        def log_probs(row: Mapping[str, Any], said: Sequence[int]) -> Tensor:
            given = self._tunable.inputs(row["prompt"], pictures, said)
            logits: Tensor = model(**given, logits_to_keep=len(said) + 1, use_cache=False).logits
            return logits[0].float().log_softmax(-1)  # (said + 1, vocabulary)

        reply = self._tunable.reply_tokens(answer["completion"])
        answering = -log_probs(answer, reply[:-1])[range(len(reply)), reply].mean()
        judged = torch.stack([log_probs(row, [])[0, [self._yes, self._no]] for row in verdicts])
        return answering + verdict_loss(judged, [row["completion"] == YES for row in verdicts])


def verdict_loss(log_probs: Tensor, is_gold: Sequence[bool]) -> Tensor:
    """From those of yes and no, (passages, 2). Each gold passage must beat all the distractors."""
    odds, gold = log_probs[:, 0] - log_probs[:, 1], torch.tensor(is_gold)
    ranking = [torch.cat([own[None], odds[~gold]]).logsumexp(0) - own for own in odds[gold]]
    says_neither = -log_probs.logsumexp(1).mean()
    return torch.stack(ranking).mean() + says_neither
