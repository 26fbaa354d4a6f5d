"""Holds the replies that TRL draws for GRPO to the limit on digits that answering has."""

import math
from typing import Any

from torch import Tensor
from transformers import LogitsProcessorList

from holdgaze.core.adapters import ReplyFormat


def sample_in_format(model: Any, tokenizer: Any, reply_format: ReplyFormat) -> None:
    """TRL has no option for a logits processor, but it draws with the model's `generate`."""
    numbers = {text: id for text, id in tokenizer.get_vocab().items() if text.isdigit()}
    unlimited = model.generate

    def generate(*, input_ids: Tensor, **options: Any) -> Any:
        def limit(so_far: Tensor, scores: Tensor) -> Tensor:
            for row, reply in enumerate(tokenizer.batch_decode(so_far[:, input_ids.shape[1] :])):
                for text, id in numbers.items():
                    if not reply_format.allows(reply_format.passages, reply + text):
                        scores[row, id] = -math.inf
            return scores

        return unlimited(
            input_ids=input_ids, logits_processor=LogitsProcessorList([limit]), **options
        )

    model.generate = generate
