"""Only a verdict's first token is ever read, so only that is drawn and learnt from.

A chat model goes on after its "Yes". Teaching it to stop there would take most of the loss.
"""

from typing import Any

from torch import Tensor

from holdgaze.methods.judge import ASKED


def learn_first_token(trainer: Any, tokenizer: Any) -> None:
    """For TRL's DPO."""
    collate = trainer.data_collator

    def masked(rows: Any) -> Any:
        batch = collate(rows)
        for ids, is_reply in zip(batch["input_ids"], batch["completion_mask"], strict=True):
            if ASKED in tokenizer.decode(ids):
                is_reply[int(is_reply.argmax()) + 1 :] = 0
        return batch

    trainer.data_collator = masked


def draw_first_token(model: Any, tokenizer: Any) -> None:
    """TRL has one length for all replies, but it draws a prompt's with the model's `generate`."""
    unlimited = model.generate

    def generate(*, input_ids: Tensor, **options: Any) -> Any:
        if ASKED in tokenizer.decode(input_ids[0]):
            options["max_new_tokens"] = 1
        return unlimited(input_ids=input_ids, **options)

    model.generate = generate
