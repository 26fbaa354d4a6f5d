"""Which embedders an index uses, and the vectors that they give its passages."""

from collections.abc import Sequence
from dataclasses import replace

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import load_picture
from holdgaze.core.records import Passage
from holdgaze.core.settings import DEFAULT_EMBEDDER, DEFAULT_PICTURE_EMBEDDER, OFF, Settings
from holdgaze.indexing.titles import embed_labels, label
from holdgaze.models import catalogue
from holdgaze.models.hub import lasting_name
from holdgaze.store import Entry, Manifest, Vector, VectorKind

_PICTURES_IN_MEMORY = 16
_WIDTHS = {
    OFF: 0,
    DEFAULT_PICTURE_EMBEDDER: 768,
}  # so that an index of text needs no download of it


def new_manifest(settings: Settings, old: Manifest | None = None) -> Manifest:
    """For a new or rebuilt index. It loads the models, so a bad one fails before any write."""
    text = lasting_name(settings.embedder or (old.passage_encoder if old else DEFAULT_EMBEDDER))
    picture = lasting_name(
        settings.picture_embedder or (old.picture_embedder if old else DEFAULT_PICTURE_EMBEDDER)
    )
    return Manifest(
        passage_encoder=text,
        query_encoder=text,
        picture_embedder=picture,
        text_width=catalogue.text_embedder(text).width,
        picture_width=_WIDTHS[picture]
        if picture in _WIDTHS
        else catalogue.picture_embedder(picture).width,
    )


def require_same_embedders(manifest: Manifest, settings: Settings) -> None:
    """Vectors from two models can't be compared, even where they have the same width."""
    for setting, wanted, built in (
        ("embedder", settings.embedder, manifest.passage_encoder),
        ("picture_embedder", settings.picture_embedder, manifest.picture_embedder),
    ):
        if wanted and lasting_name(wanted) != built:
            raise InputError(
                f"The index was built with {built}, but {setting} is set to {wanted}. "
                f"Unset it, or run: holdgaze index --rebuild --index {settings.index}"
            )


def embed_each(
    manifest: Manifest, files: Sequence[Sequence[Entry]], *, with_titles: bool
) -> list[list[Entry]]:
    """Several files' entries, in one batch. Those that are embedded already stay as they are."""
    due = [entry for entries in files for entry in entries if not entry.is_embedded]
    embedded = iter(embed(manifest, due, with_titles=with_titles))
    return [[each if each.is_embedded else next(embedded) for each in own] for own in files]


def embedded_from(entry: Entry) -> tuple[object, ...]:
    """All that its vectors depend on."""
    return entry.note, entry.passage.text, entry.passage.picture, label(entry.passage)


def embed(manifest: Manifest, entries: Sequence[Entry], *, with_titles: bool) -> list[Entry]:
    """Vectors depend on a passage's content alone, so a file that moves can keep them."""
    passages = [entry.passage for entry in entries]
    vectors: list[dict[VectorKind, Vector]] = [{} for _ in entries]
    texts = {
        at: f"{entry.note}\n{entry.passage.text}".strip()
        for at, entry in enumerate(entries)
        if entry.passage.text
    }
    if texts:
        embedder = catalogue.text_embedder(manifest.passage_encoder, in_bulk=True)
        for at, vector in zip(texts, embedder.passages(list(texts.values())), strict=True):
            vectors[at]["text"] = vector
    if manifest.picture_embedder != OFF:
        _add_picture_vectors(manifest.picture_embedder, passages, vectors)
        if with_titles:
            _add_title_vectors(manifest.picture_embedder, passages, vectors)
    return [
        replace(entry, vectors=own, is_embedded=True)
        for entry, own in zip(entries, vectors, strict=True)
    ]


def _add_picture_vectors(
    model: str, passages: Sequence[Passage], vectors: Sequence[dict[VectorKind, Vector]]
) -> None:
    pictured = [
        (own, passage.picture)
        for own, passage in zip(vectors, passages, strict=True)
        if passage.picture
    ]
    for start in range(0, len(pictured), _PICTURES_IN_MEMORY):
        batch = pictured[start : start + _PICTURES_IN_MEMORY]
        embedder = catalogue.picture_embedder(model, in_bulk=True)
        embedded = embedder.pictures([load_picture(jpeg) for _, jpeg in batch])
        for (own, _), vector in zip(batch, embedded, strict=True):
            own["picture"] = vector


def _add_title_vectors(
    model: str, passages: Sequence[Passage], vectors: Sequence[dict[VectorKind, Vector]]
) -> None:
    by_label = embed_labels(model, labels := [*map(label, passages)])
    for each, own in zip(labels, vectors, strict=True):
        if each:
            own["title"] = by_label[each]
