"""Following the files that were moved, or copied, along with the index. Nothing is read again."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce

from holdgaze.indexing import absence
from holdgaze.indexing.walk import on_disk, places_of
from holdgaze.store import Store, notes, sources

_FILES_A_COMMIT = 200
_UNREPORTED = "moves"  # the note of moves that the conversations have not followed yet


def follow_the_index(store: Store, *, wait: bool = True) -> None:
    if not sources.displaced(store):
        return
    with store.writing(wait=wait) as store:
        displaced = sources.displaced(store)
        moves = {old: new for old, new in displaced.items() if _has_moved(store, old, new)}
        # By root, since the old place may lie above the new one.
        paths = [path for path, record in store.files().items() if record.root in moves]
        for start in range(0, len(paths), _FILES_A_COMMIT):
            _move_files(store, paths[start : start + _FILES_A_COMMIT], moves)
        stale = sources.stale(store)
        sources.note_stale(store, {path: stale[path] for path in stale.keys() - set(paths)})
        absence.forget(store, moves)
        if moves:
            notes.write(store.location, _UNREPORTED, {"moves": [*_unreported(store), moves]})
        sources.note(store, {moves.get(root, root) for root in sources.every(store)})
        store.tidy()


def report_moves(store: Store, relocate: Callable[[Callable[[str], str]], None]) -> None:
    """Call `relocate`, once, with a function from old paths to new, if the files have moved."""
    if _unreported(store):
        with store.writing(wait=False):
            relocate(partial(reduce, _moved, _unreported(store)))
            notes.write(store.location, _UNREPORTED, {})


def _unreported(store: Store) -> list[dict[str, str]]:
    """List each move's new roots by their old ones, oldest first."""
    return [*notes.read(store.location, _UNREPORTED).get("moves", ())]


def _moved(path: str, moves: Mapping[str, str]) -> str:
    old = max(moves.keys() & places_of(path), key=len, default=None)
    return path if old is None else moves[old] + path.removeprefix(old)


def _has_moved(store: Store, old: str, new: str) -> bool:
    """Where both places exist, tell a copy from another folder that has the same name."""
    if not (os.path.lexists(on_disk(old)) and os.path.lexists(on_disk(new))):
        return os.path.lexists(on_disk(new))
    own = (e.path for e in store.files().values() if e.root == old and not e.inside)
    are_there = [os.path.lexists(on_disk(_moved(path, {old: new}))) for path in own]
    return sum(are_there) >= len(are_there) / 2


def _move_files(store: Store, paths: list[str], moves: Mapping[str, str]) -> None:
    contents = []
    for content in store.copies(paths):
        old = content.record
        move = {old.root: moves[old.root]}
        inside = old.inside and _moved(old.inside, move)
        record = replace(old, path=_moved(old.path, move), root=moves[old.root], inside=inside)
        contents.append(content._replace(record=record))
    store.commit(contents, sorted(set(paths) - {each.record.path for each in contents}))
