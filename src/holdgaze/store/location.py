"""Where an index is kept: in a folder, or in an S3 bucket that several machines share."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock

from holdgaze.core.errors import HoldgazeError, InputError, first_line
from holdgaze.core.writing import NO_ROOM, no_room, write_whole
from holdgaze.store.faults import DamagedError, explained
from holdgaze.store.lance import lancedb

_ALWAYS_FRESH = timedelta(0)  # every read sees the latest commit, whoever made it
# LanceDB buries S3's own code, or the network's, in a long message.
_S3_CAUSE = re.compile(r"(?<=<Code>)\w+|Connection refused|dns error|timed out")
_LOST_A_RACE = re.compile("(?i)conflict|concurrent")
_TRIES = 5
_FAILURES = (OSError, RuntimeError, ValueError)


class Folder:
    is_shared = False

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        if file := next(filter(os.path.isfile, (self.path, *self.path.parents)), None):
            raise InputError(f"{file} is a file, and an index is a folder. Check --index.")
        self._lock = FileLock(self.path / "write.lock")

    def __str__(self) -> str:
        return str(self.path)

    def connect(self) -> Any:
        return lancedb().connect(self.path, read_consistency_interval=_ALWAYS_FRESH)

    def open(self, table: str) -> Any:
        """None if there is no such table. Nothing is created."""
        if not any((self.path / f"{table}.lance").glob("_versions/*.manifest")):
            return None
        with self.explained():
            return self.connect().open_table(table)

    def tables(self) -> list[str]:
        return [folder.stem for folder in self.path.glob("*.lance")]

    def drop(self, table: str) -> None:
        shutil.rmtree(self.path / f"{table}.lance", ignore_errors=True)

    def explained(self) -> AbstractContextManager[None]:
        return explained(self)

    @contextmanager
    def turn(self, *, wait: bool = True) -> Iterator[None]:
        """To write. The system frees the lock if its holder is killed."""
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)  # it holds the files' text
            self._lock.acquire(blocking=wait)
        except OSError as error:
            if error.errno in NO_ROOM:
                raise HoldgazeError(no_room(f"the index at {self}", error.strerror)) from error
            raise InputError(
                f"The index can't be written at {self} ({error.strerror}). "
                "Choose another folder with --index."
            ) from error
        try:
            with self.explained():
                yield
        finally:
            self._lock.release()

    @contextmanager
    def undoing(self, table: str) -> Iterator[None]:
        """Delete the files of a write that fails before it commits, as on a full disk."""
        folder = self.path / f"{table}.lance"
        before = {*folder.glob("*/*")}
        try:
            yield
        except _FAILURES:
            made = {*folder.glob("*/*")} - before
            for file in () if any(each.suffix == ".manifest" for each in made) else made:
                shutil.rmtree(file) if file.is_dir() else file.unlink()
            raise

    def read_json(self, name: str) -> bytes | None:
        file = self.path / f"{name}.json"
        return file.read_bytes() if file.is_file() else None

    def write_json(self, name: str, text: str) -> None:
        write_whole(self.path / f"{name}.json", text)


class Bucket:
    """It has no lock. A commit is a conditional write, and one that loses a race is made again."""

    is_shared = True
    path = None

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")

    def __str__(self) -> str:
        return self._url

    def connect(self) -> Any:
        return lancedb().connect(
            self._url, read_consistency_interval=_ALWAYS_FRESH, storage_options=_s3_options()
        )

    def open(self, table: str) -> Any:
        with self.explained():
            is_there = table in self.tables()
            return self.connect().open_table(table) if is_there else None

    def tables(self) -> list[str]:
        try:
            return list(self.connect().list_tables().tables)
        except _FAILURES as error:
            raise self._unusable(error) from error

    def drop(self, table: str) -> None:
        self.connect().drop_table(table, ignore_missing=True)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """S3's own errors, and the network's, are no sign of damage."""
        try:
            with explained(self):
                yield
        except DamagedError as error:
            cause = error.__cause__
            is_passing = _S3_CAUSE.search(str(cause)) or _LOST_A_RACE.search(str(cause))
            raise self._unusable(cause) if cause and is_passing else error from cause

    def turn(self, *, wait: bool = True) -> AbstractContextManager[None]:
        return self.explained()

    def undoing(self, table: str) -> AbstractContextManager[None]:
        return nullcontext()

    def read_json(self, name: str) -> bytes | None:
        table = self.open(name)
        return None if table is None else bytes(table.to_arrow()["json"][0].as_py(), "utf-8")

    def write_json(self, name: str, text: str) -> None:
        """As a table of one cell, which spares a second S3 client."""
        with self.turn():
            for left in reversed(range(_TRIES)):
                try:  # LanceDB panics if two writers make one table with mode="overwrite"
                    table = self.connect().create_table(name, [{"json": text}], exist_ok=True)
                    table.update(values={"json": text})
                    return
                except RuntimeError as error:
                    if not (left and _LOST_A_RACE.search(str(error))):
                        raise

    def _unusable(self, error: BaseException) -> InputError:
        found = _S3_CAUSE.search(str(error))
        cause = found[0] if found else first_line(error)[:300]
        return InputError(
            f"The index at {self} can't be used ({cause}). "
            "Check that the bucket exists, and the AWS_ variables."
        )


def locate(index: Path | str) -> Folder | Bucket:
    """`index` is the setting, in which only a URL is a string."""
    return Bucket(index) if isinstance(index, str) else Folder(index)


def _s3_options() -> dict[str, str]:
    """With no key or no region, AWS's library would ask the cloud's metadata service for one."""
    env = os.environ
    has_key = env.get("AWS_ACCESS_KEY_ID") and env.get("AWS_SECRET_ACCESS_KEY")
    if not (has_key or env.get("AWS_EC2_METADATA_DISABLED")):
        raise InputError(
            "An index in S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. To use a profile "
            "instead, set AWS_EC2_METADATA_DISABLED=true; for the machine's own role, false."
        )
    options = {"region": env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"}
    if endpoint := env.get("AWS_ENDPOINT_URL") or env.get("AWS_ENDPOINT"):
        options |= {"endpoint": endpoint, "allow_http": str(endpoint.startswith("http:")).lower()}
    return options
