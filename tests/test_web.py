"""Web sites as sources, against servers of our own on loopback."""

import hashlib
import itertools
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from browsing import Gated
from conftest import text_index
from serving import DESCALE, pdf, serving

from holdgaze import InputError
from holdgaze.indexing.web.site import checked, is_below, is_the_same_site

HTML = {"Content-Type": "text/html"}


def page(text, *links):
    anchors = "".join(f'<a href="{link}">More</a>' for link in links)
    return 200, HTML, f"<html><body><p>{text}</p><nav>{anchors}</nav></body></html>".encode()


def moved(target, status=301):
    return status, {"Location": target}, b""


@contextmanager
def hosting(pages):
    """`pages` has each path's status, headers and body. `log` gets each path, status and time."""
    log = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = pages.get(self.path, (404, HTML, b"Not found"))
            tag = f'"{hashlib.sha256(body).hexdigest()}"'
            if status == 200 and self.headers["If-None-Match"] == tag:
                status, body = 304, b""
            log.append((self.path, status, time.monotonic()))
            self.send_response(status)
            for name, value in {"ETag": tag, "Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", log=log)
        finally:
            server.shutdown()


@pytest.fixture
def index(tiny):
    return text_index("kb", embedder=tiny("embedder"), web_delay=0)


def outcomes(reports):
    return {"/" + each.path.split("/", 3)[3]: each.status for each in reports}


@pytest.mark.slow
def test_a_site_is_taken_below_its_start_and_synced_by_what_has_changed(index, cli):
    with hosting({}) as other:
        links = ["a#top", "index.html", "guide", "private/x", "old", "broken", "away", "photo.png"]
        links += ["../outside", "/docs-2/", f"{other.url}/docs/", "file:///docs/x", "latin", "data"]
        pages = {
            "/robots.txt": (200, {}, b"User-agent: *\nDisallow: /docs/private/"),
            "/docs": moved("/docs/"),
            "/docs/": page("Welcome.", *links),
            "/docs/index.html": page("Welcome.", *links),
            "/docs/a": page(DESCALE, "deep/b.html"),
            "/docs/deep/b.html": page("Rinse it twice."),
            "/docs/guide": (
                200,
                {"Content-Type": "application/pdf"},
                pdf(["Guide", "Fuse: 13 A."]),
            ),
            "/docs/latin": (
                200,
                {"Content-Type": "text/html; charset=koi8-r"},
                "Да".encode("koi8-r"),
            ),
            "/docs/old": moved("a"),
            "/docs/away": moved(f"{other.url}/docs/"),
            "/docs/data": (200, {"Content-Type": "application/zip"}, b"PK"),
        }
        with hosting(pages) as site:
            taken = ["/docs/", "/docs/a", "/docs/deep/b.html", "/docs/guide", "/docs/latin"]
            left = dict.fromkeys(
                ["/docs/private/x", "/docs/broken", "/docs/away", "/docs/data"], "skipped"
            )
            assert outcomes(index.sync(f"{site.url}/docs")) == dict.fromkeys(taken, "added") | left
            asked = {path for path, *_ in site.log}
            assert (asked, other.log) == ({*pages, "/docs/broken"}, [])
            (hit,) = index.search("fuse", k=1, under=f"{site.url}/docs/", where={"type": "pdf"})
            assert (hit.path, hit.page) == (f"{site.url}/docs/guide", 1)
            assert index.search("x", under=f"{site.url}/docs/latin")[0].text == "Да"

            site.log.clear()
            version = index._store.version
            assert outcomes(index.sync()) == dict.fromkeys(taken, "unchanged") | left
            # The first has a broken link, which must be tried again.
            assert {path for path, status, _ in site.log if status == 304} == {*taken[1:]}
            assert index._store.version == version

            pages["/docs/a"] = page("Descale the kettle every year.", "deep/café b.html")
            pages["/docs/deep/caf%C3%A9%20b.html"] = pages["/docs/deep/b.html"]
            pages["/docs/broken"] = page("It is mended.")
            pages["/docs/guide"] = 503, HTML, b""
            pages["/docs/latin"] = moved("/docs/", 302)
            del pages["/docs/deep/b.html"]
            assert outcomes(index.sync(f"{site.url}/docs/")).items() >= {
                ("/docs/a", "updated"),
                ("/docs/broken", "added"),
                ("/docs/deep/caf%C3%A9%20b.html", "added"),
                ("/docs/guide", "stale"),
                ("/docs/latin", "stale"),
                ("/docs/deep/b.html", "removed"),
            }
            assert "503" in index.search("fuse", under=f"{site.url}/docs/guide")[0].stale
            assert index.search("rinse", under=f"{site.url}/docs/deep/café b.html#top")

    kept = {each.path: each.passages for each in index.status().files}
    assert {each.status for each in index.sync() if each.passages} == {"stale"}
    index.sync(rebuild=True)
    assert {each.path: each.passages for each in index.status().files} == kept
    assert cli("remove", f"{site.url}/docs/", "--index", "kb")[0] == 0
    assert index.status().files == []
    with pytest.raises(InputError, match="nothing to index"):
        index.sync()


@pytest.mark.slow
def test_the_limits_on_pages_size_redirects_and_rate_hold(tiny):
    pages = {f"/r{n}": moved(f"/r{n + 1}") for n in range(20)}
    pages |= {f"/p{n}": page(f"Page {n}.", f"/p{n + 1}") for n in range(20)}
    pages["/"] = page("Welcome.", "/r0", "/huge.pdf", "/p0")
    pages["/huge.pdf"] = 200, {"Content-Length": 2**30}, b""
    pages["/robots.txt"] = 200, {}, b"User-agent: holdgaze\nCrawl-delay: 0.2"
    index = text_index("kb", embedder=tiny("embedder"), web_delay=0, web_pages=15)
    with hosting(pages) as site:
        reasons = {each.path.removeprefix(site.url): each.reason for each in index.sync(site.url)}
    assert "stopped at 15 pages" in reasons["/"]
    assert "64 MiB" in reasons["/huge.pdf"]
    assert "over 5 times" in reasons["/r5"]
    assert len(site.log) == 1 + 15
    assert site.log[-1][2] - site.log[1][2] > 13 * 0.2


@pytest.mark.slow
def test_a_site_whose_robots_txt_fails_is_not_crawled_and_says_why(cli):
    with hosting({"/robots.txt": (500, {}, b""), "/": page("Welcome.")}) as site:
        status, shown, _ = cli("index", site.url, "--json")
    assert [path for path, *_ in site.log] == ["/robots.txt"] * 2
    (own,) = json.loads(shown)["files"]
    assert (status, own["status"], own["reason"]) == (1, "failed", "Its robots.txt answers 500.")


@pytest.mark.slow
def test_citations_link_to_the_page_and_the_server_fetches_nothing(index, monkeypatch):
    Gated(monkeypatch, DESCALE)
    with hosting({"/": page(DESCALE, "a"), "/a": page("Other words.")}) as site:
        index.sync(site.url)
        site.log.clear()
        with serving(index.settings, watch=True) as client:
            asked = {
                "messages": [{"role": "user", "content": "How often do I descale the kettle?"}]
            }
            reply = client.post("/v1/chat/completions", json=asked).json()["choices"][0]["message"]
            assert reply["annotations"][0]["url_citation"]["url"] == f"{site.url}/"
            assert client.post("/api/sync").json() == {"files": []}
            assert client.post("/api/folders", json={"path": site.url}).is_error
            removed = client.delete("/api/files", params={"path": f"{site.url}/"}).json()["files"]
        assert (len(removed), site.log) == (1, [])


@pytest.mark.parametrize(
    ("start", "below", "outside"),
    [
        ("/docs", ["/docs", "/docs/", "/docs/a?b"], ["/", "/docs2", "/docs/%2e%2e/a"]),
        ("/docs/intro.html", ["/docs/a.pdf"], ["/a.pdf"]),
        ("/v2.1", ["/v2.1/a"], ["/v2.2/a"]),
        ("/", ["/", "/a/b"], []),
    ],
)
def test_which_pages_are_below_another(start, below, outside):
    site = "https://example.com"
    for path in itertools.chain(below, outside):
        assert is_below(site + path, site + start) == (path in below), path
        assert not is_below(f"{site}.test{path}", site + start)


def test_a_start_is_followed_to_https_and_www_and_nowhere_else():
    assert (start := checked("http://Example.com:80#top")) == "http://example.com/"
    assert is_the_same_site("https://www.example.com/en/", start)
    assert not is_the_same_site("https://mail.example.com/", start)
    assert not is_the_same_site(start, "https://example.com/")
    for address in ("https://ana:secret@example.com/", "https://[/", "https://:80/"):
        with pytest.raises(InputError):
            checked(address)
