"""The public front: an `Index` of files, and an `Assistant` that answers from it."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TypeAlias

from holdgaze.answer.agent import Agent
from holdgaze.answer.counting import from_tracks
from holdgaze.answer.draft import ABSTENTION, Checks, Draft
from holdgaze.answer.follow_up import standalone
from holdgaze.answer.inquiry import Inquiry, candidates, with_adapters_count
from holdgaze.answer.stream import AnswerStream
from holdgaze.answer.threshold import threshold
from holdgaze.errors import InputError
from holdgaze.evaluate.explanation import Explanation, explain
from holdgaze.indexing import reconcile, sync
from holdgaze.indexing.embedding import require_same_embedders
from holdgaze.methods import Method, find_method, require_picture, usable_methods
from holdgaze.models import catalogue
from holdgaze.pictures import Picture, PictureSources, load_pictures
from holdgaze.progress import Progress, no_progress
from holdgaze.records import Answer, FileReport, Hit, IndexStatus, Step
from holdgaze.search.ranking import search
from holdgaze.search.signals import appraise
from holdgaze.selection import SEARCHED, to_offer
from holdgaze.settings import OFF, Settings, override
from holdgaze.store import Store
from holdgaze.words import valid_unicode

PathLike: TypeAlias = str | os.PathLike[str]
History: TypeAlias = Sequence[Answer | tuple[str, str]]


class Index:
    """A searchable copy of your files, in a folder or at an `s3://` URL. `sync` creates it."""

    def __init__(self, path: PathLike | None = None, *, settings: Settings | None = None) -> None:
        self.settings = override(settings or Settings(), index=path)
        self._store = Store(self.settings.index, self.settings.adapter)

    def sync(
        self, *paths: PathLike, rebuild: bool = False, progress: Progress = no_progress
    ) -> list[FileReport]:
        """Make the index match these files and folders, and say what became of each file.

        With no paths, it syncs those of all earlier calls.
        `rebuild` reads and embeds everything again, the folders of earlier calls included.
        `progress` is called with what is being done, how many files are done, and their number.
        """
        return sync.sync(self._store, paths, self.settings, rebuild=rebuild, progress=progress)

    def remove(self, *paths: PathLike) -> list[FileReport]:
        """Take files or folders out of the index. The files themselves are not touched."""
        self._store.required_manifest()
        return sync.remove(self._store, paths)

    def search(
        self,
        query: str = "",
        *,
        image: PictureSources = None,
        k: int = 5,
        under: PathLike | None = None,
    ) -> list[Hit]:
        """The `k` best passages for a query, one or more pictures, or both."""
        pictures = load_pictures(image)
        if not (query.strip() or pictures):
            raise InputError("There is nothing to search for. Give a query or a picture.")
        if k < 1:
            raise InputError(f"k is {k}. Ask for at least 1 passage.")
        self._require_passages()
        settings, places = self.settings, self._places(under)
        return search(
            self._store,
            valid_unicode(query),
            pictures,
            k,
            settings.reranker,
            places,
            graph=settings.graph,
        )

    def status(self) -> IndexStatus:
        """What the index holds, and which files were not read."""
        manifest = self._store.required_manifest()
        files = [reconcile.report(record, None) for record in self._store.files().values()]
        return IndexStatus(
            index=str(self._store.location),
            format=manifest.format,
            embedder=manifest.passage_encoder,
            picture_embedder=manifest.picture_embedder,
            passages=sum(file.passages for file in files),
            files=files,
        )

    def _places(self, under: PathLike | None) -> list[str]:
        return [] if under is None else [sync.indexed_place(self._store.files(), under)]

    def _require_passages(self) -> None:
        require_same_embedders(self._store.required_manifest(), self.settings)
        if not self._store.count():
            raise InputError(
                f"The index at {self.settings.index} is empty. Add files with: holdgaze index PATH"
            )


class Assistant:
    """Answers questions from an index. `model` is the generator's Hugging Face name or folder."""

    def __init__(self, index: Index, *, model: str | None = None) -> None:
        self.index = index
        self.settings = with_adapters_count(override(index.settings, model=model))

    def ask(
        self,
        question: str,
        *,
        image: PictureSources = None,
        k: int | None = None,
        method: str | None = None,
        alpha: float | None = None,
        under: PathLike | None = None,
        history: History = (),
        agent: bool | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> Answer:
        """Answer with citations. `k`, `method`, `alpha` and `agent` override those settings.

        `history` is the conversation so far: earlier `Answer`s, or (question, answer) pairs.
        `on_step` is called after each of the agent's searches.
        """
        return self.stream(
            question,
            image=image,
            k=k,
            method=method,
            alpha=alpha,
            under=under,
            history=history,
            agent=agent,
            on_step=on_step,
        ).answer

    def stream(
        self,
        question: str,
        *,
        image: PictureSources = None,
        k: int | None = None,
        method: str | None = None,
        alpha: float | None = None,
        under: PathLike | None = None,
        history: History = (),
        agent: bool | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> AnswerStream:
        """As `ask`, but the text comes as it is written."""
        started = time.perf_counter()
        settings = override(self.settings, k=k, method=method, alpha=alpha, agent=agent)
        pictures = load_pictures(image)
        chosen = _method_for(question, pictures, settings)
        question = valid_unicode(question)
        if history:
            turns = [
                (each.question, "" if each.abstained else each.answer)
                if isinstance(each, Answer)
                else (valid_unicode(each[0]), valid_unicode(each[1]))
                for each in history
            ]
            generator = next(candidates(settings, [chosen], pictures=bool(pictures)))
            question = standalone(question, turns, generator)
        store, places = self.index._store, self.index._places(under)
        counted = None if pictures else from_tracks(store, question, settings, places)
        if counted and not counted.abstained:
            return AnswerStream(question, [counted.answer], lambda _: counted)

        searcher = self._agent(question, pictures, chosen, settings, under)
        steps = []
        for step in searcher.steps() if searcher else ():
            steps.append(step)
            if on_step:
                on_step(step)
        if searcher:
            found, hits, settings = searcher.found, searcher.read, searcher.reading_all
        else:
            found, hits = self._search(question, pictures, [chosen], settings, under)
        inquiry = Inquiry(question, pictures, hits, [chosen], settings)
        # If the passages can't answer it either, the tracks' reason is the one that helps.
        abstention = f"{ABSTENTION} {counted.answer}" if counted else ABSTENTION
        checks = Checks(*threshold(settings), found, self._date_of, abstention)
        draft = Draft(inquiry, chosen, checks, started)

        def finish(text: str) -> Answer:
            answer = draft.finish(text)
            tracks = searcher.tracks_behind(answer.citations) if searcher else []
            return replace(answer, steps=steps, citations=[*answer.citations, *tracks])

        return AnswerStream(question, draft.pieces(), finish)

    def explain(
        self,
        question: str,
        *,
        image: PictureSources = None,
        k: int | None = None,
        method: str | None = None,
        alpha: float | None = None,
        under: PathLike | None = None,
        agent: bool | None = None,
        methods: Sequence[str] | None = None,
        progress: Progress = no_progress,
    ) -> Explanation:
        """What retrieval did to the answer that `ask` gives with the same arguments.

        It is compared with `closed`, `rag` and `methods`: by default, all that the model can run.
        """
        settings = override(self.settings, k=k, method=method, alpha=alpha, agent=agent)
        pictures = load_pictures(image)
        chosen = _method_for(question, pictures, settings)
        named = [
            _method_for(question, pictures, override(settings, method=each))
            for each in methods or ()
        ]
        needs = [chosen, *named]
        if searcher := self._agent(valid_unicode(question), pictures, chosen, settings, under):
            list(searcher.steps())
            hits, settings = searcher.read, searcher.reading_all
        else:
            offered_to = [*needs, find_method("auto")]
            _, hits = self._search(question, pictures, offered_to, settings, under)
        inquiry = Inquiry(valid_unicode(question), pictures, hits, needs, settings)
        if methods is None:
            named = usable_methods(inquiry.reading.generator, pictures=bool(pictures))
        return explain(inquiry, hits, chosen, named, progress)

    def _agent(
        self,
        question: str,
        pictures: tuple[Picture, ...],
        method: Method,
        settings: Settings,
        under: PathLike | None,
    ) -> Agent | None:
        if not (settings.agent and method.reads_passages):
            return None
        self.index._require_passages()
        places = self.index._places(under)
        return Agent(self.index._store, settings, places, question, pictures, method)

    def _search(
        self,
        question: str,
        pictures: tuple[Picture, ...],
        methods: Sequence[Method],
        settings: Settings,
        under: PathLike | None,
    ) -> tuple[list[Hit], list[Hit]]:
        """What search found, and those of them that the methods are offered."""
        if not any(method.reads_passages for method in methods):
            return [], []
        self.index._require_passages()  # before a download of gigabytes
        # Loading briefly takes half as much memory again, so it goes before search's models load.
        next(candidates(settings, methods, pictures=bool(pictures)))
        count = max(settings.k or 0, SEARCHED)
        found = self.index.search(question, image=pictures, k=count, under=under)
        hits = to_offer(found, settings.k)
        embedder = self.index._store.required_manifest().picture_embedder
        return found, appraise(hits, valid_unicode(question), pictures, embedder, settings.reranker)

    def _date_of(self, path: str) -> str | None:
        record = self.index._store.file(path)
        return (
            date.fromtimestamp(record.modified).isoformat() if record and record.modified else None
        )


def check_request(
    question: str, pictures: tuple[Picture, ...], sources: Sequence[Path], settings: Settings
) -> None:
    """Raise what `ask` would for a bad question, method or model, before `sources` are indexed."""
    method = _method_for(question, pictures, settings)
    for source in sources:
        if not source.expanduser().exists():  # now, rather than after the models' download
            raise InputError(f"{source} does not exist. Check the path.")
    next(candidates(settings, [method], pictures=bool(pictures)))
    if settings.reranker != OFF and method.reads_passages:
        catalogue.reranker(settings.reranker)
    if settings.verifier != OFF:
        catalogue.verifier(settings.verifier)


def _method_for(question: str, pictures: tuple[Picture, ...], settings: Settings) -> Method:
    if not question.strip():
        raise InputError("The question is empty. Give one.")
    method = find_method(settings.method)
    require_picture(method, pictures=bool(pictures))
    return method
