"""The stored format: one table, with a row for each file, passage, track, typed table and cell.

Keeping them in one table lets a single commit replace a file and all that came from it.
"""

import hashlib
import html
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import PurePosixPath
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from holdgaze.core import entities
from holdgaze.core.columns import Column
from holdgaze.core.dating import best_date, date_in_name, written_dates
from holdgaze.core.errors import InputError
from holdgaze.core.records import Passage, Region, values_of
from holdgaze.core.tables import StoredTable, Table
from holdgaze.core.tracks import Recording, Sighting, Track
from holdgaze.core.words import terms

FORMAT = 4
BATCH_ROWS = 1024
_PRIMARY_KEY = {"lance-schema:unenforced-primary-key": "true"}

Vector: TypeAlias = NDArray[np.float32]
# `text` is in the text embedder's space; `title` and `picture` are in the picture-text space.
VectorKind: TypeAlias = Literal["text", "title", "picture"]
VECTOR_KINDS: tuple[VectorKind, ...] = get_args(VectorKind)


@dataclass(frozen=True)
class Manifest:
    """The models that built an index. The query encoder stands apart because it can be tuned."""

    passage_encoder: str
    query_encoder: str
    picture_embedder: str
    text_width: int
    picture_width: int
    format: int = FORMAT


@dataclass(frozen=True)
class FileRecord:
    """What the index knows of a file."""

    path: str
    root: str  # the file or folder that was given to `sync`. Empty if it is no file
    stamp: str = ""  # sizes and times, of it and its attachments: a cheap test for change
    digest: str = ""  # of its content: the sure test
    recipe: dict[str, Any] = field(default_factory=dict)  # how it was read and chunked
    attachments: dict[str, str] = field(default_factory=dict)  # linked pictures' digests
    status: Literal["added", "partial", "skipped", "failed"] = "added"
    reason: str | None = None
    passages: int = 0
    modified: float | None = None
    device: int | None = None  # no longer written. In an older index, all that tells of its drive
    recording: Recording | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    given_keys: list[str] = field(default_factory=list)  # of the metadata that was given to `add`
    added_as: str | None = None  # for what was given to `add`, the suffix that it is read by
    ocr_languages: str = ""  # that Tesseract had, if some of its text could not be read
    inside: str | None = None  # the path of the archive or the mail that holds it
    members: int | None = None  # how many files it holds itself. None if it is of no such kind
    title: str = ""  # its first heading, or else from its properties
    stated_date: str | None = None  # by its text
    saved_date: str | None = None  # by its properties

    @cached_property
    def date(self) -> str | None:
        """Its own: as the user or a mail's header gave it, or by its text, name or properties."""
        given = next(written_dates(written := self._given("date")), None)
        if given or re.fullmatch(r"\d{4}", written):
            return given.iso if given else written
        filmed = self.recording and self.recording.started and self.recording.started[:10]
        named = date_in_name(PurePosixPath(self.path).stem)
        return best_date(self.stated_date, named, self.saved_date, filmed or None)

    @property
    def shown_title(self) -> str:
        given = html.unescape(self._given("title"))  # as a web page's front matter may have it
        return given or self.title or PurePosixPath(self.path).stem

    @property
    def is_document(self) -> bool:
        """Tell whether it is a file or was given to `add`, and is no data set's item."""
        return bool(self.root or self.added_as or self.inside)

    def _given(self, key: str) -> str:
        return next((str(v) for name, v in self.metadata.items() if name.lower() == key), "")


@dataclass(frozen=True)
class Entry:
    """A passage with all that is stored to find it."""

    passage: Passage
    vectors: Mapping[VectorKind, Vector]
    note: str = ""  # generated text, which helps search but is never shown or quoted
    is_embedded: bool = False  # it has all the vectors that it gets: none, far down a long table


class Content(NamedTuple):
    """A file and all that came from it."""

    record: FileRecord
    entries: Sequence[Entry] = ()
    tracks: Sequence[Track] = ()
    tables: Sequence[StoredTable] = ()
    source: bytes | None = None  # of a document that is no file


class Mentions(NamedTuple):
    """A passage's edges in the graph, as `entities.key` spells them."""

    id: str
    subject: str
    entities: list[str]  # each as often as it is named


def file_id(path: str) -> str:
    """Filters are SQL, so they hold these hashes and never a path."""
    return hashlib.sha256(path.encode()).hexdigest()[:20]


def neighbour_id(id: str, step: int) -> str | None:
    """Of the passage so far on in the same file. None for what is no passage's id."""
    parts = re.fullmatch("([0-9a-f]{20})-([0-9]{1,9})", id)
    return f"{parts[1]}-{at}" if parts and (at := int(parts[2]) + step) >= 0 else None


def schema(manifest: Manifest) -> pa.Schema:
    widths = {"text": manifest.text_width} | dict.fromkeys(
        ("title", "picture"), max(manifest.picture_width, 1)
    )
    region = pa.struct({"start": pa.int32(), "end": pa.int32(), "box": pa.list_(pa.float32())})
    return pa.schema(
        [
            # As a key, it makes two writers that add one row conflict, where no lock parts them.
            pa.field("id", pa.string(), nullable=False, metadata=_PRIMARY_KEY),
            ("file_id", pa.string()),
            ("file", pa.string()),  # a FileRecord as JSON; null in a passage's row
            ("folders", pa.list_(pa.string())),  # ids of the file and of each folder above it
            ("path", pa.string()),
            ("text", pa.string()),
            ("title", pa.string()),
            ("note", pa.string()),
            ("keywords", pa.string()),
            ("page", pa.int32()),
            ("span", pa.list_(pa.int64())),
            ("regions", pa.list_(region)),
            ("line_numbers", pa.list_(pa.int32())),
            ("start_s", pa.float64()),
            ("end_s", pa.float64()),
            ("picture", pa.large_binary()),
            ("subject", pa.string()),
            ("entities", pa.string()),  # separated by spaces
            ("recording", pa.string()),  # in a video's own row, a Recording as JSON
            ("track", pa.int64()),  # its number. Null in any row but a track's
            ("label", pa.string()),
            ("sightings", pa.list_(pa.float64())),  # seconds, left, top, right, bottom, seconds, …
            ("source", pa.large_binary()),
            ("typed_table", pa.string()),  # a Table as JSON. Null in any row but a table's
            ("table_rows", pa.large_binary()),  # as Parquet
            ("cell", pa.string()),  # what `extract` found in a file, as JSON
            *((f"{kind}_vector", pa.list_(pa.float32(), widths[kind])) for kind in VECTOR_KINDS),
        ],
        metadata={"holdgaze": json.dumps(asdict(manifest))},
    )


def manifest_of(stored: pa.Schema) -> Manifest:
    values = json.loads(stored.metadata[b"holdgaze"])
    if values["format"] > FORMAT:
        raise InputError(
            f"The index has format {values['format']}, and this holdgaze reads up to {FORMAT}. "
            "Upgrade holdgaze."
        )
    return Manifest(**values)


def to_rows(content: Content) -> Iterable[dict[str, Any]]:
    record, entries, tracks, tables, source = content
    owner = file_id(record.path)
    path = PurePosixPath(record.path)
    folders = [file_id(str(place)) for place in (path, *path.parents)]
    values = asdict(record)
    recording = values.pop("recording")
    yield {
        "id": owner,
        "file_id": owner,
        "file": json.dumps(values),
        "recording": recording and json.dumps(recording),
        "source": source,
    }
    for number, (table, rows) in enumerate(tables):
        id = f"{owner}-table-{number}"
        described = json.dumps(asdict(replace(table, id=id, path=record.path)))
        yield {"id": id, "file_id": owner, "typed_table": described, "table_rows": rows}
    for row, track in enumerate(tracks):
        yield {
            "id": f"{owner}-t{row}",
            "file_id": owner,
            "track": track.number,
            "label": track.label,
            "start_s": track.start_s,
            "end_s": track.end_s,
            "sightings": [value for at, box in track.sightings for value in (at, *box)],
        }
    for number, entry in enumerate(entries):
        passage = entry.passage
        yield {
            **values_of(passage),
            **{f"{kind}_vector": vector for kind, vector in entry.vectors.items()},
            "id": f"{owner}-{number}",
            "file_id": owner,
            "folders": folders,
            "path": record.path,
            "note": entry.note,
            "keywords": " ".join(terms(f"{path.stem} {entry.note} {passage.text}")),
            "regions": [region._asdict() for region in passage.regions],
            **graph_columns(record.path, passage.title, passage.text if entry.vectors else ""),
        }


def to_batch(rows: list[dict[str, Any]], schema: pa.Schema) -> pa.RecordBatch:
    """A null vector takes the room of a real one, so batches share a column that is all null."""
    used = {name for row in rows for name in row}
    columns = (
        pa.array([row.get(each.name) for row in rows], each.type)
        if each.name in used
        else _nulls(each.type).slice(0, len(rows))
        for each in schema
    )
    return pa.record_batch(list(columns), schema=schema)


@cache
def _nulls(type: pa.DataType) -> pa.Array:
    return pa.nulls(BATCH_ROWS, type)


def graph_columns(path: str, title: str, text: str) -> dict[str, str]:
    """They depend on the passage alone, so the graph changes in the same commit as its file."""
    named = map(entities.key, entities.names(text.removeprefix(title)))
    subject = entities.key(entities.subject(title, path)) if text else ""
    return {"subject": subject, "entities": " ".join(filter(None, named))}


def to_record(row: Mapping[str, Any]) -> FileRecord:
    recording = row.get("recording") and Recording(**json.loads(row["recording"]))
    return FileRecord(**json.loads(row["file"]), recording=recording)


def to_table(row: Mapping[str, Any]) -> Table:
    values = json.loads(row["typed_table"])
    return Table(**values | {"columns": [Column(**each) for each in values["columns"]]})


def to_track(row: Mapping[str, Any]) -> Track:
    values = row["sightings"]
    sightings = (
        Sighting(values[at], _rounded(*values[at + 1 : at + 5])) for at in range(0, len(values), 5)
    )
    return Track(row["track"], row["label"], tuple(sightings))


def to_entry(row: Mapping[str, Any]) -> Entry:
    passage = Passage(
        **{name: row[name] for name in ("id", "path", "text", "title", "page", "start_s", "end_s")},
        span=row["span"] and tuple(row["span"]),
        regions=tuple(
            Region(region["start"], region["end"], _rounded(*region["box"]))
            for region in row["regions"]
        ),
        picture=row["picture"],
        line_numbers=tuple(row.get("line_numbers") or ()),
    )
    vectors = {
        kind: np.asarray(vector, np.float32)
        for kind in VECTOR_KINDS
        if (vector := row[f"{kind}_vector"]) is not None
    }
    return Entry(passage, vectors, row["note"], is_embedded=True)


def _rounded(
    left: float, top: float, right: float, bottom: float
) -> tuple[float, float, float, float]:
    return round(left, 4), round(top, 4), round(right, 4), round(bottom, 4)
