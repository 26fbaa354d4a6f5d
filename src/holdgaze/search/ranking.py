"""From raw signals to one score.

The question gives each passage a relevance from 0 to 1, and the photo adds to that. The reranker
sees only the question, so it moves only the relevance and can't undo a clear match with the photo.
docs/benchmarks.md has the measurements behind the weights.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from heapq import nlargest

from holdgaze.core.pictures import Picture
from holdgaze.core.records import Hit
from holdgaze.core.selection import probability
from holdgaze.core.tracing import stage
from holdgaze.core.words import terms
from holdgaze.models.protocols import Reranker
from holdgaze.search.graph import walk
from holdgaze.search.matching import UNRELATED_Z, photo_score, with_rivalry
from holdgaze.search.names import named_files, place_named, with_named_folders
from holdgaze.search.origins import with_origins
from holdgaze.search.signals import gather, unscored_hits
from holdgaze.store import Store

DEPTH = 50
_TEXT_WEIGHTS = {"keyword": 0.35, "dense": 0.35}
# About what lies between a search's best cosine and its fiftieth, with the default embedder.
_USUAL_SPREAD = 0.1
_RERANKER_WEIGHT = 0.3
_MOST_RERANKED = 10
_LABELLED = 30  # hits whose documents are looked up
_NAMED_WEIGHT = 0.3
_ONLY_NAMED_WEIGHT = 0.5  # for a word that no hit's text has
_GRAPH_WEIGHT = 0.6
_WELL_LINKED = 0.2  # the PageRank that earns all of that weight
_COMPLETING = 6  # times more, for a passage with all that the best hit lacks of the question
_MOST_LINKED = 30
_TELLING = 0.02  # a smaller gain is not why a passage was found

_DESCRIBED = (UNRELATED_Z, 5.1)


@stage("search")
def search(
    store: Store,
    query: str,
    pictures: Sequence[Picture],
    k: int,
    reranker: Reranker | None,
    *,
    graph: bool = True,
) -> list[Hit]:
    query = query.strip()
    depth = max(k, DEPTH)
    named = named_files(store, query)
    hits = fuse(gather(store, query, pictures, depth, named))
    paths = {*named, *(hit.path for hit in hits[:_LABELLED])}
    labelled = with_origins(store, [hit for hit in hits if hit.path in paths])
    hits = _best_first([*labelled, *(hit for hit in hits if hit.path not in paths)])
    hits = _without_copies(_with_named_documents(hits, query), query)
    if query and reranker:
        hits = rerank(hits, query, reranker)
        if pictures:
            hits = _with_the_section_asked_about(hits, query, reranker)
    # With a photo, the question's words don't say what is meant, so nor do the names near them.
    if graph and hits and query and not pictures:
        hits = _without_copies(with_linked(store, query, hits), query)
    return with_origins(store, hits[:k])


def fuse(hits: Sequence[Hit]) -> list[Hit]:
    """BM25 and cosines have no fixed scale, so each is stretched over this query's best hits."""
    cosines = nlargest(DEPTH, (hit.signals["dense"] for hit in hits if "dense" in hit.signals))
    best = max(cosines, default=0)
    # Among a few hits, a trifling difference in cosine must not be stretched.
    least_spread = _USUAL_SPREAD if len(cosines) < DEPTH else 0
    ranges = {
        "keyword": (0.0, max((hit.signals.get("keyword", 0) for hit in hits), default=0)),
        # BM25 is 0 for no match. A cosine has no such point, so the last candidate's stands in.
        "dense": (min([*cosines, best - least_spread]), best),
    }

    def score(signals: Mapping[str, float]) -> float:
        relevance = sum(
            _TEXT_WEIGHTS[name] * _stretch(signals[name], *ranges[name])
            for name in ranges
            if name in signals
        )
        if "dense" not in signals:  # far down a long table, where only keywords find a row
            relevance *= sum(_TEXT_WEIGHTS.values()) / _TEXT_WEIGHTS["keyword"]
        relevance = max(relevance, _stretch(signals.get("described_z", 0), *_DESCRIBED))
        return relevance + photo_score(signals)

    return _best_first(replace(hit, score=score(hit.signals)) for hit in with_rivalry(hits))


def _with_named_documents(hits: list[Hit], query: str) -> list[Hit]:
    """Raise the passages of a document that the query names, where they don't name it too.

    A word counts as far as it tells one document from the others that were found.
    """
    held = Counter(word for hit in hits for word in set(terms(hit.text)))
    asked = {word for word in terms(query) if held[word] <= max(len(hits) / 2, 2)}  # not "the"
    labels = {hit.path: hit.origin.terms & asked for hit in hits if hit.origin.name}
    places = {(word, place_named(path, word)) for path, words in labels.items() for word in words}
    holders = Counter(word for word, _ in places)

    def raised(hit: Hit) -> Hit:
        if not (lacking := labels.get(hit.path, frozenset()).difference(terms(hit.text))):
            return hit
        share = min(sum(1 / holders[word] for word in lacking), 1)
        weight = _NAMED_WEIGHT if all(held[word] for word in lacking) else _ONLY_NAMED_WEIGHT
        return replace(with_named_folders(hit, lacking), score=hit.score + weight * share)

    return _best_first(map(raised, hits)) if holders and len(labels) > 1 else hits


def _without_copies(hits: Sequence[Hit], query: str) -> list[Hit]:
    """Keep the best copy of each passage, and any from another file that the query names."""
    asked, kept = set(terms(query)), []
    named: dict[object, set[str]] = {}  # for each passage, the query's words that its files have
    for hit in hits:
        copy, own = (hit.text, hit.picture, hit.start_s), asked & hit.origin.terms
        if copy not in named or own - named[copy]:
            kept.append(hit)
        named.setdefault(copy, set()).update(own)
    return kept


@stage("rerank")
def rerank(hits: Sequence[Hit], query: str, reranker: Reranker) -> list[Hit]:
    """Only hits that the reranker could lift to first place are worth its time."""
    rivals = [hit for hit in hits[:_MOST_RERANKED] if hit.score >= hits[0].score - _RERANKER_WEIGHT]
    odds = reranker.log_odds(query, [hit.with_origin for hit in rivals])
    reranked = (
        replace(
            hit,
            score=hit.score + _RERANKER_WEIGHT * probability(log_odds),
            signals={**hit.signals, "reranker": log_odds},
        )
        for hit, log_odds in zip(rivals, odds, strict=True)
    )
    return _best_first([*reranked, *hits[len(rivals) :]])


def with_linked(store: Store, query: str, hits: Sequence[Hit]) -> list[Hit]:
    """Raise what the graph reaches, the more if it has words of the question that the best lacks.

    Nothing passes the best hit, which is often the only one that a question needs.
    """
    reached = walk(store, query, hits)
    ids = nlargest(_MOST_LINKED, reached, key=lambda id: reached[id].mass)
    best, *others = hits
    new = store.entries(set(ids) - {hit.id for hit in hits})
    others += unscored_hits(new, {}, {})
    lacking = set(terms(query)) - set(terms(best.text))
    held = {hit.id: lacking.intersection(terms(hit.text)) for hit in others}
    holders = Counter(word for words in held.values() for word in words)
    rarity = {word: math.log((len(others) + 1) / count) for word, count in holders.items()}

    def raised(hit: Hit) -> Hit:
        if hit.id not in ids:
            return hit
        reach = reached[hit.id]
        rest = sum(rarity[word] for word in held[hit.id]) / (sum(rarity.values()) or 1)
        gain = _GRAPH_WEIGHT * min(reach.mass / _WELL_LINKED, 1) * (1 + _COMPLETING * rest)
        if (gap := best.score - hit.score) <= 0:
            return hit
        gain = gap * -math.expm1(-gain / gap)
        signals = {**hit.signals, "graph": gain}
        chain = reach.chain if gain >= _TELLING else ()
        return replace(hit, score=hit.score + gain, signals=signals, chain=chain)

    return [best, *_best_first(map(raised, others))]


def _with_the_section_asked_about(hits: list[Hit], query: str, reranker: Reranker) -> list[Hit]:
    """A photo may only say which manual is meant, and the question which part of it.

    If another passage of the best hit's file clearly answers the question, it comes a close second.
    """
    same_file = [hit for hit in hits if hit.path == hits[0].path]
    asked = max(same_file, key=lambda hit: hit.signals.get("dense", 0), default=None)
    if asked is None or asked is hits[0] or reranker.log_odds(query, [asked.with_origin])[0] < 0:
        return hits
    second = replace(asked, score=max(asked.score, hits[0].score - 0.01))
    return _best_first(second if hit is asked else hit for hit in hits)


def found_by_its_picture(hit: Hit) -> bool:
    """Whether the question describes the hit's picture, or the hit has nothing else to offer."""
    described = _stretch(hit.signals.get("described_z", 0), *_DESCRIBED)
    decided = described > 0.5 and described >= hit.score - _RERANKER_WEIGHT
    return hit.picture is not None and (decided or "dense" not in hit.signals)


def is_described(hit: Hit) -> bool:
    """Whether its picture has more to do with the question than unrelated ones have."""
    return hit.signals.get("described_z", 0) > _DESCRIBED[0]


def _stretch(value: float, low: float, high: float) -> float:
    return 1.0 if value >= high else max(value - low, 0) / (high - low or 1)


def _best_first(hits: Iterable[Hit]) -> list[Hit]:
    # Below their floors the photo's signals still order the passages of a search by photo alone.
    return sorted(
        hits,
        key=lambda hit: (
            -hit.score,
            -hit.signals.get("title", 0),
            -hit.signals.get("dense", 0),
            len(hit.path),  # a copy has a longer name
            hit.path,
            hit.id,
        ),
    )
