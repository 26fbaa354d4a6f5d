"""Conversations and corrected cells, in a SQLite file beside the index, with their photos."""

import copy
import json
import secrets
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from holdgaze.core.errors import HoldgazeError, InputError, NotFoundError, first_line
from holdgaze.core.words import valid_unicode
from holdgaze.server.conversations.claims import Claims
from holdgaze.server.conversations.schema import FORMAT, migrate
from holdgaze.store import file_id

_AS_JSON = ("under", "photos", "answer", "scope")
_GONE = "There is no such conversation. It may have been deleted."


@dataclass(frozen=True)
class Conversation:
    id: str
    title: str
    under: list[str]  # the files and folders that it draws on. Empty for all
    updated: float
    owner: str = ""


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
    under: list[str] = field(default_factory=list)  # the conversation's, when it was answered
    scope: dict[str, list[str]] | None = None  # its user's then. None for an admin
    partial: str | None = None  # what had been shown when it was stopped


class Saved:
    """Its owners' conversations, and no others. Nothing is created until the first one."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / "conversations.sqlite"
        self.claims = Claims(folder / "answering")
        self._owners: Sequence[str] = [""]
        self.censor: Callable[[Sequence[Turn]], list[Turn]] = list  # a conversation's turns

    def of(self, owners: Sequence[str]) -> "Saved":
        """Give those of these users. What is new goes to the first."""
        own = copy.copy(self)
        own._owners = owners
        return own

    def conversations(self) -> list[Conversation]:
        rows = self._read("SELECT * FROM conversations ORDER BY updated DESC")
        return [Conversation(**row) for row in rows if row["owner"] in self._owners]

    def conversation(self, id: str) -> Conversation:
        rows = self._read("SELECT * FROM conversations WHERE id = ?", id)
        if not (rows and rows[0]["owner"] in self._owners):
            raise NotFoundError(_GONE)
        return Conversation(**rows[0])

    def turns(self, conversation: str) -> list[Turn]:
        id = self.conversation(conversation).id
        rows = self._read("SELECT * FROM turns WHERE conversation = ? ORDER BY id", id)
        return self.censor([Turn(**row) for row in rows])

    def turn(self, id: int) -> Turn:
        for row in self._read("SELECT conversation FROM turns WHERE id = ?", id):
            for turn in self.turns(row["conversation"]):
                if turn.id == id:
                    return turn
        raise NotFoundError(_GONE)

    def marked(self) -> list[list[Turn]]:
        """List the turns of each conversation that has a mark."""
        rows = self._read(
            "SELECT conversation, owner FROM turns JOIN conversations AS c ON c.id = conversation "
            "WHERE mark NOT NULL OR expected NOT NULL GROUP BY conversation ORDER BY MIN(turns.id)"
        )
        return [self.turns(row["conversation"]) for row in rows if row["owner"] in self._owners]

    def photos(self, turn: Turn) -> list[Path]:
        return [self._folder / turn.conversation / name for name in turn.photos]

    def start(self, title: str, under: Sequence[str]) -> Conversation:
        id = secrets.token_hex(8)
        with self._database() as database:
            values = _stored({"id": id, "title": title, "under": under, "updated": time.time()})
            database.execute(
                "INSERT INTO conversations VALUES (?, ?, ?, ?, ?)", [*values, self._owners[0]]
            )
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
            columns = ", ".join(f"{name} = ?" for name in values)
            key = "conversation" if table == "turns" else "id"
            owned = f"{key} IN (SELECT id FROM conversations WHERE {self._is_owned})"
            with self._database() as database:
                database.execute(
                    f"UPDATE {table} SET {columns} WHERE id = ? AND {owned}",
                    [*_stored(values), id, *self._owners],
                )

    @property
    def _is_owned(self) -> str:
        return f"owner IN ({', '.join('?' * len(self._owners))})"

    def corrections(self) -> list[dict[str, str]]:
        return self._read(
            f"SELECT path, question, value, found FROM corrections WHERE {self._is_owned}",
            *self._owners,
        )

    def correct(self, path: str, question: str, value: str | None, found: str | None) -> None:
        """Keep the user's value for a cell in which the model had `found`. None takes it back."""
        values = _stored({"path": path, "question": question, "value": value, "found": found})
        with self._database() as database:
            database.execute(
                f"DELETE FROM corrections WHERE path = ? AND question = ? AND {self._is_owned}",
                [*values[:2], *self._owners],
            )
            if value is not None:
                database.execute(
                    "INSERT INTO corrections VALUES (?, ?, ?, ?, ?)", [*values, self._owners[0]]
                )

    def relocate(self, moved: Callable[[str], str]) -> None:
        """Give every path that anyone's conversation holds its new place, in one transaction."""
        queries = {
            "conversations": "SELECT rowid AS row, under FROM conversations",
            "turns": "SELECT rowid AS row, under, scope, answer FROM turns",
            "corrections": "SELECT rowid AS row, path FROM corrections",
        }
        rows = [(table, row) for table, query in queries.items() for row in self._read(query)]
        if rows:
            with self._database() as database:
                for table, row in rows:
                    at = (values := _relocated(row, moved)).pop("row")
                    columns = ", ".join(f"{name} = ?" for name in values)
                    update = f"UPDATE OR REPLACE {table} SET {columns} WHERE rowid = ?"
                    database.execute(update, [*_stored(values), at])

    def delete(self, id: str) -> None:
        folder = self._folder / self.conversation(id).id
        with self._database() as database:
            database.execute("DELETE FROM conversations WHERE id = ?", [id])
        shutil.rmtree(folder, ignore_errors=True)

    def erase(self) -> None:
        """Delete all that its owners have here."""
        for conversation in self.conversations():
            self.delete(conversation.id)
        for each in self.corrections():
            self.correct(each["path"], each["question"], None, None)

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
                if format > FORMAT:
                    raise InputError(f"{self._file} is from a newer holdgaze. Upgrade holdgaze.")
                if format < FORMAT:
                    migrate(database)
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
    if "under" in fields:
        fields["under"] = [*map(moved, fields["under"])]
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
