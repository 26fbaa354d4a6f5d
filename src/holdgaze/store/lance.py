"""LanceDB, imported on first use since that takes seconds, and the values in its filters."""

import os
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from typing import Any

from holdgaze.core.errors import HoldgazeError
from holdgaze.models import hardware


@cache
def lancedb_fault() -> str | None:
    """Say why its import would end the process, if it would."""
    if not hardware.lacks_avx2() or any(distributions(name="lancedb-compat")):
        return None
    return (
        "The index needs a CPU with AVX2. In a virtual machine, pass the host's CPU through. "
        "On an older CPU, replace the package lancedb with lancedb-compat."
    )


def lancedb() -> Any:
    if fault := lancedb_fault():
        raise HoldgazeError(fault)
    # It reads this as it loads, and would otherwise warn on standard error of each new table.
    os.environ.setdefault("LANCEDB_LOG", "error")
    import lancedb

    return lancedb


def literals(values: Iterable[str]) -> str:
    """For a filter, which is SQL. No value gets into one by any other way."""
    return ", ".join("'" + value.replace("'", "''") + "'" for value in ["", *values])


def one_of(column: str, values: Iterable[str]) -> str:
    return f"{column} IN ({literals(values)})"
