"""Which of an index's tables is the index. A rebuild fills a new one, and then points to it."""

import json
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

from holdgaze.store.faults import DamagedError
from holdgaze.store.location import Bucket, Folder

FIRST = "passages"
# What a commit or a rebuild replaced stays this long, for searches and copies under way.
GRACE = timedelta(minutes=10)
_POINTER, SOURCES = "table", "sources"


def current(location: Folder | Bucket) -> str:
    return str(_pointer(location)["name"])


def was_made(location: Folder | Bucket) -> bool:
    """Whether there has been a table. Both notes come after one."""
    return bool(location.path and (current(location) != FIRST or location.read_json(SOURCES)))


def new_name() -> str:
    return f"{FIRST}-{time.time_ns()}"


def secure_pointer(location: Folder | Bucket) -> None:
    """Before there is a second table. With no sound pointer, the newest is taken for the index."""
    with suppress(DamagedError):
        if location.read_json(_POINTER) and current(location):
            return
    point_to(location, max(_names(location), default=FIRST))


def point_to(location: Folder | Bucket, name: str) -> None:
    location.write_json(_POINTER, json.dumps({"name": name, "since": time.time()}))


def drop_unused(location: Folder | Bucket) -> None:
    """Those that were replaced a while ago, and what a rebuild left that was stopped."""
    pointer = _pointer(location)
    is_past_grace = time.time() - pointer["since"] > GRACE.total_seconds()
    for name in _names(location):
        was_replaced = name < pointer["name"] and is_past_grace
        # Without a lock, a newer one may be that of a rebuild that is under way.
        was_abandoned = name > pointer["name"] and not location.is_shared
        if was_replaced or was_abandoned:
            location.drop(name)


def _names(location: Folder | Bucket) -> list[str]:
    return [name for name in location.tables() if name.partition("-")[0] == FIRST]


def _pointer(location: Folder | Bucket) -> dict[str, Any]:
    if (written := location.read_json(_POINTER)) is None:
        if set(_names(location)) - {FIRST} and location.read_json(_POINTER) is None:
            raise DamagedError(location, f"{_POINTER}.json is missing")
        return {"name": FIRST, "since": 0}
    with suppress(ValueError, KeyError, TypeError):
        return {key: json.loads(written)[key] for key in ("name", "since")}
    raise DamagedError(location, f"{_POINTER}.json is not valid")
