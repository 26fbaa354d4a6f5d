"""The retriever as a tool."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from holdgaze.core.dating import in_words
from holdgaze.core.filters import Condition
from holdgaze.core.pictures import Picture
from holdgaze.core.records import Hit
from holdgaze.core.selection import to_offer
from holdgaze.core.words import terms
from holdgaze.search.ranking import search
from holdgaze.search.signals import appraise, with_reranker_odds
from holdgaze.store import narrowed
from holdgaze.tools.evidence import Evidence, Scope

_NAME = regex.compile(r"(?<!^)\b\p{Lu}\w+")
SEARCHED = 30
RERANKED = 20
SCORE_PER_LOGIT = 0.1  # of the reranker's
MIN_ANSWERING_LOGIT = -2.0  # from which a passage may answer
MAX_NAMED_DOCUMENTS = 2


@dataclass(frozen=True)
class Search:
    """Rank passages for an LLM, which reads as many as its budget holds."""

    query: str
    under: Sequence[str] = ()  # the documents to search, if not all
    where: Sequence[Condition] = ()
    shows_dates: bool = False  # elsewhere, a model would take a document's date for an event's

    def run(self, scope: Scope) -> Evidence:
        if self.under or self.where:
            scope = replace(scope, store=narrowed(scope.store, self.under, self.where))
        found = find(scope, self.query) if scope.store.count() else []
        found = [*map(_dated, found)] if self.shows_dates else found
        # Search adds the reranker's probability, which can't tell unlikely passages apart.
        best = with_reranker_odds(found[:RERANKED], self.query, scope.models.reranker)
        best.sort(key=lambda hit: -hit.score - SCORE_PER_LOGIT * hit.signals.get("reranker", 0))
        return Evidence([*best, *found[RERANKED:]], found)


@dataclass(frozen=True)
class SearchFew:
    """Find the `k` best passages, or else the few that a small reader can bear."""

    query: str
    pictures: Sequence[Picture] = ()

    def run(self, scope: Scope) -> Evidence:
        found, k = find(scope, self.query, self.pictures), scope.models.settings.k
        hits = appraised(scope, to_offer(found, k), self.query, self.pictures)
        return Evidence(hits, found, is_fixed=bool(k))


def find(scope: Scope, query: str, pictures: Sequence[Picture] = (), depth: int = 0) -> list[Hit]:
    settings = scope.models.settings
    depth = max(depth, settings.k or 0, SEARCHED)
    if (key := (query, depth, *map(id, pictures))) not in scope.searches:
        reranker = scope.models.reranker
        hits = search(scope.store, query, pictures, depth, reranker, graph=settings.graph)
        scope.searches[key] = hits
    return scope.searches[key]


def searches_by_name(question: str, found: Sequence[Hit]) -> list[Search]:
    """Search each document that the question names, for the rest of the question.

    A name is a capitalised word that one document's file name or parties have, and that the
    others hardly mention.
    """
    names = set(terms(" ".join(_NAME.findall(question))))
    named = {hit.path: hit.origin.terms & names for hit in found}
    holders = Counter(word for words in named.values() for word in words)
    mentions = {(word, hit.path) for hit in found for word in names.intersection(terms(hit.text))}
    mentioners = Counter(word for word, path in mentions if word not in named[path])
    telling = {word for word in holders if holders[word] == 1 and mentioners[word] <= 1}
    paths = [path for path, words in named.items() if words & telling]

    def without_name(path: str) -> str:
        return " ".join(word for word in question.split() if named[path].isdisjoint(terms(word)))

    chosen = paths[:MAX_NAMED_DOCUMENTS] if len(named) > 1 else []
    return [Search(without_name(path) or question, [path]) for path in chosen]


def _dated(hit: Hit) -> Hit:
    """Put its date where the writer and the verifier both read it."""
    subject = (
        f"Dated {in_words(hit.date)}. {hit.origin.subject}" if hit.date else hit.origin.subject
    )
    return replace(hit, origin=replace(hit.origin, subject=subject.strip()))


def appraised(
    scope: Scope, hits: Sequence[Hit], question: str, pictures: Sequence[Picture]
) -> list[Hit]:
    embedder = scope.store.required_manifest().picture_embedder
    return appraise(hits, question, pictures, embedder, scope.models.reranker)
