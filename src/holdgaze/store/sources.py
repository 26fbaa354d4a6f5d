"""The files and folders that were given to `sync`, noted beside the table so as to outlast it."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from holdgaze.store import generations
from holdgaze.store.layout import Manifest
from holdgaze.store.table import Store


def every(store: Store) -> set[str]:
    """Those that are empty too. An older index has them only in its files' records."""
    return noted(store) | {each.root for each in store.files().values() if each.root}


def noted(store: Store) -> set[str]:
    return set(_notes(store).get("roots", ()))


def noted_manifest(store: Store) -> Manifest | None:
    return Manifest(**values) if (values := _notes(store).get("manifest")) else None


def note(store: Store, roots: Iterable[str]) -> None:
    manifest = store.manifest()
    notes = {"roots": sorted(roots), "manifest": manifest and asdict(manifest)}
    if notes != _notes(store):
        store.location.write_json(generations.SOURCES, json.dumps(notes))


def _notes(store: Store) -> dict[str, Any]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(store.location.read_json(generations.SOURCES) or "{}"))
    return {}
