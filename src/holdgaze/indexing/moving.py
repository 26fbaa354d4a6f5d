"""Following the files that were moved, or copied, along with the index. Nothing is read again."""

import logging
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

from holdgaze.core.paths import places_of
from holdgaze.indexing import absence, changes
from holdgaze.indexing.walk import on_disk
from holdgaze.store import Store, notes, sources

_FILES_A_COMMIT = 200
_COMPARED_FILES = 20
_PENDING = "moves"  # the note of moves that the conversations have not followed yet
_log = logging.getLogger(__name__)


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
        sources.note_stale(store, {_moved(path, moves): stale[path] for path in stale})
        absence.move(store, partial(_moved, moves=moves))
        if moves:
            sources.note_uploads(store, *(_moved(each, moves) for each in sources.uploads(store)))
            notes.write(store.location, _PENDING, {"moves": [*_pending(store), moves]})
        for old, new in moves.items():
            _log.warning("The index has moved with its files. It now follows %s, not %s.", new, old)
        sources.note(store, {moves.get(root, root) for root in sources.every(store)})
        store.tidy()


def relocate_conversations(store: Store, relocate: Callable[[Callable[[str], str]], None]) -> None:
    """Call `relocate`, once, with a function from old paths to new, if the files have moved."""
    if _pending(store):
        with store.writing(wait=False):
            relocate(partial(reduce, _moved, _pending(store)))
            notes.write(store.location, _PENDING, {})


def _pending(store: Store) -> list[dict[str, str]]:
    """List each move's new roots by their old ones, oldest first."""
    return [*notes.read(store.location, _PENDING).get("moves", ())]


def _moved(path: str, moves: Mapping[str, str]) -> str:
    old = max(moves.keys() & places_of(path), key=len, default=None)
    return path if old is None else moves[old] + path.removeprefix(old)


def _has_moved(store: Store, old: str, new: str) -> bool:
    """Tell the same files, or a copy of them, from another folder that has the same name."""
    own = [each for each in store.files().values() if each.root == old and not each.inside]
    digests = {on_disk(_moved(each.path, {old: new})): each.digest for each in own if each.digest}
    are_same: list[bool] = []
    for file, digest in digests.items():
        with suppress(OSError):
            if len(are_same) < _COMPARED_FILES and file.is_file():
                are_same.append(changes.digest(file) == digest)
    if not digests:
        return os.path.lexists(on_disk(new))
    return any(are_same) and sum(are_same) >= len(are_same) / 2


def _move_files(store: Store, paths: list[str], moves: Mapping[str, str]) -> None:
    contents = []
    for content in store.copies(paths):
        old = content.record
        move = {old.root: moves[old.root]}
        inside = old.inside and _moved(old.inside, move)
        record = replace(old, path=_moved(old.path, move), root=moves[old.root], inside=inside)
        contents.append(content._replace(record=record))
    store.commit(contents, sorted(set(paths) - {each.record.path for each in contents}))
