"""An assistant that answers from an index."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from holdgaze.answer.records import Query
from holdgaze.api.index import Index, PathLike, Places
from holdgaze.api.threads import ANSWERING, awaitable, streaming
from holdgaze.core.adapters import with_adapters_count
from holdgaze.core.errors import InputError
from holdgaze.core.filters import Where
from holdgaze.core.history import History, turns
from holdgaze.core.pictures import Picture, PictureSources, load_pictures
from holdgaze.core.progress import Progress, no_progress
from holdgaze.core.records import Answer, Claim, Step
from holdgaze.core.settings import Settings, override
from holdgaze.core.stream import AnswerStream
from holdgaze.core.words import valid_unicode
from holdgaze.evaluate.explanation import Explanation, explain
from holdgaze.methods import Method, find_method, require_picture
from holdgaze.methods.generation import candidates
from holdgaze.methods.writer import default_llm, pipeline_for
from holdgaze.models import hardware
from holdgaze.models.bundle import Models
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.models.protocols import LLM, Verifier, require_protocol
from holdgaze.review.check import checked_claims
from holdgaze.review.drafts import read_draft
from holdgaze.review.extract import checked_columns, extracted_rows, notes_on
from holdgaze.review.records import Check, Extraction, Row
from holdgaze.tools.evidence import Scope


class Assistant:
    """Answers questions from an index.

    `model` is the generator and `verifier` the NLI model: a Hugging Face name, a path or an object.
    """

    def __init__(
        self,
        index: Index,
        *,
        model: PathLike | LLM | None = None,
        verifier: PathLike | Verifier | None = None,
    ) -> None:
        self.index = index
        self._llm = None if isinstance(model, str | os.PathLike) else model
        self._verifier = None if isinstance(verifier, str | os.PathLike) else verifier
        require_protocol(None if isinstance(model, ChatModel) else self._llm, LLM)
        require_protocol(self._verifier, Verifier)
        named = override(
            index.settings,
            model=None if self._llm else model,
            verifier=None if self._verifier else verifier,
        )
        self.settings = with_adapters_count(named)

    def ask(
        self,
        question: str,
        *,
        image: PictureSources = None,
        k: int | None = None,
        method: str | None = None,
        alpha: float | None = None,
        under: Places = None,
        where: Where | None = None,
        history: History = (),
        agent: bool | None = None,
        on_step: Callable[[Step], None] | None = None,
        instructions: str | None = None,
        progress: Progress = no_progress,
    ) -> Answer:
        """Answer with citations. An argument that is named as a setting overrides it.

        `history` is the conversation so far: `Answer`s, (question, answer) pairs, or chat messages.
        `on_step` is called after each of the agent's searches, and `progress` during a summary.
        """
        return self.stream(
            question,
            image=image,
            k=k,
            method=method,
            alpha=alpha,
            under=under,
            where=where,
            history=history,
            agent=agent,
            on_step=on_step,
            instructions=instructions,
            progress=progress,
        ).answer

    def stream(
        self,
        question: str,
        *,
        image: PictureSources = None,
        k: int | None = None,
        method: str | None = None,
        alpha: float | None = None,
        under: Places = None,
        where: Where | None = None,
        history: History = (),
        agent: bool | None = None,
        on_step: Callable[[Step], None] | None = None,
        instructions: str | None = None,
        progress: Progress = no_progress,
    ) -> AnswerStream:
        """As `ask`, but the text comes as it is written."""
        query = Query(valid_unicode(question), load_pictures(image), turns(history))
        changes = {"k": k, "method": method, "alpha": alpha, "agent": agent}
        settings = override(self.settings, **changes, instructions=instructions)
        scope, methods = self._set_up(query, settings, under, where)
        return pipeline_for(scope, query, methods, on_step).answer(progress)

    aask = awaitable(ask, ANSWERING)
    astream = streaming(stream)

    def check(
        self,
        draft: str | os.PathLike[str],
        *,
        under: Places = None,
        where: Where | None = None,
        on_claim: Callable[[Claim], None] | None = None,
        progress: Progress = no_progress,
    ) -> Check:
        """Give each sentence of a text, or of the file at a `Path`, its status."""
        scope, claims = self._scope(under, where), []
        for claim in checked_claims(scope, read_draft(draft, self.settings), progress):
            claims.append(claim)
            if on_claim:
                on_claim(claim)
        return Check(claims)

    def extract(
        self,
        columns: Mapping[str, str],
        *,
        under: Places = None,
        where: Where | None = None,
        on_row: Callable[[Row], None] | None = None,
        progress: Progress = no_progress,
    ) -> Extraction:
        """Ask each document the questions in `columns`, which maps a column's name to its question.

        The index keeps each cell until its document changes, so a second call does only the rest.
        """
        questions, scope, rows = checked_columns(columns), self._scope(under, where), []
        notes = notes_on(scope.store)
        for row in extracted_rows(self.index._store, scope, questions, progress, notes):
            rows.append(row)
            if on_row:
                on_row(row)
        return Extraction(rows, [*dict.fromkeys(notes)])

    acheck = awaitable(check, ANSWERING)
    aextract = awaitable(extract, ANSWERING)

    def explain(
        self,
        question: str,
        *,
        image: PictureSources = None,
        k: int | None = None,
        method: str | None = None,
        alpha: float | None = None,
        under: Places = None,
        where: Where | None = None,
        agent: bool | None = None,
        methods: Sequence[str] | None = None,
        progress: Progress = no_progress,
    ) -> Explanation:
        """What retrieval did to the answer that `ask` gives with the same arguments.

        It is compared with `closed`, `rag` and `methods`: by default, all that the model can run.
        """
        query = Query(valid_unicode(question), load_pictures(image))
        settings = override(self.settings, k=k, method=method, alpha=alpha, agent=agent)
        scope, compared = self._set_up(query, settings, under, where, [*(methods or ()), "auto"])
        with hardware.device_lock():
            return explain(scope, query, compared, progress, with_all=methods is None)

    def _scope(self, under: Places, where: Where | None) -> Scope:
        self.index._require_passages()
        return Scope(self.index._narrowed(under, where), self._models(self.settings))

    def _models(self, settings: Settings) -> Models:
        manifest = self.index._store.manifest()
        embedder = manifest.passage_encoder if manifest else None
        return Models(settings, self._llm, self.index._reranker, self._verifier, embedder)

    def _set_up(
        self,
        query: Query,
        settings: Settings,
        under: Places,
        where: Where | None = None,
        more_methods: Sequence[str] = (),
    ) -> tuple[Scope, list[Method]]:
        names = (settings.method, *more_methods)
        methods = [_method_for(query.question, query.pictures, name) for name in names]
        store = self.index._store
        if any(method.reads_passages for method in methods) and not store.recordings():
            self.index._require_passages()  # before a download of gigabytes
        return Scope(self.index._narrowed(under, where), self._models(settings)), methods


def check_request(
    question: str, pictures: Sequence[Picture], sources: Sequence[Path], settings: Settings
) -> None:
    """Raise what `ask` would for a bad question, method or model, before `sources` are indexed."""
    method, models = _method_for(question, pictures, settings.method), Models(settings)
    for source in sources:
        if not source.expanduser().exists():  # now, rather than after the models' download
            raise InputError(f"{source} does not exist. Check the path.")
    if not (pictures and default_llm(models, [method], has_photos=True)):
        next(candidates(models, [method], pictures=bool(pictures)))
    _ = method.reads_passages and models.reranker, models.verifier


def _method_for(question: str, pictures: Sequence[Picture], name: str) -> Method:
    if not question.strip():
        raise InputError("The question is empty. Give one.")
    method = find_method(name)
    require_picture(method, pictures=bool(pictures))
    return method
