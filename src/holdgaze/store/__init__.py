"""The index as it is stored. Nothing outside this package knows LanceDB."""

from holdgaze.store.layout import (
    FORMAT,
    Content,
    Entry,
    FileRecord,
    Manifest,
    Mentions,
    Vector,
    VectorKind,
    file_id,
    neighbour_id,
)
from holdgaze.store.location import locate
from holdgaze.store.table import Store

__all__ = [
    "FORMAT",
    "Content",
    "Entry",
    "FileRecord",
    "Manifest",
    "Mentions",
    "Store",
    "Vector",
    "VectorKind",
    "file_id",
    "locate",
    "neighbour_id",
]
