"""Running queries on a few tables, in a process that can reach nothing else."""

import os
import pickle
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil

from holdgaze.store import Store
from holdgaze.tools.tables.schema import ROW_ID, Relation
from holdgaze.tools.tables.unions import labels

MOST_ROWS = 50


class QueryError(Exception):
    """The query is not allowed, or it failed. The message is for the LLM, which may repair it."""


class QueryLimitError(QueryError):
    """It took too much time or memory, and its process is gone."""


class Result(NamedTuple):
    names: list[str]
    rows: list[tuple[Any, ...]]


class Sandbox:
    def __init__(self, process: subprocess.Popen[bytes], timeout: float) -> None:
        self._process, self._timeout = process, timeout

    def run(self, query: str, *parameters: Any, most_rows: int = MOST_ROWS + 1) -> Result:
        assert self._process.stdout
        try:
            _send(self._process, (query, parameters, most_rows))
            result = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise QueryLimitError(
                f"The query took over {self._timeout:g} s, or too much memory. "
                "Narrow the question, or raise the query_timeout setting."
            ) from error
        if isinstance(result, str):
            raise QueryError(
                " ".join(re.split(r"\n(?:LINE|\s*Candidate f)", result)[0].split())[:300]
            )
        return Result(*result)


@contextmanager
def sandbox(store: Store, relations: Sequence[Relation], timeout: float) -> Iterator[Sandbox]:
    """Beside each relation is its `source`, with each row's `part`, `number` and `line`."""
    with TemporaryDirectory(prefix="holdgaze-") as folder:
        loading = [step for each in relations for step in _loading(each, store, Path(folder))]
        process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("engine.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        try:
            _send(process, (loading, timeout))
            yield Sandbox(process, timeout)
        finally:
            _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Wait until it has let go of its folder. On Windows a venv's Python is only its launcher."""
    with suppress(psutil.Error):
        for child in psutil.Process(process.pid).children():
            child.kill()
            child.wait()
    with suppress(OSError), process:
        process.kill()


def _loading(relation: Relation, store: Store, folder: Path) -> Iterator[tuple[str, list[Any]]]:
    """Statements and their parameters. A part's columns are matched to the relation's by name."""
    selects, parameters, rows = [], [], 0
    *own, last = relation.columns
    is_union = len(relation.parts) > 1
    names = {relation.columns[name].name.casefold(): name for name in own}
    for at, (part, label) in enumerate(zip(relation.parts, labels(relation.parts)[1], strict=True)):
        file = folder / f"{part.id}.parquet"
        file.write_bytes(store.table_rows(part.id))
        if is_union:
            filled = ((n, each) for n, each in enumerate(part.columns) if each.distinct)
            columns = [f'c{n} AS "{names[each.name.casefold()]}"' for n, each in filled]
            columns.append(f'? AS "{last}"')
        else:
            columns = [f'c{n} AS "{name}"' for n, name in enumerate(relation.columns)]
        selects.append(
            f"SELECT {', '.join(columns)}, file_row_number + {rows + 1} AS {ROW_ID}, "
            f'{{part: {at}, number: number, line: line}} AS "in source" '
            "FROM read_parquet(?, file_row_number = true)"
        )
        parameters += [label, str(file)] if is_union else [str(file)]
        rows += part.row_count
    name = f'"{relation.name}"'
    yield f"CREATE TABLE {name} AS {' UNION ALL BY NAME '.join(selects)}", parameters
    yield f'CREATE TABLE "{relation.source}" AS SELECT {ROW_ID}, "in source".* FROM {name}', []
    yield f'ALTER TABLE {name} DROP "in source"', []


def _send(process: subprocess.Popen[bytes], message: Any) -> None:
    assert process.stdin
    pickle.dump(message, process.stdin)
    process.stdin.flush()
