"""The process in which DuckDB runs: tables in, then a query in and its rows out, again and again.

It is run as a script, and imports nothing of holdgaze.
"""

import faulthandler
import pickle
import sys
from contextlib import suppress
from typing import Any

import duckdb

_MEMORY_BYTES = 2**30
# As a spreadsheet compares and groups: "Travel" is "travel".
_CONFIG: dict[str, Any] = {
    "default_collation": "nocase",
    "ieee_floating_point_ops": False,  # or x / 0 would be infinite, and rank above all
    "error_on_division_by_zero": False,
    "memory_limit": f"{_MEMORY_BYTES}B",
    "threads": 1,  # so that rows which tie keep the file's order
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
}


def _limit_memory() -> None:
    """DuckDB's own limit leaves out what a function such as `repeat` allocates."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (2 * _MEMORY_BYTES, 2 * _MEMORY_BYTES))


def _serve() -> None:
    _limit_memory()
    database = duckdb.connect(config=_CONFIG)
    loading, timeout = pickle.load(sys.stdin.buffer)
    for statement, parameters in loading:
        database.execute(statement, parameters)
    database.execute("SET enable_external_access = false; SET lock_configuration = true")
    database.execute("BEGIN TRANSACTION READ ONLY")
    while True:
        query, parameters, most_rows = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(timeout, exit=True)  # even with its parent gone
        result: Any
        try:
            cursor = database.execute(query, parameters)
            result = [each[0] for each in cursor.description], cursor.fetchmany(most_rows)
        except (duckdb.Error, MemoryError) as error:
            result = str(error) or "Out of memory"
            database.execute("ROLLBACK; BEGIN TRANSACTION READ ONLY")
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        _serve()
