"""The files of an evaluation run. Rows are appended as they come, so a run can resume."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from holdgaze.core.errors import InputError
from holdgaze.core.settings import Settings, override
from holdgaze.core.writing import write_whole

FORMAT = 1
# In a run from before there was such a setting.
_IMPLIED = {"agent": False, "adapter": None, "trim": False}
_FILES = (
    "retrieved.jsonl",
    "answers.jsonl",
    "diagnosis.jsonl",
    "summary.json",
    "report.html",
    "index",
)


class RunFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.index = folder / "index"
        self.retrieved = {row["id"]: row for row in read_rows(folder / "retrieved.jsonl")}
        self.diagnoses = {row["id"]: row for row in read_rows(folder / "diagnosis.jsonl")}
        self.answers = {
            (row["id"], row["method"]): row for row in read_rows(folder / "answers.jsonl")
        }
        self.methods = dict.fromkeys(method for _, method in self.answers)
        self.models = {id: row["model"] for (id, _), row in self.answers.items()}

    def add_retrieved(self, row: dict[str, Any]) -> None:
        append_row(self._folder / "retrieved.jsonl", row)
        self.retrieved[row["id"]] = row

    def add_diagnosis(self, row: dict[str, Any]) -> None:
        append_row(self._folder / "diagnosis.jsonl", row)
        self.diagnoses[row["id"]] = row

    def add_answer(self, row: dict[str, Any]) -> None:
        append_row(self._folder / "answers.jsonl", row)
        self.answers[row["id"], row["method"]] = row
        self.methods[row["method"]] = None

    def write_results(self, summary: Mapping[str, Any], report: str) -> None:
        write_whole(self._folder / "summary.json", json.dumps(summary, indent=2))
        write_whole(self._folder / "report.html", report)


def resumed(folder: Path, settings: Settings) -> Settings:
    """An older release's run goes on with the defaults of its day, or its rows would be mixed."""
    file = folder / "run.json"
    recorded = json.loads(file.read_text("utf-8")) if file.is_file() else {"style": None}
    if "style" in recorded:
        return settings
    then = {
        name: recorded.get(name)
        for name in ("verifier", "max_new_tokens", "threshold")
        if name not in settings.model_fields_set
    }
    return override(settings, **then, style="phrase", graph=settings.graph and "graph" in recorded)


@contextmanager
def open_run(folder: Path, setup: Mapping[str, Any]) -> Iterator[RunFolder]:
    """Start a run, or resume one whose `setup`, all that decides its answers, was the same."""
    with sole_writer(folder / "write.lock", folder):
        file = folder / "run.json"
        if not file.exists() and (taken := [name for name in _FILES if (folder / name).exists()]):
            raise InputError(
                f"{folder / taken[0]} is not from a run of ours. Choose another --out."
            )
        setup = {"format": FORMAT, **setup}
        if file.exists():
            require_same_setup(_IMPLIED | json.loads(file.read_text("utf-8")), setup, folder)
        else:
            write_whole(file, json.dumps(setup, indent=2))
        yield RunFolder(folder)


@contextmanager
def sole_writer(lock_file: Path, out: Path) -> Iterator[None]:
    lock = FileLock(lock_file, timeout=0)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another run is writing to {out}. Choose another --out.") from error
    except OSError as error:
        raise InputError(
            f"{out} can't be written ({error.strerror}). Choose another --out."
        ) from error
    try:
        yield
    finally:
        lock.release()


def require_same_setup(recorded: Mapping[str, Any], setup: Mapping[str, Any], out: Path) -> None:
    """Refuse a setup that differs from the recorded. A setting that is gone decides nothing."""
    now = json.loads(json.dumps(setup))
    for name, earlier in recorded.items():
        if name in now and now[name] != earlier:
            raise InputError(
                f"{out} holds a run with {name} = {earlier}, and this one has {now[name]}. "
                "Choose another --out."
            )


def append_row(file: Path, row: Mapping[str, Any]) -> None:
    with file.open("a", encoding="utf-8") as lines:
        lines.write(json.dumps(row) + "\n")


def read_rows(file: Path) -> list[dict[str, Any]]:
    if not file.exists():
        return []
    with file.open("r+b") as content:
        *lines, torn = content.read().split(b"\n")
        content.truncate(content.tell() - len(torn))  # what a kill left of the last row
    try:
        return [json.loads(line) for line in lines if line.strip()]
    except ValueError as error:
        raise InputError(
            f"{file} is damaged ({error}). Mend it, or choose another --out."
        ) from error
