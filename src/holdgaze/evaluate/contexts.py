"""The passages that a question is asked with: found or given, from a corpus or the user's index."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from holdgaze.answer.agent import Agent
from holdgaze.answer.counting import from_tracks
from holdgaze.errors import InputError
from holdgaze.evaluate.answers import paths
from holdgaze.evaluate.corpus import GivenPassages, index_corpus
from holdgaze.evaluate.datasets import Dataset, Question
from holdgaze.evaluate.evidence import evidence, with_indexed_paths
from holdgaze.evaluate.metrics import contains
from holdgaze.indexing.embedding import require_same_embedders
from holdgaze.methods import Method
from holdgaze.pictures import Picture
from holdgaze.progress import Progress
from holdgaze.records import Answer, Hit, Step, values_of
from holdgaze.search.ranking import search
from holdgaze.search.signals import appraise
from holdgaze.selection import to_offer
from holdgaze.settings import Settings
from holdgaze.store import Store

CONTEXTS = ("retrieved", "gold", "mixed", "noise")
_SEARCHED = 30


@dataclass(frozen=True)
class Offer:
    found: list[Hit]
    hits: list[Hit]  # those of them that every method gets
    steps: list[Step] = field(default_factory=list)
    seconds: float = 0  # that the agent took


class Contexts:
    def __init__(self, dataset: Dataset, context: str, settings: Settings) -> None:
        """It loads no model, so that a fault in the request shows at once."""
        if context not in CONTEXTS:
            raise InputError(f"Unknown context {context!r}. Choose from {', '.join(CONTEXTS)}.")
        if context != "retrieved" and not any(each.given(context) for each in dataset.questions):
            raise InputError(
                f"No question lists the passages that the context {context} needs. "
                "Add `gold` or `distractors`, or use --context retrieved."
            )
        if settings.agent and context != "retrieved":
            raise InputError("The agent searches, so it needs --context retrieved.")
        self._dataset, self._context, self._settings = dataset, context, settings
        self._given = GivenPassages(dataset, settings)
        self._store: Store | None = None
        self.are_given = context != "retrieved"
        self.questions = dataset.questions
        self.index_digest = None  # of the user's own
        if not dataset.corpus and (
            manifest := (store := Store(settings.index, settings.adapter)).manifest()
        ):
            require_same_embedders(manifest, settings)
            self._store = store
            self.questions = with_indexed_paths(dataset.questions, self._files)
            held = sorted((file.path, file.digest) for file in self._files.values())
            built = replace(manifest, format=1)  # a run outlives an upgrade of the index
            self.index_digest = hashlib.sha256(ascii([built, held]).encode()).hexdigest()
        self.has_passages = bool(dataset.corpus or (self._store and self._store.count()))

    def prepare(self, folder: Path, progress: Progress) -> Store | None:
        """What is searched. The corpus is indexed in `folder`, if it is to be."""
        if self._context == "retrieved" and self._dataset.corpus and not self._store:
            self._store = index_corpus(self._dataset, folder, self._settings, progress)
        return self._store

    def offer(self, question: Question, pictures: Sequence[Picture], *, scored: bool) -> Offer:
        """Given passages are scored only if `scored`, since that takes three models."""
        if not self.has_passages:
            return Offer([], [])
        if self._context == "retrieved":
            found = self._search(question, pictures)
            return Offer(found, to_offer(found, self._settings.k))
        given = question.given(self._context)
        if scored and not self._store:
            hits = self._given.scored(given, question.question, pictures)
        else:
            hits = self._given_hits(question, given, pictures)
        return Offer(hits, hits)

    def evidence(self, question: Question) -> list[Hit]:
        """A passage of each gold item or file: one that holds the answer, if any does."""
        if not self._store:
            return self._given.unscored(question.gold)
        answers, hits = question.answers or [], []
        for path in question.gold:
            scores = self._store.match(" ".join([question.question, *answers]), _SEARCHED, [path])
            passages = [each.passage for each in self._store.entries(scores)] or [
                each.passage for _, own in self._store.contents([path]) for each in own
            ]
            fits = {
                each.id: (contains(each.text, answers), scores.get(each.id, 0)) for each in passages
            }
            if passages:
                hits.append(
                    Hit(**values_of(max(passages, key=lambda each: fits[each.id])), score=0)
                )
        return hits

    def _given_hits(
        self, question: Question, ids: Sequence[str], pictures: Sequence[Picture] = ()
    ) -> list[Hit]:
        """Items of the corpus, or the user's files, each of which gives its best passage."""
        if self._dataset.corpus or not self._store:
            return self._given.unscored(ids)
        files = [path for path in ids if path in self._files]
        found = self._search(question, pictures, files) if files else []
        best = {hit.path: hit for hit in reversed(found)}
        return [best[path] for path in files if path in best]

    def agents_offer(
        self, question: Question, pictures: Sequence[Picture], method: Method
    ) -> Offer:
        if not self._store:
            return Offer([], [])
        started = time.perf_counter()
        agent = Agent(self._store, self._settings, (), question.question, pictures, method)
        steps = list(agent.steps())
        return Offer(agent.found, agent.read, steps, time.perf_counter() - started)

    def counted(self, question: Question) -> Answer | None:
        """What `ask` would answer from the tracks of the user's videos."""
        if self._dataset.corpus or self.are_given or question.image or not self._store:
            return None
        answer = from_tracks(self._store, question.question, self._settings)
        return answer if answer and not answer.abstained else None

    def appraised(
        self, hits: Sequence[Hit], question: Question, pictures: Sequence[Picture]
    ) -> list[Hit]:
        manifest = self._store.required_manifest() if self._store else self._given.manifest
        models = manifest.picture_embedder, self._settings.reranker
        return appraise(hits, question.question, pictures, *models)

    def row(self, question: Question, offer: Offer) -> dict[str, Any]:
        """For retrieved.jsonl."""
        known = self._dataset.corpus or self._files
        whole_items = bool(self._dataset.corpus)
        indexed, marks = evidence(question, offer.hits, known, self._store, whole_items=whole_items)
        return {
            "id": question.id,
            "passages": paths(offer.found),
            "indexed": indexed,
            "offered": [
                {"id": hit.path, "text": hit.text, "gold": gold}
                for hit, gold in zip(offer.hits, marks, strict=True)
            ],
            "steps": [
                {"where": step.where, "query": step.query, "found": paths(step.found)}
                for step in offer.steps
            ],
        }

    def _search(
        self, question: Question, pictures: Sequence[Picture], under: Sequence[str] = ()
    ) -> list[Hit]:
        """Deep enough to rank ten different items, though a long one can fill many places."""
        assert self._store
        depth = max(self._settings.k or 0, _SEARCHED)
        while True:
            found = search(
                self._store,
                question.question,
                pictures,
                depth,
                self._settings.reranker,
                under,
                graph=self._settings.graph,
            )
            if len(found) < depth or len(paths(found)) >= min(len(under) or 10, 10):
                return found
            depth *= 4

    @cached_property
    def _files(self) -> dict[str, Any]:
        files = self._store.files() if self._store else {}
        return {path: record for path, record in files.items() if record.passages}
