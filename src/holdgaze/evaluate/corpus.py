"""A data set's corpus as passages, and as an index to search."""

from collections.abc import Sequence
from pathlib import Path

from holdgaze.evaluate.dataset import CorpusItem, Dataset
from holdgaze.indexing.chunking import Chunker
from holdgaze.indexing.embedding import new_manifest
from holdgaze.indexing.writer import Writer
from holdgaze.models import catalogue
from holdgaze.pictures import load_picture
from holdgaze.progress import Progress
from holdgaze.readers.blocks import stored_picture
from holdgaze.records import Block, BlockKind, Document, Hit
from holdgaze.settings import OFF, Settings, override
from holdgaze.store import Entry, FileRecord, Store


def given_hits(dataset: Dataset, ids: Sequence[str]) -> list[Hit]:
    """Whole items, for contexts that are given rather than searched for."""
    items = (dataset.corpus[id] for id in ids)
    return [
        Hit(
            id=item.id,
            path=item.id,
            text=f"{item.title}\n{item.text}".strip(),
            title=item.title,
            score=0.0,
        )
        for item in items
    ]


def index_corpus(dataset: Dataset, folder: Path, settings: Settings, progress: Progress) -> Store:
    """Each item is stored as a file named by its id, so an interrupted run can go on."""
    if not any(item.image for item in (*dataset.questions, *dataset.corpus.values())):
        settings = override(settings, picture_embedder=OFF)
    store = Store(folder)
    manifest = store.manifest() or new_manifest(settings)
    embedder = catalogue.text_embedder(manifest.passage_encoder)
    # An item is its author's own passage: it is cut only if the embedder can't read it all.
    chunker = Chunker(embedder.count_tokens, embedder.window)
    with store.writing():
        if store.manifest() is None:
            store.create(manifest)
        stored = store.files()
        missing = [item for item in dataset.corpus.values() if item.id not in stored]
        writer = Writer(store, manifest)
        for done, item in enumerate(missing):
            progress("Indexing", done, len(missing))
            passages = chunker.passages(_document(item, dataset.folder))
            entries = [Entry(passage, {}) for passage in passages]
            writer.add(FileRecord(item.id, "", passages=len(entries)), entries)
        writer.finish()
    return store


def _document(item: CorpusItem, folder: Path) -> Document:
    picture = stored_picture(load_picture(folder / item.image)) if item.image else None
    return Document(
        [
            Block(item.title, BlockKind.HEADING, level=1),
            Block("", BlockKind.FIGURE, picture=picture),
            Block(item.text, offset=0),
        ]
    )
