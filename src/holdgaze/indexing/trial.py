"""Finding out whether a file can be read, without touching the index."""

from contextlib import closing
from pathlib import Path

from holdgaze import readers
from holdgaze.core.errors import HoldgazeError
from holdgaze.core.records import Unread
from holdgaze.core.settings import OFF, Settings
from holdgaze.indexing.reading import Workers


def why_unread(file: Path, settings: Settings) -> str | None:
    """None if it gives a passage, or holds a file that has a reader."""
    if reason := readers.refusal(file):
        return reason
    options: dict[str, object] = {}
    if readers.reader_for(file) == "recording":  # tracks give no passage, and take the longest
        options = {"detector": OFF, "track_fps": 1, "picture_embedder": OFF}
        options["transcriber"] = settings.transcriber
    elif readers.reader_for(file) in ("markdown", "html"):
        options = {"confined": True}
    with closing(Workers()) as workers:
        (document,) = workers.read_all([(file, options)], settings.read_timeout)
    if isinstance(document, Unread):
        return document.reason
    has_content = any(block.text.strip() or block.picture for block in document.blocks)
    if document.holds_files and not has_content:
        try:
            has_content = any(readers.reader_for(Path(e.name)) for e in readers.members_of(file))
        except HoldgazeError as error:
            return str(error)
    return None if has_content else document.unread or "It holds no text."
