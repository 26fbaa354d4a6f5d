"""Running queries on a few tables, in a process that can reach nothing else."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from holdgaze.store import Store
from holdgaze.tools.tables.schema import ROW_ID, Relation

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
            raise QueryError(" ".join(result.partition("\nLINE")[0].split())[:300])
        return Result(*result)


@contextmanager
def sandbox(store: Store, relations: Sequence[Relation], timeout: float) -> Iterator[Sandbox]:
    """Beside each relation is its `source`, with each row's `number` and its `line`."""
    with TemporaryDirectory(prefix="holdgaze-") as folder:
        loading = []
        for at, relation in enumerate(relations):
            file = Path(folder, f"{at}.parquet")
            file.write_bytes(store.table_rows(relation.table.id))
            columns = (f'c{at} AS "{name}"' for at, name in enumerate(relation.columns))
            loading += [
                (
                    f'CREATE TABLE "{name}" AS SELECT {wanted}, file_row_number + 1 AS {ROW_ID} '
                    "FROM read_parquet(?, file_row_number = true)",
                    [str(file)],
                )
                for name, wanted in (
                    (relation.name, ", ".join(columns)),
                    (relation.source, "number, line"),
                )
            ]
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
            with suppress(OSError), process:
                process.kill()


def _send(process: subprocess.Popen[bytes], message: Any) -> None:
    assert process.stdin
    pickle.dump(message, process.stdin)
    process.stdin.flush()
