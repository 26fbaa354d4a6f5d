"""DoLa (Chuang et al., "Decoding by Contrasting Layers", 2024).

Early layers are read through the output head. Of these, the one that diverges most from the last
layer is subtracted from it: log p_last − log p_early, among the tokens that the last finds likely.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, cast

from pydantic import Field

from holdgaze.core.prompt import Task
from holdgaze.methods.logits import divergence, plausible
from holdgaze.methods.rag import Rag, rag_prompt
from holdgaze.models.generator import Access
from holdgaze.models.local import LocalReading

if TYPE_CHECKING:
    from torch import Tensor

    from holdgaze.models.decoder import DecoderReading
    from holdgaze.models.prefix import Prefix


class Dola(Rag):
    name = "dola"
    needs = Access.EARLY_LAYERS

    cut: float = Field(
        0.1, gt=0, le=1, description="The least share of the top probability. 1 gives `rag`."
    )

    def tokens(self, reading: LocalReading, task: Task) -> Iterator[int]:
        decoder = cast("DecoderReading", reading)

        def rule(only: Sequence[Prefix]) -> Tensor:
            (branch,) = only
            # The even layers of the lower half. With tied weights, layer 0 only echoes its token.
            first = 2 if decoder.generator.ties_embeddings else 0
            layers = range(first, len(branch.hidden) // 2, 2) or [len(branch.hidden) // 2]
            early = decoder.early_logits(branch, layers)
            premature = early[divergence(early, branch.logits).argmax()]
            gain = branch.logits.log_softmax(-1) - premature.log_softmax(-1)
            return plausible(gain, branch.logits, self.cut)

        return reading.decode(reading.branches([rag_prompt(task)]), rule, task.max_new_tokens)
