"""One stage of Hit-RAG, from its examples to an adapter."""

import math
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch

from holdgaze.core.progress import Progress
from holdgaze.evaluate.summary import RIGHT
from holdgaze.models.sampling import Sampler, sampler_for
from holdgaze.models.tuning import Tunable
from holdgaze.train import losses, rewards
from holdgaze.train.examples import Example, Row
from holdgaze.train.folder import TrainingFolder
from holdgaze.train.optimising import Loss, batch, optimise, warm_up_and_decay
from holdgaze.train.plan import CONTROL, questions_a_step

_LEARNING_RATES = {"sft": 3e-4, "dpo": 5e-5, "grpo": 5e-5, CONTROL: 1e-4}
# Hit-RAG's four types of sample, by whether the gold is there and whether the reply is right.
_TYPES = {
    (True, True): "right with the gold",
    (False, False): "wrong without it",
    (False, True): "right without it",
    (True, False): "wrong with the gold",
}


@dataclass(frozen=True)
class Stage:
    name: str
    tunable: Tunable
    examples: Sequence[Example]
    steps: int | None  # with None, one pass
    samples: int
    reply_tokens: int
    metric: str
    folder: TrainingFolder
    progress: Progress

    def run(self) -> Row:
        """Train, and return the stage's `log`, its `counts` and the `seconds` that it took."""
        return {"dpo": self._dpo, "grpo": self._grpo}.get(self.name, self._sft)()

    def _sft(self) -> Row:
        def step_losses(step: int) -> Iterator[Loss]:
            return (losses.sft_loss(self.tunable, each) for each in batch(self.examples, step))

        answered = sum(bool(example.gold) for example in self.examples)
        counts = {"answers": answered, "refusals": len(self.examples) - answered}
        return self._optimise(step_losses, self._steps, counts)

    def _dpo(self) -> Row:
        """Sample from the stage before, and make one pass: a few pairs are soon learnt by heart."""
        by_id = {example.question.id: example for example in self.examples}
        sampler = sampler_for(self.tunable)
        file = self.folder.stage(self.name) / "samples.jsonl"
        rows = self.folder.rows(file, "Sampling", by_id, lambda each: self._sampled(each, sampler))
        pairs = [(by_id[row["id"]], row["pair"]) for row in rows if row["pair"]]
        types = Counter(sample["type"] for row in rows for sample in row["samples"])
        standard = sum(bool(example.gold) for example, _ in pairs)
        counts = {"questions": len(rows)} | {name: types[name] for name in _TYPES.values()}
        counts |= {"standard pairs": standard, "adversarial pairs": len(pairs) - standard}

        def step_losses(step: int) -> Iterator[Loss]:
            return (losses.dpo_loss(self.tunable, each, **own) for each, own in batch(pairs, step))

        steps = math.ceil(len(pairs) / questions_a_step())
        return self._optimise(step_losses, steps, counts, sum(row["seconds"] for row in rows))

    def _sampled(self, example: Example, sampler: Sampler) -> Row:
        started, pair = time.perf_counter(), None
        replies = self._draw(example, sampler)
        if preferred := rewards.preference(replies, example, self.metric):
            with torch.no_grad():
                margin = losses.margin(self.tunable, example, *preferred).item()
            pair = {"chosen": preferred[0], "rejected": preferred[1], "reference_margin": margin}
        samples = []
        for reply in replies:
            is_right = rewards.reward(reply, example, self.metric).answer >= RIGHT
            samples.append({"type": _TYPES[bool(example.gold), is_right], "reply": reply})
        return {"samples": samples, "pair": pair, "seconds": time.perf_counter() - started}

    def _grpo(self) -> Row:
        def step_losses(step: int) -> Iterator[Loss]:
            sampler = sampler_for(self.tunable)  # with this step's weights
            for example in batch(self.examples, step):
                replies = self._draw(example, sampler, step)
                earned = [rewards.reward(reply, example, self.metric).total for reply in replies]
                yield from losses.grpo_losses(self.tunable, example, replies, earned)

        return self._optimise(step_losses, self._steps, {"prompts": len(self.examples)})

    @property
    def _steps(self) -> int:
        return self.steps or math.ceil(len(self.examples) / questions_a_step())

    def _draw(self, example: Example, sampler: Sampler, step: int = 0) -> list[str]:
        seed = zlib.crc32(f"{self.name} {step} {example.question.id}".encode())
        return sampler.samples(example.prompt, self.samples, self.reply_tokens, seed)

    def _optimise(
        self,
        step_losses: Callable[[int], Iterable[Loss]],
        steps: int,
        counts: dict[str, int],
        sampling_seconds: float = 0,
    ) -> Row:
        log = optimise(
            {self.tunable.model: _LEARNING_RATES[self.name]},
            step_losses,
            steps,
            self.folder.stage(self.name),
            lambda done, total: self.progress(f"Training: {self.name}", done, total),
            warm_up_and_decay,
        )
        seconds = sampling_seconds + sum(row["seconds"] for row in log)
        return {"counts": counts, "log": log, "seconds": seconds}
