"""Conversations and corrected cells, in a SQLite file beside the index, with their photos."""

import json
import secrets
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from holdgaze.core.errors import HoldgazeError, InputError, NotFoundError, first_line
from holdgaze.core.words import valid_unicode
from holdgaze.server.conversations.claims import Claims
from holdgaze.store import file_id

_FORMAT = 2
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT PRIMARY KEY, title TEXT NOT NULL, under TEXT NOT NULL, updated REAL NOT NULL
);
CREATE TABLE IF NOT EXISTS turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    question TEXT NOT NULL, photos TEXT NOT NULL, answer TEXT, fault TEXT, mark TEXT, expected TEXT
);
CREATE INDEX IF NOT EXISTS by_conversation ON turns (conversation);
CREATE TABLE IF NOT EXISTS corrections (
    path TEXT NOT NULL, question TEXT NOT NULL, value TEXT NOT NULL, found TEXT,
    PRIMARY KEY (path, question)
);
PRAGMA user_version = {_FORMAT};
"""
_AS_JSON = ("under", "photos", "answer")
_GONE = "There is no such conversation. It may have been deleted."


@dataclass(frozen=True)
class Conversation:
    id: str
    title: str
    under: list[str]  # the files and folders that it draws on. Empty for all
    updated: float


@dataclass(frozen=True)
class Turn:
    id: int
    conversation: str
    question: str
    photos: list[str]  # their files' names
    answer: dict[str, Any] | None
    fault: str | None  # why there is no answer
    mark: Literal["right", "wrong"] | None
    expected: str | None  # the user's answer, unless `mark` is right. Empty if the files don't say


class Saved:
    """Nothing is created until the first conversation."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / "conversations.sqlite"
        self.claims = Claims(folder / "answering")

    def conversations(self) -> list[Conversation]:
        rows = self._read("SELECT * FROM conversations ORDER BY updated DESC")
        return [Conversation(**row) for row in rows]

    def conversation(self, id: str) -> Conversation:
        if not (rows := self._read("SELECT * FROM conversations WHERE id = ?", id)):
            raise NotFoundError(_GONE)
        return Conversation(**rows[0])

    def turns(self, conversation: str) -> list[Turn]:
        rows = self._read("SELECT * FROM turns WHERE conversation = ? ORDER BY id", conversation)
        return [Turn(**row) for row in rows]

    def turn(self, id: int) -> Turn:
        if not (rows := self._read("SELECT * FROM turns WHERE id = ?", id)):
            raise NotFoundError(_GONE)
        return Turn(**rows[0])

    def marked(self) -> list[Turn]:
        rows = self._read("SELECT * FROM turns WHERE mark NOT NULL OR expected NOT NULL")
        return [Turn(**row) for row in rows]

    def photos(self, turn: Turn) -> list[Path]:
        return [self._folder / turn.conversation / name for name in turn.photos]

    def start(self, title: str, under: Sequence[str]) -> Conversation:
        id = secrets.token_hex(8)
        with self._database() as database:
            values = _stored({"id": id, "title": title, "under": under, "updated": time.time()})
            database.execute("INSERT INTO conversations VALUES (?, ?, ?, ?)", values)
        return self.conversation(id)

    def ask(self, conversation: str, question: str, jpegs: Sequence[bytes]) -> Turn:
        """Save a question, claimed before any server can see it and take it for abandoned."""
        folder = self._folder / self.conversation(conversation).id
        names = [f"{secrets.token_hex(8)}.jpg" for _ in jpegs]
        values = _stored({"conversation": conversation, "question": question, "photos": names})
        insert = "INSERT INTO turns (conversation, question, photos) VALUES (?, ?, ?)"
        with ExitStack() as on_failure:
            with self._database() as database:
                for name, jpeg in zip(names, jpegs, strict=True):
                    folder.mkdir(exist_ok=True)
                    (folder / name).write_bytes(jpeg)
                id = database.execute(insert, values).lastrowid or 0
                self.claims.take(id)
                on_failure.callback(self.claims.release, id)
            self.change("conversations", conversation, updated=time.time())
            turn = self.turn(id)
            on_failure.pop_all()
        return turn

    def change(
        self, table: Literal["conversations", "turns"], id: str | int, **values: Any
    ) -> None:
        if values:
            with self._database() as database:
                columns = ", ".join(f"{name} = ?" for name in values)
                database.execute(
                    f"UPDATE {table} SET {columns} WHERE id = ?", [*_stored(values), id]
                )

    def corrections(self) -> list[dict[str, str]]:
        return self._read("SELECT * FROM corrections")

    def correct(self, path: str, question: str, value: str | None, found: str | None) -> None:
        """Keep the user's value for a cell in which the model had `found`. None takes it back."""
        values = _stored({"path": path, "question": question, "value": value, "found": found})
        with self._database() as database:
            database.execute("DELETE FROM corrections WHERE path = ? AND question = ?", values[:2])
            if value is not None:
                database.execute("INSERT INTO corrections VALUES (?, ?, ?, ?)", values)

    def relocate(self, moved: Callable[[str], str]) -> None:
        """Give every path that a conversation holds its new place, in one transaction."""
        scopes = [(json.dumps([*map(moved, e.under)]), e.id) for e in self.conversations()]
        turns = self._read("SELECT id, answer FROM turns WHERE answer NOT NULL")
        answers = [(json.dumps(_relocated(turn["answer"], moved)), turn["id"]) for turn in turns]
        cells = [(moved(each["path"]), each["path"]) for each in self.corrections()]
        if scopes or cells:
            with self._database() as database:
                database.executemany(
                    "UPDATE OR REPLACE corrections SET path = ? WHERE path = ?", cells
                )
                database.executemany("UPDATE conversations SET under = ? WHERE id = ?", scopes)
                database.executemany("UPDATE turns SET answer = ? WHERE id = ?", answers)

    def delete(self, id: str) -> None:
        folder = self._folder / self.conversation(id).id
        with self._database() as database:
            database.execute("DELETE FROM conversations WHERE id = ?", [id])
        shutil.rmtree(folder, ignore_errors=True)

    def _read(self, query: str, *values: Any) -> list[dict[str, Any]]:
        if not self._file.exists():
            return []
        with self._database() as database:
            rows = [*map(dict, database.execute(query, values))]
        return [row | {k: json.loads(row[k]) for k in _AS_JSON if row.get(k)} for row in rows]

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        """In one transaction."""
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as database:
                database.row_factory = sqlite3.Row
                database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
                (format,) = database.execute("PRAGMA user_version").fetchone()
                if format > _FORMAT:
                    raise InputError(f"{self._file} is from a newer holdgaze. Upgrade holdgaze.")
                if format < _FORMAT:  # each format has only added tables
                    database.executescript(_SCHEMA)
                with database:
                    yield database
        except (OSError, sqlite3.Error) as error:
            raise HoldgazeError(
                f"The conversations in {self._folder} can't be used ({first_line(error)}). "
                "Put that right, or change the conversations setting."
            ) from error


def _relocated(value: Any, moved: Callable[[str], str]) -> Any:
    """Move the path of each passage in an answer's JSON, and its id, which starts with a hash."""
    if isinstance(value, list):
        return [_relocated(item, moved) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {k: v if k == "metadata" else _relocated(v, moved) for k, v in value.items()}
    if old := fields.get("path"):
        fields["path"] = moved(old)
        if fields.get("id"):
            fields["id"] = fields["id"].replace(file_id(old), file_id(fields["path"]))
    return fields


def _stored(values: dict[str, Any]) -> list[Any]:
    return [
        json.dumps(value)
        if name in _AS_JSON and value is not None
        else valid_unicode(value)
        if isinstance(value, str)
        else value
        for name, value in values.items()
    ]
