"""The files of an evaluation run. Rows are appended as they come, so a run can resume."""

import json
import shutil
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
_IMPLIED = {"agent": False, "adapter": None, "trim": False, "replay": False}
_ROWS = ("answers.jsonl", "retrieved.jsonl", "diagnosis.jsonl", "traces.jsonl")
_FILES = (*_ROWS, "summary.json", "report.html", "index")
_EVIDENCE = "evidence-"  # starts the files of --evidence-only, which shares only the index
_INDEX_SETTINGS = ("dataset", "embedder", "picture_embedder", "adapter")


class RunFolder:
    def __init__(self, folder: Path, prefix: str = "") -> None:
        self._folder, self._prefix = folder, prefix
        self.index = folder / "index"
        self.retrieved = {row["id"]: row for row in read_rows(folder / "retrieved.jsonl")}
        self.diagnoses = {row["id"]: row for row in read_rows(folder / "diagnosis.jsonl")}
        self.answers = {
            (row["id"], row["method"]): row for row in read_rows(folder / "answers.jsonl")
        }
        self.methods = dict.fromkeys(method for _, method in self.answers)
        self.traces = {row["id"]: row for row in read_rows(folder / "traces.jsonl")}
        self.evidence = {row["id"]: row for row in read_rows(folder / "evidence.jsonl")}
        # Of the rows that compare methods. One with a trace ran on whatever `ask` chose.
        self.models = {
            id: row["model"]
            for (id, method), row in self.answers.items()
            if not (method == "auto" and id in self.traces)
        }

    def add_trace(self, row: dict[str, Any]) -> None:
        append_row(self._folder / "traces.jsonl", row)
        self.traces[row["id"]] = row

    def add_evidence(self, row: dict[str, Any]) -> None:
        append_row(self._folder / "evidence.jsonl", row)
        self.evidence[row["id"]] = row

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
        write_whole(self._folder / f"{self._prefix}summary.json", json.dumps(summary, indent=2))
        write_whole(self._folder / f"{self._prefix}report.html", report)


def resumed(folder: Path, settings: Settings) -> Settings:
    """An older release's run goes on with the defaults of its day, or its rows would be mixed."""
    file = folder / "run.json"
    recorded = json.loads(file.read_text("utf-8")) if file.is_file() else {"style": None}
    if "style" in recorded:
        was_phrase = settings.style == "auto" and recorded["style"] == "phrase"
        return override(settings, style="phrase") if was_phrase else settings
    then = {
        name: recorded.get(name)
        for name in ("verifier", "max_new_tokens", "threshold")
        if name not in settings.model_fields_set
    }
    return override(settings, **then, style="phrase", graph=settings.graph and "graph" in recorded)


@contextmanager
def open_run(
    folder: Path, setup: Mapping[str, Any], *, again: bool = False, of_evidence: bool = False
) -> Iterator[RunFolder]:
    """Start a run, or resume one whose `setup`, all that decides its answers, was the same.

    With `again`, its rows go. Its replies stay, and so does its index if that still fits.
    """
    prefix, setup = _EVIDENCE if of_evidence else "", {"format": FORMAT, **setup}
    with sole_writer(folder / "write.lock", folder):
        files = folder / "run.json", folder / f"{_EVIDENCE}run.json"
        runs = {file: json.loads(file.read_text("utf-8")) for file in files if file.exists()}
        if not runs and (taken := [name for name in _FILES if (folder / name).exists()]):
            raise InputError(
                f"{folder / taken[0]} is not from a run of ours. Choose another --out."
            )
        recorded = runs.pop(file := folder / f"{prefix}run.json", {})
        for other in runs.values():
            shared = {name: setup[name] for name in _INDEX_SETTINGS}
            require_same_setup(_IMPLIED | other, shared, folder)
        if recorded and again:
            for name in ["evidence.jsonl"] if of_evidence else _ROWS:
                (folder / name).unlink(missing_ok=True)
            if any(recorded.get(name) != setup[name] for name in _INDEX_SETTINGS):
                shutil.rmtree(folder / "index", ignore_errors=True)
            recorded = {}
        elif recorded:
            require_same_setup(_IMPLIED | recorded, setup, folder, "Add --again, or choose")
        if not recorded:
            write_whole(file, json.dumps(setup, indent=2))
        yield RunFolder(folder, prefix)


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


def require_same_setup(
    recorded: Mapping[str, Any], setup: Mapping[str, Any], out: Path, advice: str = "Choose"
) -> None:
    """Refuse a setup that differs from the recorded. A setting that is gone decides nothing."""
    now = json.loads(json.dumps(setup))
    for name, earlier in recorded.items():
        if name in now and now[name] != earlier:
            raise InputError(
                f"{out} holds a run with {name} = {earlier}, and this one has {now[name]}. "
                f"{advice} another --out."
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
