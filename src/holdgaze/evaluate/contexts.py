"""The passages that a question is asked with: found or given, from a corpus or the user's index."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from holdgaze import readers
from holdgaze.answer.pipeline import Pipeline
from holdgaze.answer.plan import standalone
from holdgaze.answer.records import Plan, Query
from holdgaze.core.errors import InputError
from holdgaze.core.history import Turn
from holdgaze.core.pictures import Picture, load_pictures
from holdgaze.core.progress import Progress
from holdgaze.core.records import Excerpt, Hit, Step, values_of
from holdgaze.core.selection import to_offer
from holdgaze.core.settings import Settings
from holdgaze.evaluate.answers import paths
from holdgaze.evaluate.corpus import GivenPassages, index_corpus
from holdgaze.evaluate.datasets import Dataset, Question
from holdgaze.evaluate.evidence import evidence, is_written, with_indexed_paths
from holdgaze.evaluate.metrics import contains
from holdgaze.indexing.embedding import require_same_embedders
from holdgaze.indexing.sync import sync
from holdgaze.methods import Method
from holdgaze.methods.auto import Auto
from holdgaze.methods.swap import Swap
from holdgaze.methods.writer import pipeline_for
from holdgaze.models.bundle import Models
from holdgaze.search.origins import with_origins
from holdgaze.search.signals import appraise
from holdgaze.store import Store, narrowed
from holdgaze.tools.evidence import Evidence, Scope
from holdgaze.tools.search import SEARCHED, find

CONTEXTS = ("retrieved", "gold", "mixed", "noise")
_TABLE_READERS = {"delimited", "spreadsheet"}


class Contexts:
    def __init__(
        self, dataset: Dataset, context: str, settings: Settings, models: Models | None = None
    ) -> None:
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
        self._dataset, self.context, self._settings = dataset, context, settings
        self.models = models or Models(settings)
        self._given = GivenPassages(dataset, settings)
        self._store: Store | None = None
        self.are_given = context != "retrieved"
        self.questions = dataset.questions
        self.index_digest = None  # of the user's own
        if dataset.files:
            files = [str(path) for path in dataset.files.rglob("*")]
            self.questions = with_indexed_paths(dataset.questions, files)
        elif not dataset.corpus and (
            manifest := (store := Store(settings.index, settings.adapter)).manifest()
        ):
            require_same_embedders(manifest, settings)
            self._store = store
            self.questions = with_indexed_paths(dataset.questions, self._files, store.files())
            held = sorted((file.path, file.digest) for file in self._files.values())
            built = replace(manifest, format=1)  # a run outlives an upgrade of the index
            self.index_digest = hashlib.sha256(ascii([built, held]).encode()).hexdigest()
        self.has_passages = bool(
            dataset.corpus or dataset.files or (self._store and self._store.count())
        )

    def require_passages(self) -> None:
        if not self.has_passages:
            raise InputError(
                f"{self._dataset.name} has no passages of its own, and the index at "
                f"{self._settings.index} has none either. Index your files, or give --index, "
                "--corpus or --methods closed."
            )

    def prepare(self, folder: Path, progress: Progress) -> Store | None:
        """What is searched. The corpus is indexed in `folder`, if it is to be."""
        if self.context == "retrieved" and self._dataset.corpus and not self._store:
            self._store = index_corpus(self._dataset, folder, self._settings, progress)
        elif self._dataset.files and not self._store:
            self._store = Store(folder, self._settings.adapter)
            sync(self._store, [self._dataset.files], self._settings, progress, own={})
        self._unbuilt = Store(folder)
        return self._store

    def as_asked(self, question: Question, settings: Settings) -> Pipeline:
        """Set up what `ask` would for this question."""
        scope = self._scope([question.under] if question.under else [], settings)
        return pipeline_for(scope, _query(question), [Auto()])

    def about_the_evidence(self, question: Question) -> dict[str, bool]:
        """Tell whether the answer stands in a passage, and whether its files are all tables."""
        store = self._store or self._unbuilt
        readers_of_gold = {readers.reader_for(Path(path)) for path in question.gold}
        return {
            "is_quotable": is_written(question, store),
            "is_of_a_table": bool(question.gold) and readers_of_gold <= _TABLE_READERS,
        }

    def gathered(
        self,
        question: Question,
        methods: Sequence[Method],
        settings: Settings,
        *,
        scored: bool,
        runs_queries: bool,
    ) -> tuple[Pipeline, Plan, Evidence]:
        """The first two stages of `ask`, unless the passages are given or only search is scored."""
        query = _query(question)
        pictures, history = query.pictures, query.history
        scope = self._scope([question.under] if question.under else [], settings)
        runs_queries &= bool(methods) and not self.are_given
        # Whatever the methods are, the run records what search finds.
        reads = any(method.reads_passages for method in methods)
        compared = methods if reads else [*methods, Swap()]
        pipeline = pipeline_for(scope, query, compared, runs_queries=runs_queries)
        searches_alone = not (methods or settings.agent)
        if self.has_passages and not (self.are_given or searches_alone):
            return pipeline, *pipeline.gather()
        searched = standalone(query, pipeline.writer.llm, scope).question if history else ""
        planned = Plan(query, searched or query.question)
        offer = self.offer(replace(question, question=planned.question), pictures, scored=scored)
        if scored and methods and offer.hits:
            manifest = self._store.required_manifest() if self._store else self._given.manifest
            models = manifest.picture_embedder, scope.models.reranker
            offer = replace(offer, hits=appraise(offer.hits, planned.question, pictures, *models))
        return pipeline, planned, offer

    def offer(self, question: Question, pictures: Sequence[Picture], *, scored: bool) -> Evidence:
        """Given passages are scored only if `scored`, since that takes three models."""
        if not self.has_passages:
            return Evidence()
        if self.context == "retrieved":
            found = self._search(question, pictures)
            return Evidence(to_offer(found, self._settings.k), found)
        given = question.given(self.context)
        if scored and not self._store:
            hits = self._given.scored(given, question.question, pictures)
        else:
            hits = self._given_hits(question, given, pictures)
        return Evidence(hits, hits, is_fixed=True, may_drop=not self._settings.k)

    def evidence(self, question: Question) -> list[Hit]:
        """A passage of each gold item or file: one that holds the answer, if any does."""
        if not self._store:
            return self._given.unscored(question.gold)
        answers, hits = question.evidence or question.answers or [], []
        for path in question.gold:
            scores = narrowed(self._store, [path]).match(
                " ".join([question.question, *answers]), SEARCHED
            )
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
        return with_origins(self._store, hits)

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

    def row(
        self,
        question: Question,
        searched: str,
        offered: Sequence[Hit | Excerpt],
        found: Sequence[Hit | Excerpt],
        steps: Sequence[Step],
    ) -> dict[str, Any]:
        """Make its row of retrieved.jsonl."""
        known = self._dataset.corpus or self._files
        whole_items = bool(self._dataset.corpus)
        indexed, marks = evidence(question, offered, known, self._store, whole_items=whole_items)
        if len(found) >= SEARCHED and len(paths(found)) < 10 and not steps:
            found = self._search(replace(question, question=searched), _query(question).pictures)
        return {
            "id": question.id,
            "searched": searched,
            "passages": paths(found),
            "indexed": indexed,
            "offered": [
                {"id": hit.path, "text": hit.text, "gold": gold}
                for hit, gold in zip(offered, marks, strict=True)
            ],
            "steps": [
                {"where": step.where, "query": step.query, "found": paths(step.found)}
                for step in steps
            ],
        }

    def _search(
        self, question: Question, pictures: Sequence[Picture], under: Sequence[str] = ()
    ) -> list[Hit]:
        """Deep enough to rank ten different items, though a long one can fill many places."""
        under = under or ([question.under] if question.under else [])
        depth = max(self._settings.k or 0, SEARCHED)
        while True:
            found = find(self._scope(under, self._settings), question.question, pictures, depth)
            if len(found) < depth or len(paths(found)) >= min(len(under) or 10, 10):
                return found
            depth *= 4

    def _scope(self, under: Sequence[str], settings: Settings) -> Scope:
        store = self._store or self._unbuilt
        manifest = store.manifest()
        embedder = manifest.passage_encoder if manifest else None
        models = replace(self.models, settings=settings, indexed_with=embedder)
        return Scope(narrowed(store, under), models)

    @cached_property
    def _files(self) -> dict[str, Any]:
        files = self._store.files() if self._store else {}
        return {path: record for path, record in files.items() if record.passages}


def _query(question: Question) -> Query:
    history = [Turn(*each) for each in question.history]
    return Query(
        question.question, load_pictures(question.image or None), history, question.choices
    )
