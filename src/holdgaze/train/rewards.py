"""GRPO's rewards: R_ans for an answer, and R_disc for a verdict."""

from holdgaze.core.adapters import Reply
from holdgaze.evaluate import metrics
from holdgaze.evaluate.summary import RIGHT
from holdgaze.methods.judge import NO, YES
from holdgaze.train.examples import Example


def is_right(reply: Reply, example: Example, metric: str) -> bool:
    return metrics.score(metric, example.question, reply.answer) >= RIGHT


def reward(reply: str, example: Example, passage: int | None, metric: str) -> float:
    """An answer earns its score. A verdict on `passage` earns its agreement with the reference."""
    if passage is None:
        return metrics.score(metric, example.question, Reply.parse(reply).answer)
    judged = example.passages[passage]
    # A distractor that the reference rates highly may be relevant, so it counts as half at most.
    relevance = 1.0 if judged["gold"] else judged["relevance"] / 2
    return {YES: relevance, NO: 1 - relevance}.get(reply.strip().title(), 0.0)
