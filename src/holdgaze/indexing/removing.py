"""Taking files, folders and added documents out of the index."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from holdgaze.core.paths import as_url, places_of
from holdgaze.core.records import FileReport
from holdgaze.indexing import absence
from holdgaze.indexing.places import indexed_places
from holdgaze.indexing.walk import Paths, path_text
from holdgaze.indexing.web.site import checked
from holdgaze.store import Store, sites, sources


def remove_with_sites(store: Store, paths: Paths, uploads: Path | None) -> list[FileReport]:
    """Remove them, with the web pages and sites at or below any that is an address."""
    noted, known, starts = sites.read(store), store.files(), set[str]()
    named: list[str | os.PathLike[str]] = []
    pages = [page for own in noted.values() for page in own if page in known]
    for path in paths:
        place = checked(url).rstrip("/") if noted and (url := as_url(os.fspath(path))) else None
        own = {start for start in noted if place in places_of(start)}
        below = [page for page in pages if place in places_of(page)]
        below += [page for start in own for page in noted[start] if page in known]
        named += below if below or own else [path]
        starts |= own
    with store.writing() as store:
        reports = remove(store, named, uploads) if named else []
        for start in starts:
            sites.note(store, start, None)
    return reports


def remove(
    store: Store,
    paths: Paths,
    uploads: Path | None,
    other_root: Callable[[str], str | None] = lambda _: None,
) -> list[FileReport]:
    """Remove them in one commit. A file for which there is an `other_root` passes to that.

    The `uploads` don't go with a folder that holds them.
    """
    with store.writing() as store:
        known, roots = store.files(), sources.every(store)
        places = set(indexed_places(known, paths, roots))
        # An id names itself and its members alone, though another may go on from it, as URLs do.
        folders = places - known.keys()
        kept_folder = path_text(uploads) if uploads else None
        named_uploads = {place for place in places if kept_folder in places_of(place)}
        new_roots: dict[str, str | None] = {}  # None for a file that goes
        for path, record in known.items():  # which are in order, each after its holder
            above = places_of(path)
            if record.inside in new_roots:
                new_roots[path] = new_roots[record.inside]
            elif path in places or not folders.isdisjoint(above):
                is_kept = kept_folder in above and named_uploads.isdisjoint(above)
                new_roots[path] = kept_folder if is_kept else other_root(path)
        removed = {path for path, root in new_roots.items() if not root}
        passed_on = [
            path for path, root in new_roots.items() if root not in (None, known[path].root)
        ]
        contents = [
            each._replace(record=replace(each.record, root=new_roots[each.record.path] or ""))
            for each in store.copies(passed_on)
        ]
        sources.note(store, (root for root in roots if places.isdisjoint(places_of(root))))
        store.commit(contents, sorted(removed))
        with suppress(OSError):  # an error must mean that the files are still there
            stale = sources.stale(store)
            sources.note_stale(store, {path: stale[path] for path in stale.keys() - removed})
            absence.forget(store, places)
        store.tidy()
    return [
        FileReport(path, "unchanged", known[path].passages, f"{root} is indexed too.")
        if root
        else FileReport(path, "removed")
        for path, root in new_roots.items()
    ]
