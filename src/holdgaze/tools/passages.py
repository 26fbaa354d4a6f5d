"""The retriever as a tool: search, then choose the passages that are worth reading."""

from collections.abc import Sequence

from holdgaze.core.pictures import Picture
from holdgaze.core.records import Hit, values_of
from holdgaze.core.selection import to_offer, worth_reading
from holdgaze.core.sentences import BULLET
from holdgaze.search.ranking import search
from holdgaze.search.signals import appraise
from holdgaze.store import neighbour_id
from holdgaze.tools.evidence import Evidence, Scope

SEARCHED = 30
# An LLM gets more than a small model would, and the budget then keeps their best sentences.
_MOST_FOR_AN_LLM, _MARGIN_FOR_AN_LLM = 8, 0.3
_LONGEST_LIST = 4  # passages on each side


def find(
    scope: Scope, question: str, pictures: Sequence[Picture] = (), depth: int = 0
) -> list[Hit]:
    settings = scope.models.settings
    depth = max(depth, settings.k or 0, SEARCHED)
    reranker = scope.models.reranker
    return search(
        scope.store, question, pictures, depth, reranker, scope.under, graph=settings.graph
    )


def passages(
    scope: Scope, question: str, pictures: Sequence[Picture], *, for_an_llm: bool
) -> Evidence:
    found, k = find(scope, question, pictures), scope.models.settings.k
    if for_an_llm and not (k or pictures):
        hits = worth_reading(found, _MOST_FOR_AN_LLM, _MARGIN_FOR_AN_LLM)
        hits = list({hit.id: hit for hit in [*_rest_of_list(scope, hits[:1]), *hits]}.values())
    else:
        hits = to_offer(found, k)
    return Evidence(appraised(scope, hits, question, pictures), found, is_fixed=bool(k))


def appraised(
    scope: Scope, hits: Sequence[Hit], question: str, pictures: Sequence[Picture]
) -> list[Hit]:
    embedder = scope.store.required_manifest().picture_embedder
    return appraise(hits, question, pictures, embedder, scope.models.reranker)


def _rest_of_list(scope: Scope, hits: list[Hit]) -> list[Hit]:
    """The hit, and the passages over which its list or procedure goes on."""
    for direction in (1, -1) if hits else ():
        edge = best = hits[0]
        for _ in range(_LONGEST_LIST):
            id = neighbour_id(edge.id, direction)
            if not (id and (entries := scope.store.entries([id]))):
                break
            other = Hit(**values_of(entries[0].passage), score=best.score, origin=best.origin)
            first, second = (edge, other)[::direction]
            opening = second.text.removeprefix(second.title).lstrip()
            ending = first.text.rpartition("\n")[2]
            is_open = BULLET.match(ending) or ending.endswith((":", "："))
            if not (other.title == best.title and is_open and BULLET.match(opening)):
                break
            hits.append(edge := other)
    return hits
