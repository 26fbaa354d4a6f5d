"""LanceDB, imported on first use since that takes seconds, and the values in its filters."""

import os
from collections.abc import Iterable
from typing import Any


def lancedb() -> Any:
    # It reads this as it loads, and would otherwise warn on standard error of each new table.
    os.environ.setdefault("LANCEDB_LOG", "error")
    import lancedb

    return lancedb


def literals(values: Iterable[str]) -> str:
    """For a filter, which is SQL. No value gets into one by any other way."""
    return ", ".join("'" + value.replace("'", "''") + "'" for value in ["", *values])


def one_of(column: str, values: Iterable[str]) -> str:
    return f"{column} IN ({literals(values)})"
