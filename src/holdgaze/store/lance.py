"""LanceDB, imported on first use: that takes seconds."""

import os
from typing import Any


def lancedb() -> Any:
    # It reads this as it loads, and would otherwise warn on standard error of each new table.
    os.environ.setdefault("LANCEDB_LOG", "error")
    import lancedb

    return lancedb
