"""A data set's corpus as passages to give, and as an index to search."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from holdgaze.core.pictures import Picture, load_picture
from holdgaze.core.progress import Progress
from holdgaze.core.records import Block, BlockKind, Document, Hit, Passage, values_of
from holdgaze.core.settings import OFF, Settings, override
from holdgaze.evaluate.datasets import CorpusItem, Dataset
from holdgaze.indexing.chunking import Chunker
from holdgaze.indexing.embedding import new_manifest
from holdgaze.indexing.writer import Writer
from holdgaze.models import catalogue
from holdgaze.models.bundle import Models
from holdgaze.readers.blocks import stored_picture
from holdgaze.search.given import Scorer
from holdgaze.store import Content, Entry, FileRecord, Manifest, Store


class GivenPassages:
    """Whole items, for contexts that are given rather than searched for."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self._dataset, self._settings = dataset, settings

    @cached_property
    def manifest(self) -> Manifest:
        return _manifest(self._dataset, self._settings)

    def unscored(self, ids: Sequence[str]) -> list[Hit]:
        return [Hit(**values_of(passage), score=0.0) for passage in self._passages(ids)]

    def scored(self, ids: Sequence[str], query: str, pictures: Sequence[Picture]) -> list[Hit]:
        return self._scorer.hits(self._passages(ids), query, pictures)

    @cached_property
    def _scorer(self) -> Scorer:
        texts = map(_text, self._dataset.corpus.values())
        return Scorer(texts, self.manifest, Models(self._settings).reranker)

    def _passages(self, ids: Sequence[str]) -> list[Passage]:
        corpus = self._dataset.corpus
        return [
            Passage(id=id, path=id, text=_text(item), title=item.title, picture=_picture(item))
            for id in dict.fromkeys(ids)
            if (item := corpus.get(id))
        ]


def index_corpus(dataset: Dataset, folder: Path, settings: Settings, progress: Progress) -> Store:
    """Each item is stored as a file named by its id, so an interrupted run can go on."""
    catalogue.configure(settings)
    store = Store(folder, settings.adapter)
    manifest = store.manifest() or _manifest(dataset, settings)
    embedder = catalogue.text_embedder(manifest.passage_encoder)
    # An item is its author's own passage: it is cut only if the embedder can't read it all.
    chunker = Chunker(embedder.count_tokens, embedder.window)
    with store.writing():
        if store.manifest() is None:
            store.create(manifest)
        stored = store.files()
        missing = [item for item in dataset.corpus.values() if item.id not in stored]
        writer = Writer(store, manifest, with_titles=dataset.has_photos)
        for done, item in enumerate(missing):
            progress("Indexing", done, len(missing))
            entries = [Entry(passage, {}) for passage in chunker.passages(_document(item))]
            writer.add(Content(FileRecord(item.id, "", passages=len(entries)), entries))
        writer.finish()
    return store


def _manifest(dataset: Dataset, settings: Settings) -> Manifest:
    pictured = dataset.has_photos or any(item.image for item in dataset.corpus.values())
    return new_manifest(settings if pictured else override(settings, picture_embedder=OFF))


def _text(item: CorpusItem) -> str:
    return f"{item.title}\n{item.text}".strip()


def _picture(item: CorpusItem) -> bytes | None:
    return stored_picture(load_picture(item.image)) if item.image else None


def _document(item: CorpusItem) -> Document:
    return Document(
        [
            Block(item.title, BlockKind.HEADING, level=1),
            Block("", BlockKind.FIGURE, picture=_picture(item)),
            Block(item.text, offset=0),
        ]
    )
