"""EPUB books."""

from pathlib import Path

from docling.backend.epub_backend import EpubDocumentBackend
from docling.datamodel.backend_options import EpubBackendOptions
from docling.datamodel.base_models import InputFormat

from holdgaze.core.records import Document
from holdgaze.readers import limits
from holdgaze.readers.docling_tree import convert, count_pages

__all__ = ["count_pages", "read"]


def read(path: Path) -> Document:
    limits.require_sound_archive(path)
    # "Local" is the unpacked book: docling refuses a link that leads out of it.
    options = EpubBackendOptions(
        fetch_images=True, enable_remote_fetch=False, enable_local_fetch=True
    )
    return Document(convert(path, InputFormat.EPUB, EpubDocumentBackend, options))
