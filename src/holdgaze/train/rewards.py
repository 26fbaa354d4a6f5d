"""How good a sampled reply is: Hit-RAG's R_ans for its answer, and R_disc for its selection."""

from collections.abc import Sequence
from typing import NamedTuple

from holdgaze.answer.forms import REFUSAL
from holdgaze.core.words import terms
from holdgaze.evaluate import metrics
from holdgaze.evaluate.summary import RIGHT
from holdgaze.methods import quoting
from holdgaze.train.examples import Example

SELECTION_WEIGHT = 0.5


class Reward(NamedTuple):
    answer: float
    selection: float  # the F1 of the passages that it quotes, against the gold

    @property
    def total(self) -> float:
        return self.answer + SELECTION_WEIGHT * self.selection


def reward(text: str, example: Example, metric: str) -> Reward:
    """Score a reply. With no evidence only a refusal earns anything: the rest can't be cited."""
    reply = quoting.parse(text, [passage["text"] for passage in example.passages])
    refuses, gold = REFUSAL in terms(reply.answer), example.gold
    if refuses or not gold:
        is_right = refuses and not gold
        return Reward(float(is_right), float(is_right))
    selected = {at for at, score in enumerate(reply.scores or ()) if score}
    selection = 2 * len(selected & gold) / (len(selected) + len(gold))
    return Reward(metrics.score(metric, example.question, reply.answer), selection)


def preference(replies: Sequence[str], example: Example, metric: str) -> tuple[str, str] | None:
    """Pair the best of the right replies with the worst of the wrong, if there are both."""
    rewards = {reply: reward(reply, example, metric) for reply in replies}
    best, worst = (pick(rewards, key=rewards.__getitem__) for pick in (max, min))
    return (best, worst) if rewards[best].answer >= RIGHT > rewards[worst].answer else None
