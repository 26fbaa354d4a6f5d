"""The crawler. Scrapy's event loop can't be started twice, so it has a process of its own.

It reads its job from standard input, and writes a `Visit` on each line of standard output.
"""

import json
import mimetypes
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urljoin, urlsplit
from uuid import uuid4

from protego import Protego
from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.exceptions import DownloadCancelledError
from scrapy.http import HtmlResponse, Response, TextResponse
from scrapy.linkextractors import IGNORED_EXTENSIONS, LinkExtractor

from holdgaze.core.errors import first_line
from holdgaze.core.hosts import is_local_url
from holdgaze.indexing.web.site import Outcome, Visit, is_below, normalised
from holdgaze.readers.formats import READERS

PAGE_MIB, REDIRECTS, TIMEOUT_SECONDS, URL_CHARACTERS = 64, 5, 120, 1000
_AGENT = "holdgaze"
_DOCUMENTS = (
    "html", "pdf", "word", "slides", "spreadsheet", "open_document", "rtf", "old_office", "epub",
    "text", "markdown", "delimited",
)  # fmt: skip
_SUFFIXES = {suffix for suffix, reader in READERS.items() if reader in _DOCUMENTS}
_VALIDATORS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}
_SETTINGS: dict[str, Any] = {
    "USER_AGENT": f"{_AGENT}/{version('holdgaze')}",
    "DEFAULT_REQUEST_HEADERS": {"Accept": "text/html,*/*;q=0.8"},
    "CONCURRENT_REQUESTS": 1,
    "DOWNLOAD_DELAY_JITTER": 0,
    "DOWNLOAD_MAXSIZE": PAGE_MIB * 2**20,
    "DOWNLOAD_TIMEOUT": TIMEOUT_SECONDS,
    "REDIRECT_MAX_TIMES": REDIRECTS,  # of robots.txt. The spider follows a page's own
    "RETRY_TIMES": 1,
    "HTTPERROR_ALLOW_ALL": True,
    "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",  # so the nearest pages come first
    "LOG_LEVEL": "ERROR",
    # By default Scrapy trusts any certificate, listens on two ports, and fetches file: addresses.
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "DOWNLOAD_HANDLERS": dict.fromkeys(("data", "file", "s3", "ftp")),
    "METAREFRESH_ENABLED": False,
    "COOKIES_ENABLED": False,
}


class SiteSpider(Spider):
    name = _AGENT

    def __init__(self, root: str, seeds: dict[str, Any], limit: int, folder: str) -> None:
        """`seeds` are the pages of the last crawl, each with its validators."""
        super().__init__()
        self._root, self._seeds, self._limit, self._folder = root, seeds, limit, Path(folder)
        self._referrers, self._asked = dict[str, str](), 0
        denied = [each for each in IGNORED_EXTENSIONS if f".{each}" not in _SUFFIXES]
        self._links = LinkExtractor(deny_extensions=denied)

    async def start(self) -> AsyncIterator[Request]:
        yield Request(urljoin(self._root, "/robots.txt"), self._begin, errback=self._without_rules)

    def _begin(self, response: Response) -> Iterator[Request]:
        """Read robots.txt. By RFC 9309 a missing one allows all, and a failing one nothing."""
        if response.status >= 500 or response.status == 429:
            self._give_up(f"Its robots.txt answers {response.status}.")
            return
        rules = response.body.decode("utf-8-sig", "replace") if response.status == 200 else ""
        self._rules = Protego.parse(rules)
        assert self.crawler.engine
        for slot in self.crawler.engine.downloader.slots.values():
            slot.delay = max(slot.delay, self._rules.crawl_delay(_AGENT) or 0)
        for url in (self._root, *self._seeds):
            yield from self._follow(url)

    def _without_rules(self, failure: Any) -> None:
        self._give_up(_reason(failure))

    def _give_up(self, reason: str) -> None:
        for url in dict.fromkeys([self._root, *self._seeds]):
            self._tell(Visit(url, "unreached", reason))

    def _follow(self, url: str, referrer: str = "", hops: int = 0) -> Iterator[Request]:
        if url in self._referrers or len(url) > URL_CHARACTERS or not is_below(url, self._root):
            return
        if self._asked >= self._limit:
            self._tell(Visit(url, "limit"))
            return
        self._referrers[url] = referrer
        if not self._rules.can_fetch(url, _AGENT):
            self._tell(Visit(url, "forbidden", "The site's robots.txt forbids it."))
            return
        self._asked += 1
        meta = {"dont_redirect": True, "url": url, "hops": hops}
        headers = self._seeds.get(url)
        yield Request(
            url, self._read, headers=headers, meta=meta, errback=self._failed, dont_filter=True
        )

    def _read(self, response: Response) -> Iterator[Request]:
        url, status = response.meta["url"], response.status
        if status == 304:
            self._tell(Visit(url, "unchanged", validators=self._seeds.get(url, {})))
        elif 300 <= status < 400 and _header(response, "Location"):
            yield from self._redirected(response)
        elif status != 200:
            outcome: Outcome = "gone" if status in (404, 410) else "unreached"
            self._tell(Visit(url, outcome, f"The site answers {status}."))
        else:
            self._tell(self._saved(response))
            links = self._links.extract_links(response) if type(response) is HtmlResponse else []
            for link in links:
                with suppress(ValueError):
                    yield from () if link.nofollow else self._follow(normalised(link.url), url)

    def _redirected(self, response: Response) -> Iterator[Request]:
        url, hops, target = response.meta["url"], response.meta["hops"] + 1, ""
        with suppress(ValueError):
            target = normalised(urljoin(url, _header(response, "Location")))
        reason = f"It redirects to {target:.300}"
        # One that is temporary may lead to a page for signing in, so the old text stays.
        outcome: Outcome = "moved" if response.status in (301, 308) else "skipped"
        if not is_below(target, self._root):
            self._tell(Visit(url, outcome, f"{reason}, which is not below {self._root}", target))
        elif hops > REDIRECTS or target == url:
            self._tell(Visit(url, "unreached", f"It redirects over {REDIRECTS} times."))
        else:
            self._tell(Visit(url, outcome, reason, target))
            yield from self._follow(target, self._referrers[url], hops)

    def _saved(self, response: Response) -> Visit:
        url, declared = response.meta["url"], _header(response, "Content-Type")
        kind = declared.partition(";")[0].strip().lower()
        by_kind, by_name = mimetypes.guess_extension(kind), PurePosixPath(urlsplit(url).path).suffix
        is_vague = kind in ("", "text/plain", "application/octet-stream")
        suffixes = (by_name.lower(), by_kind) if is_vague else (by_kind, by_name.lower())
        if not (suffix := next((each for each in suffixes if each in _SUFFIXES), None)):
            return Visit(url, "skipped", f"It is no page or document, but {kind or 'untyped':.60}.")
        file = self._folder / f"{uuid4().hex}{suffix}"
        # The header's encoding would be lost with the header. A byte-order mark stands in for it.
        if isinstance(response, TextResponse) and "charset=" in declared.lower():
            file.write_text(response.text, "utf-8-sig", newline="")
        else:
            file.write_bytes(response.body)
        own = {
            sent: value for got, sent in _VALIDATORS.items() if (value := _header(response, got))
        }
        return Visit(url, "fetched", file=str(file), validators=own)

    def _failed(self, failure: Any) -> None:
        outcome: Outcome = "skipped" if failure.check(DownloadCancelledError) else "unreached"
        self._tell(Visit(failure.request.meta["url"], outcome, _reason(failure)))

    def _tell(self, visit: Visit) -> None:
        linked = asdict(visit) | {"referrer": self._referrers.get(visit.url, "")}
        print(json.dumps(linked), flush=True)


def _header(response: Response, name: str) -> str:
    return (response.headers.get(name) or b"").decode(errors="replace")


def _reason(failure: Any) -> str:
    if failure.check(DownloadCancelledError):
        return f"It is over the limit of {PAGE_MIB} MiB."
    return f"It can't be reached ({first_line(failure.value):.200})."


if __name__ == "__main__":
    job = json.load(sys.stdin)
    own = {"DOWNLOAD_DELAY": job.pop("delay"), "HTTPPROXY_ENABLED": not is_local_url(job["root"])}
    (process := CrawlerProcess(_SETTINGS | own)).crawl(SiteSpider, **job)
    process.start()
