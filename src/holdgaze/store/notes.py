"""Small JSON files beside the table. Search needs none, so a spoilt one reads as empty."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from holdgaze.store.location import Bucket, Folder


def read(location: Folder | Bucket, name: str) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(location.read_json(name) or "{}"))
    return {}


def write(location: Folder | Bucket, name: str, values: Mapping[str, Any]) -> None:
    """Write only a change, so that a sync with nothing to do needs no room."""
    if values != read(location, name):
        location.write_json(name, json.dumps(values))
