"""How a file is read and cut. It is stored with the file, so a later sync does the same."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from holdgaze import readers
from holdgaze.core.settings import Settings, uploads_folder
from holdgaze.store import FileRecord, Manifest

# Raise it when a reader or the chunker is mended, and the next sync reads the files again.
VERSION = 1
_DEFAULTS = {"chunking": "structure", "contextual": False}


class Recipes:
    def __init__(self, settings: Settings, known: Iterable[FileRecord], manifest: Manifest) -> None:
        self._settings = settings
        self._picture_embedder = manifest.picture_embedder
        self._chosen = settings.model_dump(include=set(_DEFAULTS), exclude_none=True)
        self._uploads = uploads_folder(settings)
        self._by_root = {record.root: record.recipe for record in known}

    def for_file(self, file: Path, root: str, before: FileRecord | None) -> dict[str, Any]:
        """What the settings say; else what the file had; else what its folder's files have."""
        earlier = before.recipe if before else self._by_root.get(root, {})
        recipe = {name: earlier.get(name, default) for name, default in _DEFAULTS.items()}
        recipe |= self._chosen | {"reader": readers.reader_for(file), "version": VERSION}
        # So a recording that was skipped for want of the extra is read once that is installed.
        if recipe["reader"] == "recording" and readers.can_read_recordings():
            options = self._settings.model_dump(include={"detector", "track_fps", "transcriber"})
            recipe["options"] = options | {"picture_embedder": self._picture_embedder}
        # Once an upload, always: the next sync may be run with no `uploads` setting.
        was_upload = before and before.recipe.get("options", {}).get("confined")
        if recipe["reader"] in ("markdown", "html") and (
            was_upload or file.parent == self._uploads
        ):
            recipe["options"] = {"confined": True}  # or a caller could link to any picture on disk
        return recipe
