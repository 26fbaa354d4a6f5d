"""Word documents, as they read with their tracked changes accepted."""

from io import BytesIO
from pathlib import Path

import docx
from docling.backend.msword_backend import MsWordDocumentBackend
from docling.datamodel.base_models import InputFormat
from docx.oxml.ns import qn

from holdgaze.core.records import Document
from holdgaze.readers import limits
from holdgaze.readers.docling_tree import convert, count_pages

__all__ = ["count_pages", "read"]


def read(path: Path) -> Document:
    limits.require_sound_archive(path)
    document = docx.Document(str(path))
    for moved in list(document.element.iter(qn("w:moveTo"))):
        moved.tag = qn("w:ins")  # docling reads inserted text, and drops moved text
    document.save(accepted := BytesIO())
    accepted.seek(0)
    return Document(convert(accepted, InputFormat.DOCX, MsWordDocumentBackend))
