"""An index of files. Indexing's code is imported only when used, so that a search starts sooner."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from holdgaze.api.threads import SEARCHING, awaitable
from holdgaze.core.errors import HoldgazeError, InputError
from holdgaze.core.filters import Where, conditions
from holdgaze.core.paths import as_url
from holdgaze.core.pictures import PictureSources, load_pictures
from holdgaze.core.progress import Progress, no_progress
from holdgaze.core.records import FileReport, Hit, IndexStatus
from holdgaze.core.rights import Rights
from holdgaze.core.settings import Settings, override, uploads_folder
from holdgaze.core.words import valid_unicode
from holdgaze.indexing.embedding import require_same_embedders
from holdgaze.models import catalogue
from holdgaze.models.bundle import Models
from holdgaze.models.protocols import Embedder, Reranker, require_protocol
from holdgaze.readers.own import own_readers
from holdgaze.search.ranking import search
from holdgaze.store import Store, narrowed, permitted, sites, sources

PathLike: TypeAlias = str | os.PathLike[str]
Places: TypeAlias = PathLike | Sequence[PathLike] | None


class Index:
    """A searchable copy of your files, in a folder or at an `s3://` URL. `sync` creates it.

    `embedder` and `reranker` are objects of your own, in place of the settings' models.
    `readers` maps a suffix to your own function, from a file's path to its text as Markdown.
    """

    def __init__(
        self,
        path: PathLike | None = None,
        *,
        settings: Settings | None = None,
        embedder: Embedder | None = None,
        reranker: Reranker | None = None,
        readers: Mapping[str, Callable[[Path], str]] | None = None,
    ) -> None:
        require_protocol(embedder, Embedder)
        require_protocol(reranker, Reranker)
        if embedder:
            catalogue.add_embedder(embedder)
        name = embedder.name if embedder else None
        self.settings = override(settings or Settings(), index=path, embedder=name)
        catalogue.configure(self.settings)
        self._reranker, self._readers = reranker, own_readers(readers or {})
        self._latest = Store(self.settings.index, self.settings.adapter)
        self._may_have_moved = True
        self._here = Path()  # where relative paths start
        self._view: tuple[Index, Rights] | None = None

    def _with_rights(self, rights: Rights) -> "Index":
        """Give the index as a user has it, to read from."""
        own = copy.copy(self)
        own._view = self, rights
        return own

    @property
    def _store(self) -> Store:
        """Any process may have rebuilt the index since it was last used."""
        if self._view:
            whole, rights = self._view
            return permitted(whole._store, rights)
        self._latest = self._latest.current()
        if self._may_have_moved:
            self._may_have_moved = False
            if sources.displaced(self._latest):
                from holdgaze.indexing.moving import follow_the_index

                with suppress(HoldgazeError):  # if it can't be written now, it is read as it is
                    follow_the_index(self._latest, wait=False)
        return self._latest

    def sync(
        self,
        *paths: PathLike | Iterable[PathLike],
        rebuild: bool = False,
        progress: Progress = no_progress,
    ) -> list[FileReport]:
        """Make the index match these files, folders and web addresses, and report on each file.

        With no paths, it syncs those of all earlier calls.
        `rebuild` reads and embeds everything again, the folders of earlier calls included.
        The old index answers until the new one is whole. It also mends a damaged index.
        `progress` is called with what is being done, how many files are done, and their number.
        """
        from holdgaze.indexing import rebuilding, sync

        given = _flat(paths)
        if paths and not (given or rebuild):  # an empty list is not "all of them"
            return []
        # A `Path` is never fetched. The server has no other kind of argument to give.
        urls = [url for each in given if isinstance(each, str) and (url := as_url(each))]
        files = [each for each in given if not (isinstance(each, str) and as_url(each))]
        reports, settings, own = [], self.settings, self._readers
        if rebuild and (files or not urls or self._latest.location.tables()):
            reports = rebuilding.rebuild(self._latest, files, settings, progress, own)
        elif files or not urls:
            reports = sync.sync(self._store, files, settings, progress, own)
        if urls := urls if paths or rebuild else [*sites.read(self._store)]:
            from holdgaze.indexing.web.sync import sync_sites

            reports += sync_sites(self._store, urls, settings, progress, own)
        return reports

    def add(
        self,
        id: str,
        content: str | bytes,
        *,
        metadata: Mapping[str, Any] | None = None,
        type: str | None = None,
    ) -> FileReport:
        """Index a document that is no file, in place of any earlier one with this id.

        `type` is a suffix, such as `pdf`. By default it is the id's, and a string is plain text.
        """
        from holdgaze.indexing import adding

        return adding.add(
            self._store, id, content, metadata or {}, type, self.settings, self._readers
        )

    def remove(self, *paths: PathLike | Iterable[PathLike]) -> list[FileReport]:
        """Take files, folders, sites or ids out of the index. No file on disk is touched."""
        from holdgaze.indexing import removing

        self._store.required_manifest()
        return removing.remove_with_sites(self._store, _flat(paths), uploads_folder(self.settings))

    def search(
        self,
        query: str = "",
        *,
        image: PictureSources = None,
        k: int = 5,
        under: Places = None,
        where: Where | None = None,
    ) -> list[Hit]:
        """The `k` best passages for a query, one or more pictures, or both.

        `where` filters the documents, as in `{"type": "pdf", "year": {">=": 2024}}`.
        """
        pictures = load_pictures(image)
        if not (query.strip() or pictures):
            raise InputError("There is nothing to search for. Give a query or a picture.")
        if k < 1:
            raise InputError(f"k is {k}. Ask for at least 1 passage.")
        self._require_passages()
        settings = self.settings
        hits = search(
            self._narrowed(under, where),
            valid_unicode(query),
            pictures,
            k,
            Models(settings, own_reranker=self._reranker).reranker,
            graph=settings.graph,
        )
        return sources.marked_stale(self._store, hits)

    asearch = awaitable(search, SEARCHING)

    def status(self) -> IndexStatus:
        """What the index holds, and which files were not read. It raises if it is damaged."""
        store = self._store
        manifest = store.required_manifest()
        store.check()
        files = self._files()
        return IndexStatus(
            index=str(store.location),
            format=manifest.format,
            embedder=manifest.passage_encoder,
            picture_embedder=manifest.picture_embedder,
            passages=sum(file.passages for file in files),
            files=files,
        )

    def _files(self) -> list[FileReport]:
        from holdgaze.indexing import reconcile

        stale, records = sources.stale(store := self._store), store.files().values()
        return [reconcile.report(each, None, stale.get(each.path)) for each in records]

    def _roots(self) -> list[Path]:
        from holdgaze.indexing.walk import on_disk

        return sorted(map(on_disk, sources.every(self._store)))

    def _tidy(self) -> None:
        """Do the clean-up that is due, unless another process is writing, and so will do it."""
        if (store := self._store).manifest():
            with suppress(InputError), store.writing(wait=False) as store:
                store.tidy()

    def _narrowed(self, under: Places, where: Where | None) -> Store:
        return narrowed(self._store, self._places(under), conditions(where))

    def _places(self, under: Places) -> list[str]:
        if under is None:
            return []
        from holdgaze.indexing.places import indexed_places

        paths = [under] if isinstance(under, str | os.PathLike) else under
        if not (paths and all(os.fspath(path).strip() for path in paths)):
            raise InputError("`under` is empty. Name a file or folder, or leave it out.")
        places = indexed_places(self._store.files(), paths, here=self._here)
        # The page at `/docs/` stands for those below it too.
        return [place.rstrip("/") if as_url(place) else place for place in places]

    def _require_passages(self) -> None:
        require_same_embedders(self._store.required_manifest(), self.settings)
        if self._view and not self._store.count():
            raise InputError("There are no files that you can read. Upload some, or ask an admin.")
        if not self._store.count():
            raise InputError(
                f"The index at {self.settings.index} is empty. Add files with: holdgaze index PATH"
            )


def _flat(given: Iterable[PathLike | Iterable[PathLike]]) -> list[PathLike]:
    lists = (
        each if isinstance(each, Iterable) and not isinstance(each, str | bytes) else [each]
        for each in given
    )
    paths: list[Any] = [path for each in lists for path in each]
    if strays := [path for path in paths if not isinstance(path, str | os.PathLike)]:
        raise InputError(f"{strays[0]!r:.60} is no path. Give paths, or a list of them.")
    return paths
