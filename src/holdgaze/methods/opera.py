"""OPERA (Huang et al., "Over-Trust Penalty and Retrospection-Allocation", 2024).

A beam search that distrusts a reply whose later tokens all attend to one earlier token, and goes
back to choose again when that persists. Nothing is certain before the end, so it does not stream.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from holdgaze.core.prompt import Kind, Task
from holdgaze.methods.rag import Rag, rag_prompt
from holdgaze.models.generator import Access
from holdgaze.models.local import LocalReading

if TYPE_CHECKING:
    from holdgaze.models.decoder import DecoderReading
    from holdgaze.models.prefix import Prefix

_SCALE = 50
_EARLY_TOKENS = 10  # too few for a pattern, so attention on the picture is rewarded instead
_MOST_ROLLBACKS = 30


@dataclass(frozen=True)
class _Beam:
    branch: Prefix
    tokens: tuple[int, ...] = ()
    score: float = 0.0
    # For each reply token, its scaled attention from itself on, as the log of their product.
    columns: tuple[float, ...] = ()
    leaders: tuple[int, ...] = ()  # the column that scored highest, after each token

    @property
    def mean_score(self) -> float:
        return self.score / len(self.tokens)


class Opera(Rag):
    name = "opera"
    needs = Access.ATTENTION_SCORES
    needs_picture = True

    beams: int = Field(5, ge=1, le=20, description="1 with `strength=0` gives `rag`.")
    candidates: int = Field(5, ge=1, le=20, description="The tokens tried after each beam.")
    strength: float = Field(1, ge=0, description="The weight of the penalty.")
    patience: int = Field(15, ge=1, description="How often one column may lead before going back.")

    def tokens(self, reading: LocalReading, task: Task) -> Iterator[int]:
        decoder, stops = cast("DecoderReading", reading), reading.generator.stop_tokens
        (start,) = reading.branches([rag_prompt(task)])
        picture = start.positions(Kind.PICTURE, len(task.pictures))
        history = [[_Beam(start)]]  # the live beams at each length
        finished: list[_Beam] = []
        banned: dict[int, set[int]] = defaultdict(set)  # by position
        rollbacks: list[int] = []

        while (beams := history[-1]) and len(history) <= task.max_new_tokens:
            ranked = self._successors(decoder, beams, picture, banned[len(history) - 1])
            finished += [beam for beam in ranked[: self.beams] if beam.tokens[-1] in stops]
            beams = [beam for beam in ranked if beam.tokens[-1] not in stops][: self.beams]
            history.append(beams)
            if not beams or any(done.mean_score >= beams[0].mean_score for done in finished):
                break
            column = self._overtrusted(beams)
            if (
                column is not None
                and max(rollbacks, default=0) <= column < len(history) - 2
                and len(rollbacks) < _MOST_ROLLBACKS
            ):
                rollbacks.append(column)
                banned[column + 1].update(beam.tokens[column + 1] for beam in beams)
                del history[column + 2 :]
                finished = [beam for beam in finished if len(beam.tokens) <= column + 1]

        best = max([*finished, *history[-1]], key=lambda beam: beam.mean_score)
        reading.was_cut = best.tokens[-1] not in stops
        yield from (token for token in best.tokens if token not in stops)

    def _successors(
        self, reading: DecoderReading, beams: Sequence[_Beam], picture: list[int], banned: set[int]
    ) -> list[_Beam]:
        """Every beam followed by each of its likeliest tokens, best first."""
        tried = [self._likeliest(beam, banned) for beam in beams]
        parents = [beam.branch for beam, own in zip(beams, tried, strict=True) for _ in own]
        branches = iter(reading.try_steps(parents, [token for own in tried for token in own]))
        successors = []
        for beam, own in zip(beams, tried, strict=True):
            longer, penalties = zip(
                *(_followed(beam, token, next(branches), picture) for token in own), strict=True
            )
            logits = beam.branch.logits[own]
            scores = (logits - self.strength * logits.new_tensor(penalties)).log_softmax(-1)
            successors += [
                replace(each, score=beam.score + score)
                for each, score in zip(longer, scores.tolist(), strict=True)
            ]
        return sorted(successors, key=lambda beam: -beam.score)

    def _likeliest(self, beam: _Beam, banned: set[int]) -> list[int]:
        ranked = beam.branch.logits.topk(self.candidates + len(banned)).indices.tolist()
        return [token for token in ranked if token not in banned][: self.candidates]

    def _overtrusted(self, beams: Sequence[_Beam]) -> int | None:
        """The column that has led too often in every beam, if there is one."""
        column = Counter(beams[0].leaders).most_common(1)[0][0]
        return column if all(each.leaders.count(column) > self.patience for each in beams) else None


def _followed(beam: _Beam, token: int, branch: Prefix, picture: list[int]) -> tuple[_Beam, float]:
    """The beam with one more token, and that token's penalty."""
    strongest = branch.attention(-1).amax(0)
    row: NDArray[np.float64] = (strongest / strongest.sum()).cpu().double().numpy()
    tokens = (*beam.tokens, token)
    columns = np.array([*beam.columns, 0]) + np.log(_SCALE * row[-len(tokens) :] + 1e-300)
    # A long reply's product would overflow. At e⁸⁰ it outweighs any logit already.
    penalty = 1e-7 * np.exp(min(columns.max(), 80))
    if len(tokens) <= _EARLY_TOKENS:
        penalty = -row[picture].sum()
    leaders = (*beam.leaders, int(columns.argmax()))
    return _Beam(branch, tokens, beam.score, tuple(columns), leaders), float(penalty)
