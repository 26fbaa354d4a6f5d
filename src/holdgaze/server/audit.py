"""The log of who asked for which file. It holds no question and no passage."""

import logging
from collections.abc import Iterator
from typing import Any

LOG = logging.getLogger("holdgaze.access")


def paths_in(result: Any) -> Iterator[str]:
    """Yield the path of each passage, row or report in a result's JSON."""
    if isinstance(result, dict):
        if isinstance(path := result.get("path"), str):
            yield path
        result = [value for name, value in result.items() if name != "metadata"]
    for part in result if isinstance(result, list) else ():
        yield from paths_in(part)


def log_to_standard_error() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    LOG.handlers, LOG.propagate = [handler], False
    LOG.setLevel(logging.INFO)
