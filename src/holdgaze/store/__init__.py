"""The index as it is stored. Nothing outside this package knows LanceDB."""

from holdgaze.store import cells, notes, salvage, sites, sources
from holdgaze.store.faults import DamagedError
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
from holdgaze.store.parquet import stored_table
from holdgaze.store.subset import narrowed, permitted, trusted_fields
from holdgaze.store.table import Store

__all__ = [
    "FORMAT",
    "Content",
    "DamagedError",
    "Entry",
    "FileRecord",
    "Manifest",
    "Mentions",
    "Store",
    "Vector",
    "VectorKind",
    "cells",
    "file_id",
    "locate",
    "narrowed",
    "neighbour_id",
    "notes",
    "permitted",
    "salvage",
    "sites",
    "sources",
    "stored_table",
    "trusted_fields",
]
