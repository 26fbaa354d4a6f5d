"""From a path as a user gives it to the form in which the index has it."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.paths import as_url, places_of
from holdgaze.indexing.walk import Paths, absolute, path_text
from holdgaze.store import FileRecord


def indexed_places(
    known: Mapping[str, FileRecord], paths: Paths, roots: Collection[str] = (), here: Path = Path()
) -> list[str]:
    """Look up each path, which may be given from `here` or from inside an indexed folder."""
    held = {place for path in (*known, *roots) for place in places_of(path)}
    folders = sorted({record.root for record in known.values() if record.root} - known.keys())

    def indexed(path: str | os.PathLike[str]) -> str:
        if (id := os.fspath(path)) in known:
            return id
        for url in (given, given.rstrip("/")) if (given := as_url(id)) else ():
            if url in held:
                return url
        real = absolute(path, here)
        for options in (
            [(here / Path(path).expanduser()).absolute()],
            [real],
            (Path(folder, path) for folder in folders),
            [Path(path)] if Path(path).parts else [],  # `tickets` holds the id `tickets/17`
        ):
            places = [place for place in map(path_text, options) if place in held]
            if len(places) > 1:
                raise InputError(f"{path} could be {' or '.join(places)}. Give the whole path.")
            if places:
                return places[0]
        raise InputError(f"{path} is not in the index. `holdgaze status` lists what is.")

    return [*map(indexed, paths)]
