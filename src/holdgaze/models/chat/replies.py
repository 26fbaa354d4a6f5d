"""A model's replies, kept under their prompts, so that no prompt is paid for twice."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from holdgaze.core.errors import InputError, first_line
from holdgaze.core.writing import writing_to
from holdgaze.models.chat.protocol import ChatModel, Finish, Message, Piece, Pieces, Request
from holdgaze.models.chat.reasoning import answer_in

_KEY_DIGITS = 16
_OWN_FILE = "replies.jsonl"


class ReplyChanged(BaseException):
    """A kept reply was unfinished, and the model now starts otherwise. Ask the question again."""


class Replies:
    """The rows of each `replies*.jsonl` in a folder, by key. A later row or number wins.

    Those that are added count from the next run, so that no method gains time from another's.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.reused = self.generated = 0
        self._rows: dict[str, dict[str, Any]] = {}
        for file in sorted(folder.glob("replies*.jsonl"), key=lambda f: (len(f.name), f.name)):
            for number, line in enumerate(file.read_bytes().splitlines(), 1):
                self._read(line, file, number)

    def counts(self) -> dict[str, int]:
        return {"reused": self.reused, "generated": self.generated}

    def get(self, key: str) -> dict[str, Any] | None:
        return self._rows.get(key)

    def add(self, key: str, **values: Any) -> None:
        row = {"key": key, **values}
        self.generated += 1
        with writing_to(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            with (
                FileLock(self.folder / "replies.lock"),
                (self.folder / _OWN_FILE).open("a+b") as file,
            ):
                file.seek(max(file.tell() - 1, 0))
                is_torn = file.read(1) not in (b"", b"\n")  # by a kill
                file.write((b"\n" if is_torn else b"") + json.dumps(row).encode() + b"\n")

    def replace(self, key: str, **values: Any) -> None:
        self.add(key, **values)
        self._rows[key] = values

    def _read(self, line: bytes, file: Path, number: int) -> None:
        try:
            if line.strip():
                row = json.loads(line)
                self._rows[str(row["key"])] = row | {"reply": row["reply"]}
        except (ValueError, LookupError, TypeError) as error:
            if file.name != _OWN_FILE or not isinstance(error, ValueError):
                raise InputError(
                    f'{file}, line {number} is not like {{"key": …, "reply": …}} '
                    f"({first_line(error)}). Correct it."
                ) from error


def key_of(model: ChatModel, asked: Any) -> str:
    identity = json.dumps([model.name, model.engine, asked], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:_KEY_DIGITS]


class Recorded(ChatModel):
    """A model that is asked only what `replies` doesn't have."""

    def __init__(self, model: ChatModel, replies: Replies) -> None:
        self._model, self._replies = model, replies
        self.name, self.engine, self.profile = model.name, model.engine, model.profile

    def stream(self, request: Request) -> Pieces:
        """Keep a reply that the caller breaks off too. Only one who reads on pays for the rest."""
        key, known = key_of(self, asdict(request)), ""
        finish: Finish | None
        if row := self._replies.get(key):
            self._replies.reused += 1
            known = _text(row["reply"])
            yield Piece(known, finish := row.get("finish", "stop"))
            if finish:
                return
            self._replies.reused -= 1
        text, finish = "", None
        with closing(self._model.stream(request)) as pieces:
            for piece in pieces:
                sent = max(len(text), len(known))
                text, finish = text + piece.text, piece.finish
                if text.startswith(known) or (known.startswith(text) and not finish):
                    try:
                        yield Piece(text[sent:], finish)
                    except GeneratorExit:
                        break
        if not text.startswith(known) and finish:
            self._replies.replace(key, reply=text, finish=finish)
            raise ReplyChanged
        if finish or len(text) > len(known):
            self._replies.add(key, reply=text, finish=finish)

    def probabilities(self, messages: Sequence[Message], words: Sequence[str]) -> list[float]:
        if row := self._replies.get(key := key_of(self, [messages, words])):
            self._replies.reused += 1
            return list(row["reply"])
        self._replies.add(key, reply=(reply := self._model.probabilities(messages, words)))
        return reply

    def count_tokens(self, text: str) -> int:
        return self._model.count_tokens(text)

    def prompt_tokens(self, messages: Sequence[Message]) -> int:
        return self._model.prompt_tokens(messages)


def _text(reply: Any) -> str:
    """Read a reply that was written elsewhere, where one to a schema may be JSON itself."""
    return answer_in(reply) if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
