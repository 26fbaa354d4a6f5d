"""How a file is read and cut. It is stored with the file, so a later sync does the same."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from holdgaze import readers
from holdgaze.core.settings import Settings, uploads_folder
from holdgaze.indexing.chunking import PASSAGE_TOKENS
from holdgaze.models import tesseract
from holdgaze.readers.programs import libreoffice
from holdgaze.readers.scan import ILLEGIBLE
from holdgaze.store import FileRecord, Manifest

# Raise it when a reader or the chunker is mended, and the next sync reads the files again.
VERSION = 1
# Or raise one reader's here.
_MENDED_SINCE = {
    **dict.fromkeys(("picture", "rst", "latex", "xml_data", "notebook", "rtf", "open_document"), 1),
    **dict.fromkeys(("old_office", "mail", "mbox", "archive"), 1),
    **dict.fromkeys(("markdown", "html", "epub", "pdf", "word", "slides"), 2),
    "json_data": 3,
    **dict.fromkeys(("delimited", "spreadsheet"), 4),
}
_DEFAULTS = {"chunking": "structure", "contextual": False}


class Recipes:
    def __init__(
        self,
        settings: Settings,
        known: Iterable[FileRecord],
        manifest: Manifest,
        own: Collection[str] = (),
    ) -> None:
        self._own = own
        self._settings = settings
        self._picture_embedder = manifest.picture_embedder
        self._chosen = settings.model_dump(include=set(_DEFAULTS), exclude_none=True)
        self._uploads = uploads_folder(settings)
        self._by_root = {record.root: record.recipe for record in known}
        self._has_libreoffice = bool(libreoffice())

    def is_outdated(self, record: FileRecord) -> bool:
        """Whether reading the same content again could give more."""
        is_foreign = bool(record.inside)
        recipe = self.for_file(Path(record.path), record.root, record, is_foreign=is_foreign)
        if ILLEGIBLE in (record.reason or "") and record.ocr_languages != tesseract.installed():
            return True
        # The cause of a failure may have been outside the file.
        return record.status == "failed" or recipe != record.recipe

    def for_file(
        self, file: Path, root: str, before: FileRecord | None, *, is_foreign: bool = False
    ) -> dict[str, Any]:
        """What the settings say; else what the file had; else what its folder's files have."""
        earlier = before.recipe if before else self._by_root.get(root, {})
        recipe = {name: earlier.get(name, default) for name, default in _DEFAULTS.items()}
        reader = "own" if file.suffix.lower() in self._own else readers.reader_for(file)
        version = VERSION + _MENDED_SINCE.get(reader or "", 0)
        recipe |= self._chosen | {"reader": reader, "version": version}
        # The default is left out, as it was before it could be set.
        tokens = self._settings.chunk_tokens or earlier.get("chunk_tokens", PASSAGE_TOKENS)
        recipe |= {"chunk_tokens": tokens} if tokens != PASSAGE_TOKENS else {}
        # So a recording that was skipped for want of the extra is read once that is installed.
        if recipe["reader"] == "recording" and readers.can_read_recordings():
            options = self._settings.model_dump(include={"detector", "track_fps", "transcriber"})
            recipe["options"] = options | {"picture_embedder": self._picture_embedder}
        if recipe["reader"] == "old_office":
            recipe["has_libreoffice"] = self._has_libreoffice
        # Once an upload, always: the next sync may be run with no `uploads` setting.
        was_upload = before and before.recipe.get("options", {}).get("confined")
        if recipe["reader"] in ("markdown", "html") and (
            is_foreign or was_upload or self._uploads in file.parents
        ):
            recipe["options"] = {"confined": True}  # or a caller could link to any picture on disk
        return recipe
