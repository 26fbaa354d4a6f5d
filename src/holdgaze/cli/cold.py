"""Starting with no server: what a question will need is loaded while LanceDB is imported."""

from contextlib import suppress
from threading import Thread

import holdgaze
from holdgaze.core.errors import InputError
from holdgaze.core.language import language_of
from holdgaze.core.settings import DEFAULT_RERANKER, DEFAULT_VERIFIER, Settings
from holdgaze.models import catalogue
from holdgaze.models.hub import on_disk


def cold_index(settings: Settings, *, for_answers: bool = False) -> "holdgaze.Index":
    def preload() -> None:
        """Only what needs no download and no torch. Any error comes again at its use."""
        with suppress(InputError):
            if settings.reranker == DEFAULT_RERANKER and on_disk(DEFAULT_RERANKER):
                catalogue.reranker(DEFAULT_RERANKER)
            language_of("Which language is this?")
            if for_answers and settings.verifier == DEFAULT_VERIFIER and on_disk(DEFAULT_VERIFIER):
                catalogue.verifier(DEFAULT_VERIFIER)

    index = holdgaze.Index(settings=settings)
    Thread(target=preload).start()
    return index
