"""The index on disk. Nothing outside this package knows LanceDB."""

from holdgaze.store.layout import FORMAT, Entry, FileRecord, Manifest, Vector, VectorKind, file_id
from holdgaze.store.table import Store

__all__ = ["FORMAT", "Entry", "FileRecord", "Manifest", "Store", "Vector", "VectorKind", "file_id"]
