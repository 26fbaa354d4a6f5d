"""How many passages to give the generator."""

from collections.abc import Sequence

from holdgaze.records import Hit

SEARCHED = 5
_MARGIN = 0.1


def worth_reading(hits: Sequence[Hit]) -> list[Hit]:
    """The best hit and its close rivals. Each needless passage makes a small model read worse."""
    chosen: list[Hit] = []
    for hit in hits[:SEARCHED]:
        if hit.score >= hits[0].score - _MARGIN and not any(_same(hit, other) for other in chosen):
            chosen.append(hit)
    return chosen


def _same(hit: Hit, other: Hit) -> bool:
    """A copy of a file, or a picture file that a document also shows."""
    return hit.text == other.text or (hit.picture is not None and hit.picture == other.picture)
