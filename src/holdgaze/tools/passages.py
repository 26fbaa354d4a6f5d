"""The retriever as a tool: search, then choose the passages that are worth reading."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest

from holdgaze.core.language import language_of
from holdgaze.core.pictures import Picture
from holdgaze.core.records import Hit, values_of
from holdgaze.core.selection import to_offer, worth_reading
from holdgaze.core.sentences import BULLET
from holdgaze.core.words import terms
from holdgaze.search.ranking import search
from holdgaze.search.signals import appraise, with_reranker_odds
from holdgaze.store import neighbour_id
from holdgaze.tools.evidence import Evidence, Scope

SEARCHED = 30
# An LLM gets more than a small model would, and the budget then keeps their best sentences.
_MOST, _MARGIN = 8, 0.35
_POOL, _NEAREST = 6, 4  # to rerank: so many by score and of different files, so many by cosine
_PER_LOG_ODDS, _NO_MATCH = 0.06, -6.0  # lower log odds are all alike
_SAME_FILE = 0.06  # less for each better passage of its file: a list is often spread over several
_LONGEST_LIST = 4  # passages on each side


def find(
    scope: Scope, question: str, pictures: Sequence[Picture] = (), depth: int = 0
) -> list[Hit]:
    settings = scope.models.settings
    depth = max(depth, settings.k or 0, SEARCHED)
    reranker = scope.models.reranker
    return search(scope.store, question, pictures, depth, reranker, graph=settings.graph)


def passages(
    scope: Scope, question: str, pictures: Sequence[Picture], *, for_an_llm: bool
) -> Evidence:
    found, k = find(scope, question, pictures), scope.models.settings.k
    if for_an_llm and not (k or pictures):
        hits = worth_reading(_by_relevance(scope, question, found), _MOST, _MARGIN)
        hits = list({hit.id: hit for hit in [*rest_of_list(scope, hits[:1]), *hits]}.values())
    else:
        hits = to_offer(found, k)
    return Evidence(appraised(scope, hits, question, pictures), found, is_fixed=bool(k))


def appraised(
    scope: Scope, hits: Sequence[Hit], question: str, pictures: Sequence[Picture]
) -> list[Hit]:
    embedder = scope.store.required_manifest().picture_embedder
    return appraise(hits, question, pictures, embedder, scope.models.reranker)


def _by_relevance(scope: Scope, question: str, found: Sequence[Hit]) -> list[Hit]:
    """The best hits and the nearest in meaning, by scores that take in the reranker's log odds.

    Search uses its probability, which can't tell unlikely passages apart. For a list, a comparison
    or another language they all are that.
    """
    nearest = nlargest(_NEAREST, found, key=lambda hit: hit.signals.get("dense", 0))
    each_files_best = {hit.path: hit for hit in reversed(found)}
    firsts = [hit for hit in found if each_files_best[hit.path] is hit][:_POOL]
    reranked = [hit for hit in found if "reranker" in hit.signals]
    # A passage in another language shares no words with the question, and its cosine is lower.
    language = language_of(question)
    foreign = [hit for hit in found if language_of(hit.text, language) != language]
    foreign = nlargest(_NEAREST, foreign, key=lambda hit: hit.signals.get("dense", 0))
    pool = [*found[:_POOL], *nearest, *firsts, *reranked, *foreign]
    pool = list({hit.id: hit for hit in pool}.values())
    pool = with_reranker_odds(pool, question, scope.models.reranker)

    def relevance(hit: Hit) -> float:
        linked = hit.signals.get("graph", 0) / 2
        return hit.score - linked + _PER_LOG_ODDS * max(hit.signals.get("reranker", 0), _NO_MATCH)

    pool.sort(key=relevance, reverse=True)
    labels = {hit.path: hit.origin.terms.intersection(terms(question)) for hit in pool}
    holders = Counter(word for words in labels.values() for word in words)
    rerankers_best = max(pool, key=lambda hit: hit.signals.get("reranker", 0), default=None)
    ranked = []
    for at, hit in enumerate(pool):
        better = sum(each.path == hit.path for each in pool[:at])
        score = relevance(hit) - _SAME_FILE * better
        is_named = not better and any(holders[word] == 1 for word in labels[hit.path])
        if is_named or hit is rerankers_best:  # each side of a comparison; another language
            score = max(score, relevance(pool[0]) - _MARGIN / 2)
        ranked.append(replace(hit, score=score))
    return sorted(ranked, key=lambda hit: -hit.score)


def rest_of_list(scope: Scope, hits: list[Hit]) -> list[Hit]:
    """The hit, and the passages over which its list or procedure goes on."""
    for direction in (1, -1) if hits else ():
        edge = best = hits[0]
        for _ in range(_LONGEST_LIST):
            id = neighbour_id(edge.id, direction)
            if not (id and (entries := scope.store.entries([id]))):
                break
            other = Hit(
                **values_of(entries[0].passage),
                score=best.score,
                origin=best.origin,
                metadata=best.metadata,
            )
            first, second = (edge, other)[::direction]
            opening = second.text.removeprefix(second.title).lstrip()
            ending = first.text.rpartition("\n")[2]
            is_open = BULLET.match(ending) or ending.endswith((":", "："))
            if not (other.title == best.title and is_open and BULLET.match(opening)):
                break
            hits.append(edge := other)
    return hits
