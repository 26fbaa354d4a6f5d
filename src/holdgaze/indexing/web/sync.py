"""Making the index match web sites. A page is stored as a document that a program added."""

import time
from collections.abc import Collection, Sequence
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from holdgaze.core.progress import Progress
from holdgaze.core.records import FileReport
from holdgaze.core.settings import Settings
from holdgaze.core.stopping import stop_if_asked
from holdgaze.indexing import adding, changes
from holdgaze.indexing.reconcile import report
from holdgaze.indexing.web.crawl import crawl
from holdgaze.indexing.web.site import Visit, checked, is_below, is_the_same_site
from holdgaze.indexing.writer import writing
from holdgaze.readers.own import OwnReaders
from holdgaze.store import FileRecord, Store, sites, sources

_PAGES_A_BATCH = 50  # the index is free for other writers between two
_GONE = ("gone", "forbidden", "moved")
_MOVES = 2  # to `https`, and to `www`


def sync_sites(
    store: Store, urls: Sequence[str], settings: Settings, progress: Progress, own: OwnReaders
) -> list[FileReport]:
    reports: dict[str, FileReport] = {}
    for start in dict.fromkeys(map(checked, urls)):
        for _ in range(_MOVES + 1):
            (run := _SiteSync(store, start, settings, own)).sync(progress)
            if not (start := run.moved_to):
                break
        reports |= run.reports
    return sorted(reports.values(), key=lambda each: each.path)


class _SiteSync:
    def __init__(self, store: Store, start: str, settings: Settings, own: OwnReaders) -> None:
        self._store, self._settings, self._own = store, settings, own
        noted, files = sites.read(store), store.files()
        self._start = next((url for url in noted if url.rstrip("/") == start.rstrip("/")), start)
        # Every known page is asked for, since an unchanged one shows no links.
        self._seeds = {url: own for url, own in noted.get(self._start, {}).items() if url in files}
        self._known = {url: files[url] for url in self._seeds}
        self._digests = {url: record.digest for url, record in self._known.items()}
        self._visits: dict[str, Visit] = {}
        self._batch: list[tuple[FileRecord, Path]] = []
        self._copies: list[Visit] = []  # such as `/index.html`, of `/`
        self._is_cut_short = False
        self.reports: dict[str, FileReport] = {}

    def sync(self, progress: Progress) -> None:
        with (
            TemporaryDirectory(prefix="holdgaze-") as folder,
            closing(crawl(self._start, self._seeds, self._settings, Path(folder))) as visits,
        ):
            for visit in visits:
                stop_if_asked()
                progress(
                    "Fetching", len(self._visits), max(len(self._seeds), len(self._visits) + 1)
                )
                self._take(visit)
                if len(self._batch) >= _PAGES_A_BATCH:
                    self._index_batch()
            copies, self._copies = self._copies, []
            for visit in copies:  # a page that was renamed is a copy of one that is now gone
                self._take(visit)
            self._index_batch()
        self._finish()

    @property
    def moved_to(self) -> str:
        """Give where a new site's start led, if that differs only by `https` or `www`."""
        target = first.target if (first := self._visits.get(self._start)) else ""
        has_moved = is_the_same_site(target, self._start) and not is_below(target, self._start)
        return target if has_moved and not self._known else ""

    def _take(self, visit: Visit) -> None:
        if visit.outcome == "limit":
            self._is_cut_short = True
            return
        self._visits[visit.url] = visit
        if visit.outcome in _GONE:
            self._digests.pop(visit.url, None)
        if visit.outcome != "fetched":
            return
        file = Path(visit.file)
        if (digest := changes.digest(file)) == self._digests.get(visit.url):
            file.unlink()
        elif visit.url not in self._known and digest in self._digests.values():
            self._copies.append(visit)
        else:
            self._digests[visit.url] = digest
            record = FileRecord(visit.url, "", digest=digest, modified=_modified(visit))
            self._batch.append((record, file))

    def _index_batch(self) -> None:
        if not self._batch:
            return
        with writing(self._store, self._settings) as (store, _):
            # First, so that after a kill the next sync still knows these as the site's.
            new = {record.path: dict[str, str]() for record, _ in self._batch}
            sites.note(store, self._start, sites.read(store).get(self._start, {}) | new)
            added = adding.add_each(store, self._batch, self._settings, self._own)
        self.reports |= {each.path: each for each in added}
        for _, file in self._batch:
            file.unlink()
        self._batch = []

    def _finish(self) -> None:
        visits = self._visits.values()
        is_up = any(each.outcome in ("fetched", "unchanged") for each in visits)
        for visit in visits:
            if visit.url not in self.reports and (own := self._report(visit, is_up)):
                self.reports[visit.url] = own
        if self._is_cut_short and (first := self.reports.get(self._start)):
            reason = f"The crawl stopped at {self._settings.web_pages:,} pages. Raise web_pages."
            self.reports[self._start] = FileReport(self._start, "partial", first.passages, reason)
        if not (is_up or self._known):
            return
        with writing(self._store, self._settings) as (store, _):
            reports = self.reports.values()
            if removed := [each.path for each in reports if each.status == "removed"]:
                store.commit([], removed)
            others = {p: why for p, why in sources.stale(store).items() if p not in self.reports}
            stale = {each.path: each.reason or "" for each in reports if each.status == "stale"}
            sources.note_stale(store, others | stale)
            sites.note(store, self._start, self._next_seeds(removed))
            store.tidy()

    def _report(self, visit: Visit, is_up: bool) -> FileReport | None:
        """Report on an address that was not indexed anew. With the site down, nothing is gone."""
        if before := self._known.get(visit.url):
            if visit.outcome in ("fetched", "unchanged"):
                return report(before, before)
            if visit.outcome == "forbidden" or (is_up and visit.outcome in _GONE):
                return FileReport(visit.url, "removed", 0, visit.reason)
            return report(before, before, stale=visit.reason)
        is_followed = visit.target and is_below(visit.target, self._start)
        if not visit.reason or (is_followed and is_up):
            return None
        has_failed = visit.outcome == "unreached" or (visit.url == self._start and not is_up)
        return FileReport(visit.url, "failed" if has_failed else "skipped", 0, visit.reason)

    def _next_seeds(self, removed: Collection[str]) -> dict[str, dict[str, str]]:
        """Give the indexed pages. One whose links must be followed again gets no validators."""
        files, visits = self._store.files(), self._visits
        seeds = {url: dict[str, str]() for url in (*self._known, *visits) if url in files}
        unread = (
            each
            for url, each in visits.items()
            if each.outcome in ("gone", "unreached") or (each.file and url in self.reports)
        )
        referrers = {each.referrer for each in unread if each.url not in files}
        for url, own in self.reports.items():
            is_current = own.status in ("added", "updated", "unchanged")
            if is_current and not (self._is_cut_short or removed or url in referrers):
                seeds[url] = visits[url].validators
        return seeds


def _modified(visit: Visit) -> float:
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(visit.validators["If-Modified-Since"]).timestamp()
    return time.time()
