"""Word documents."""

from pathlib import Path

from docling.backend.msword_backend import MsWordDocumentBackend
from docling.datamodel.base_models import InputFormat

from holdgaze.readers import limits
from holdgaze.readers.docling_tree import convert
from holdgaze.records import Document


def read(path: Path) -> Document:
    limits.require_sound_archive(path)
    return Document(convert(path, InputFormat.DOCX, MsWordDocumentBackend))
