"""Taking files, folders and added documents out of the index."""

from collections.abc import Callable
from dataclasses import replace

from holdgaze.core.records import FileReport
from holdgaze.indexing import absence
from holdgaze.indexing.places import indexed_places
from holdgaze.indexing.walk import Paths, places_of
from holdgaze.store import Store, sources


def remove(
    store: Store, paths: Paths, other_root: Callable[[str], str | None] = lambda _: None
) -> list[FileReport]:
    """Remove them in one commit. A file for which there is an `other_root` passes to that."""
    with store.writing() as store:
        known, roots = store.files(), sources.every(store)
        places = set(indexed_places(known, paths, roots))
        # An id names itself and its members alone, though another may go on from it, as URLs do.
        folders = places - known.keys()
        heirs: dict[str, str | None] = {}
        for path, record in known.items():  # which are in order, each after its holder
            if record.inside in heirs:
                heirs[path] = heirs[record.inside]
            elif path in places or not folders.isdisjoint(places_of(path)):
                heirs[path] = other_root(path)
        doomed = {path for path, heir in heirs.items() if not heir}
        handed_on = [
            each._replace(record=replace(each.record, root=heirs[each.record.path] or ""))
            for each in store.copies([e for e in heirs if heirs[e] not in (None, known[e].root)])
        ]
        # The commit comes last, so that an error means that the files are still there.
        sources.note(store, (each for each in roots if places.isdisjoint(places_of(each))))
        sources.note_stale(
            store, {p: e for p, e in sources.stale(store).items() if p not in doomed}
        )
        absence.forget(store, places)
        store.commit(handed_on, sorted(doomed))
        store.tidy()
    return [
        FileReport(path, "unchanged", known[path].passages, f"{heir} is indexed too.")
        if heir
        else FileReport(path, "removed")
        for path, heir in heirs.items()
    ]
