"""A server that is running on the same index, and has the models loaded already."""

import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from holdgaze.cli.terminal import warn
from holdgaze.core.errors import HoldgazeError, InputError
from holdgaze.core.progress import Progress
from holdgaze.core.records import Answer, Hit, Step
from holdgaze.core.settings import Settings
from holdgaze.core.stream import AnswerStream
from holdgaze.core.words import valid_unicode
from holdgaze.server import address
from holdgaze.server.shell_shapes import Call, Event

_log = logging.getLogger(__name__)
_PICTURE_BYTES = 20 * 2**20  # in base64, they must fit a request
_PATIENCE = 3  # seconds, for a server to show that it is alive
_SILENCE_SECONDS = 30  # with no heartbeat, once it has taken the work
_SEARCH_NEEDS = {"embedder", "picture_embedder", "reranker", "adapter", "version", "precision"}


class WarmServer:
    def __init__(self, found: address.Address, settings: Settings) -> None:
        self.url, self._token, self._settings = found.url, found.token, settings
        self._models = found.models

    @classmethod
    def running(cls, settings: Settings) -> "WarmServer | None":
        if not (found := address.find(settings)):
            return None
        try:
            (server := cls(found, settings)).memory()
        except HoldgazeError:  # such as one that Ctrl-Z has paused
            warn(f"The server at {found.url} doesn't reply, so it is not used.")
            return None
        return server

    def differs_in(self, *, only_searches: bool = False) -> str | None:
        """A setting for which it would give another result than this process."""
        ours = address.models_of(self._settings)
        needed = sorted(_SEARCH_NEEDS if only_searches else ours)
        return next((name for name in needed if ours[name] != self._models.get(name)), None)

    def memory(self) -> Any:
        return json.loads(b"".join(self._lines("/api/memory", None, _PATIENCE)))

    def search(self, query: str, k: int, **arguments: Any) -> list[Hit]:
        for event in self._events("/shell/search", self._call(query, k=k, **arguments)):
            if event.hits is not None:
                return event.hits
        raise self._stopped()

    def stream(
        self,
        question: str,
        *,
        history: Sequence[Answer],
        on_step: Callable[[Step], None] | None,
        progress: Progress,
        **arguments: Any,
    ) -> AnswerStream:
        """As `Assistant.stream`."""
        from holdgaze.core.history import turns

        call = self._call(question, history=[*turns(history)], **arguments)
        answers: list[Answer] = []

        def texts() -> Iterator[str]:
            """The first is the question as it was searched for."""
            for event in self._events("/shell/ask", call):
                if event.step and on_step:
                    on_step(event.step)
                if event.progress:
                    progress(*event.progress)
                answers.extend(filter(None, [event.answer]))
                yield from (each for each in (event.searched, event.text) if each is not None)
            if not answers:
                raise self._stopped()

        pieces = texts()
        return AnswerStream(next(pieces), pieces, lambda _: answers[0])

    def _call(self, text: str, image: list[Path] | None, under: Path | None, **more: Any) -> Call:
        shared = address.MODELS | address.SERVER_ONLY
        return Call(
            text=valid_unicode(text),
            settings=self._settings.model_dump(mode="json", exclude_unset=True, exclude=shared),
            images=[each.read_bytes() for each in image or ()],
            here=valid_unicode(str(Path.cwd())),
            under=under and str(under),
            **more,
        )

    def _events(self, route: str, call: Call) -> Iterator[Event]:
        for line in self._lines(route, call, _SILENCE_SECONDS):
            _raise_any_error(line)
            yield Event.model_validate_json(line)

    def _lines(self, route: str, call: Call | None, timeout: float) -> Iterator[bytes]:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        body = call.model_dump_json().encode() if call else None
        try:
            with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=timeout)) as connection:
                connection.request("POST" if call else "GET", route, body, headers)
                if (response := connection.getresponse()).status != 200:
                    with suppress(ValueError):  # a crash's reply is no JSON
                        _raise_any_error(response.read())
                    raise HoldgazeError(f"The server at {self.url} failed. See its log.")
                yield from response
        except TimeoutError as error:
            raise HoldgazeError(
                f"The server at {self.url} has been silent for {timeout:g} s, and may be paused. "
                "Resume it, or ask again to work without it."
            ) from error
        except (OSError, HTTPException) as error:
            raise self._stopped() from error

    def _stopped(self) -> HoldgazeError:
        return HoldgazeError(f"The server at {self.url} stopped before it replied. Try again.")


def warm_server(
    settings: Settings, pictures: list[Path] | None, *, only_searches: bool = False
) -> WarmServer | None:
    """None unless it would give the result that this process would."""
    files = pictures or []
    can_send = all(map(Path.is_file, files))
    can_send = can_send and sum(each.stat().st_size for each in files) < _PICTURE_BYTES
    if not (settings.use_server and can_send and (server := WarmServer.running(settings))):
        return None
    if other := server.differs_in(only_searches=only_searches):
        warn(f"The server at {server.url} has another {other}, so it is not used.")
        return None
    _log.debug("using the server at %s", server.url)
    return server


def _raise_any_error(reply: bytes) -> None:
    if error := json.loads(reply).get("error"):
        is_busy = error["code"] == "rate_limit_exceeded"
        is_bad_input = error["type"] == "invalid_request_error" and not is_busy
        raise (InputError if is_bad_input else HoldgazeError)(error["message"])
