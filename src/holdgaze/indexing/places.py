"""From a path as a user gives it to the form in which the index has it."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from holdgaze.core.errors import InputError
from holdgaze.core.paths import as_url, places_of
from holdgaze.indexing.walk import Paths, absolute, path_text
from holdgaze.indexing.web.site import checked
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
        if path_url := as_url(id):
            for url in (path_url, checked(path_url), checked(path_url).rstrip("/")):
                if url in held:
                    return url
            raise InputError(f"{path_url} is not in the index. `holdgaze status` lists what is.")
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
