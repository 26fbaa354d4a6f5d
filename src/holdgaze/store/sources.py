"""The files and folders that were given to `sync`, noted beside the table so as to outlast it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

from holdgaze.core.records import Hit
from holdgaze.core.settings import Settings, uploads_folder
from holdgaze.store import notes
from holdgaze.store.generations import SOURCES
from holdgaze.store.layout import Manifest
from holdgaze.store.table import Store

_STALE, _UPLOADS = "stale", "uploads"
_Hit = TypeVar("_Hit", bound=Hit)


def every(store: Store) -> set[str]:
    """List the roots, empty ones too. An older index has them only in its files' records."""
    return noted(store) | {each.root for each in store.files().values() if each.root}


def noted(store: Store) -> set[str]:
    return set(notes.read(store.location, SOURCES).get("roots", ()))


def noted_manifest(store: Store) -> Manifest | None:
    values = notes.read(store.location, SOURCES).get("manifest")
    return Manifest(**values) if values else None


def note(store: Store, roots: Iterable[str]) -> None:
    manifest, folder = store.manifest(), store.location.path
    values = {
        "roots": sorted(roots),
        "manifest": manifest and asdict(manifest),
        "index": folder and folder.resolve().as_posix(),
    }
    notes.write(store.location, SOURCES, values)


def uploads(store: Store) -> list[str]:
    """List every folder that has held the uploads. They stay private when that setting changes."""
    return [*notes.read(store.location, _UPLOADS).get("folders", ())]


def note_uploads(store: Store, *folders: str) -> None:
    notes.write(store.location, _UPLOADS, {"folders": sorted({*uploads(store), *folders})})


def displaced(store: Store) -> dict[str, str]:
    """Give the place that each root would have now, had it moved along with the index."""
    if not store.location.path:
        return {}
    here, values = store.location.path.resolve(), notes.read(store.location, SOURCES)
    roots = values.get("roots", ())
    # Where no place was noted, the uploads beside the index still give it away.
    uploads = uploads_folder(Settings.model_construct(index=here))
    beside = (
        Path(e).with_name(here.name) for e in roots if uploads and Path(e).name == uploads.name
    )
    earlier = Path(values.get("index") or next(beside, here))
    places = {}
    for root in roots if earlier != here else ():
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            places[root] = Path(os.path.normpath(here / os.path.relpath(root, earlier))).as_posix()
    return {root: place for root, place in places.items() if place != root}


def stale(store: Store) -> dict[str, str]:
    """Give the files that the last sync could not reach or read, each with the reason."""
    by_reason = notes.read(store.location, _STALE)
    return {path: reason for reason, paths in by_reason.items() for path in paths}


def marked_stale(store: Store, hits: Sequence[_Hit]) -> list[_Hit]:
    reasons = stale(store) if hits else {}
    return [replace(hit, stale=reasons[hit.path]) if hit.path in reasons else hit for hit in hits]


def note_stale(store: Store, reasons: Mapping[str, str]) -> None:
    by_reason = defaultdict(list)
    for path, reason in sorted(reasons.items()):
        by_reason[reason].append(path)
    notes.write(store.location, _STALE, by_reason)
