"""REST, and what keeps the server safe and responsive."""

import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
import schemathesis
from conftest import noise, text_index
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from serving import DESCALE, held, key_of, pdf, serving, until

from holdgaze import Assistant, Index
from holdgaze.core.pictures import data_url
from holdgaze.core.settings import override

ASK = {"question": "How often should I descale the kettle?"}


@pytest.fixture
def kb(folder, tiny):
    (folder / "kettle.md").write_text(f"# Kettle\n{DESCALE}\n# Lid\nThe lid is red.")
    index = text_index(
        "kb", embedder=tiny("embedder"), model=tiny("idefics3"), max_new_tokens=6, threshold=0
    )
    index.sync(folder)
    return index


@pytest.fixture
def client(kb):
    with serving(kb.settings) as client:
        yield client


def as_json(record):
    return json.loads(json.dumps(record.to_dict()))


def untimed(answer):
    return {name: value for name, value in answer.items() if name != "seconds"}


def found(client, query):
    hits = client.post("/api/search", json={"query": query}).json()["hits"]
    return {Path(hit["path"]).name for hit in hits if query in hit["text"]}


def test_the_routes_give_what_the_library_gives(client, kb):
    hits = client.post("/api/search", json={"query": "lid", "k": 2}).json()["hits"]
    assert hits == [as_json(hit) for hit in kb.search("lid", k=2)]

    expected = untimed(as_json(Assistant(kb).ask(**ASK)))
    assert untimed(client.post("/api/ask", json=ASK).json()) == expected
    lines = client.post("/api/ask", json=ASK | {"stream": True}).text.splitlines()
    first, *pieces, last = map(json.loads, lines)
    assert first == {"searched": ASK["question"]}
    assert "".join(each["text"] for each in pieces) == expected["answer"]
    assert untimed(last["answer"]) == expected

    photo = {"images": [data_url(noise(0), 200)], "methods": []}
    explained = client.post("/api/explain", json=ASK | photo).json()
    assert [row["method"] for row in explained["answers"]] == ["closed", "rag", "auto"]
    assert [len(maps) for maps in explained["heat_maps"]] == [1, 1, 1]


@pytest.mark.slow
def test_an_upload_is_indexed_drawn_kept_from_harm_and_removed(client):
    manual = pdf(["Pump", "It is blue."], ["Valve", "Turn the valve twice."])
    (report,) = client.put("/api/files/pump ü.pdf", content=manual).json()["files"]
    path = report["path"]
    assert (report["status"], Path(path)) == ("added", Path("kb-uploads/pump ü.pdf").resolve())
    assert client.get("/api/source", params={"path": path}).content == manual
    page = client.get("/api/source/picture", params={"path": path, "page": 2})
    assert Image.open(io.BytesIO(page.content)).size[0] == 1600
    assert client.get("/api/source/picture", params={"path": path, "page": 3}).status_code == 404

    other = pdf(["Pump", "It is green."])
    assert client.put("/api/files/pump ü.pdf", content=other).status_code == 409
    assert found(client, "valve") == {"pump ü.pdf"}
    replaced = client.put("/api/files/pump ü.pdf?replace=true", content=other)
    assert (replaced.json()["files"][0]["status"], found(client, "valve")) == ("updated", set())

    assert client.delete("/api/files", params={"path": path}).status_code == 200
    assert (found(client, "green"), list(Path("kb-uploads").glob("[!.]*"))) == (set(), [])


@pytest.mark.slow
def test_only_an_upload_is_deleted_and_a_change_by_another_process_shows(client, kb, folder):
    kettle = folder / "kettle.md"
    (folder / "pump.txt").write_text("The pump is blue.")
    synced = client.post("/api/sync").json()["files"]
    assert [each["status"] for each in synced] == ["unchanged", "added"]
    client.delete("/api/files", params={"path": str(kettle)})
    assert (found(client, "lid"), kettle.exists()) == (set(), True)
    (folder / "pump.txt").unlink()
    kb.sync()
    assert (found(client, "lid"), found(client, "pump")) == ({"kettle.md"}, set())


@pytest.mark.parametrize("name", ["..%5Cup.txt", ".holdgazeignore", "a%00.txt", "a.exe", "a" * 300])
def test_an_upload_with_an_unfit_name_is_refused(tiny, name):
    with serving(text_index("kb", embedder=tiny("embedder")).settings) as client:
        assert client.put(f"/api/files/{name}", content=b"text").status_code == 400
        assert client.get("/api/files").json()["files"] == []
    assert list(Path().iterdir()) == []


def test_no_file_is_served_but_an_indexed_one_as_it_was(client, kb, folder):
    Path("secret.txt").write_text("The code is 1234.")
    (folder / "link.txt").symlink_to(Path("secret.txt").resolve())
    (folder / "page.html").write_text("<p>Hello</p><script>alert(1)</script>")
    kb.sync()
    (folder / "later.txt").write_text("Not indexed.")
    (folder / "kettle.md").write_text("Changed.")
    for name in ("../secret.txt", "link.txt", "later.txt", "kettle.md"):
        assert client.get("/api/source", params={"path": f"{folder}/{name}"}).status_code == 404
    assert client.get("/page/..%2Fapp.py").status_code == 404
    assert client.get("/api/passages/x') OR ('1'='1").status_code == 404
    page = client.get("/api/source", params={"path": str(folder / "page.html")})
    assert page.headers["content-type"] == "application/octet-stream"
    assert page.headers["content-disposition"].startswith("attachment")


@pytest.mark.slow
def test_an_upload_cannot_link_to_a_picture_outside_its_folder(client, kb):
    noise(0).save("private.png")
    client.put("/api/files/a.md", content="# A\n![secret](../private.png)")
    client.put("/api/files/b.html", content="<p>B</p><img src='../private.png' alt='secret'>")
    Index(settings=override(kb.settings, uploads="elsewhere")).sync(rebuild=True)
    hits = kb.search("secret", k=20)
    assert {"a.md", "b.html"} < {Path(hit.path).name for hit in hits}
    assert not any(hit.picture for hit in hits)


@pytest.mark.slow
def test_an_upload_that_cannot_be_read_leaves_things_as_they_were(client):
    manual = pdf(["Valve", "Turn the valve twice."])
    client.put("/api/files/pump.pdf", content=manual)
    for name in ("pump.pdf", "other.pdf"):
        refused = client.put(f"/api/files/{name}?replace=true", content=b"junk")
        assert (refused.status_code, "is kept" in refused.text) == (400, name == "pump.pdf")
    assert client.put("/api/files/form.txt", files={"file": b"Some text"}).status_code == 400
    assert [each.read_bytes() for each in Path("kb-uploads").glob("[!.]*")] == [manual]
    assert (found(client, "valve"), len(client.get("/api/files").json()["files"])) == (
        {"pump.pdf"},
        2,
    )


def test_a_missing_folder_holds_up_no_sync_and_can_be_removed(client, folder):
    client.put("/api/files/lamp.txt", content="The lamp is green.")
    folder.rename("moved")
    reports = client.post("/api/sync").json()["files"]
    assert [each["status"] for each in reports] == ["stale", "unchanged"]
    for path, status in ((".", 404), ("/", 404), (str(folder), 200), ("lamp.txt", 200)):
        assert client.delete("/api/files", params={"path": path}).status_code == status
    assert (client.get("/api/files").json()["files"], [*Path("kb-uploads").glob("[!.]*")]) == (
        [],
        [],
    )
    assert Path("moved/kettle.md").exists()


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        ("/v1/embeddings", {"input": ""}, "input: String should have at least 1"),
        (
            "/v1/chat/completions",
            {"messages": [{"role": "user", "content": [{"text": "?"}]}]},
            "messages.0.content.0.type: Field required",
        ),
        ("/api/search", {"under": "~/docs"}, "under: Give a path"),
    ],
)
@pytest.mark.slow
def test_an_invalid_body_is_told_by_its_field(client, route, body, message):
    assert client.post(route, json=body).json()["error"]["message"].startswith(message)


@pytest.mark.parametrize("under", ["./~nobody_x", "a" * 300])
def test_an_impossible_path_is_bad_input(client, under):
    assert client.post("/api/search", json={"query": "lid", "under": under}).status_code == 400


def test_no_url_is_fetched(client):
    noise(0).save("photo.png")
    with socket.create_server(("127.0.0.1", 0)) as bait:
        web = f"http://127.0.0.1:{bait.getsockname()[1]}/photo.png"
        for url in (web, Path("photo.png").resolve().as_uri(), "photo.png"):
            refused = client.post("/api/ask", json=ASK | {"images": [url], "stream": True})
            assert (refused.status_code, "No URL is fetched" in refused.text) == (400, True)
        bait.setblocking(False)
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_host_and_origin_are_checked(kb):
    with serving(override(kb.settings, allowed_hosts=["Files.Example"])) as client:

        def status(**headers):
            return client.get("/", headers=headers | {"Authorization": ""}).status_code

        for host in ("localhost:8000", "[::1]:8000", "files.example"):
            assert status(host=host) == status(host=host, origin=f"http://{host}") == 200
        for host in ("rebound.example", "localhost.rebound.example", "192.0.2.1", "["):
            assert status(host=host) == 403
        for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
            assert status(origin=origin) == 403


def test_any_address_but_loopback_needs_a_key(kb, cli):
    status, _, err = cli("serve", "--host", "0.0.0.0")
    assert (status, "HOLDGAZE_API_KEY" in err) == (2, True)
    with serving(override(kb.settings, api_key="sesame"), host="0.0.0.0") as client:
        key = {"Authorization": client.headers.pop("Authorization")}
        assert [client.get(path).status_code for path in ("/", "/health")] == [200, 200]
        for path in ("/api/files", "/v1/models", "/openapi.json"):
            assert client.get(path).status_code == 401
            assert client.get(path, headers={"Authorization": "Bearer s"}).status_code == 401
            assert (
                client.get(path, headers=key | {"Host": "host.docker.internal"}).status_code == 200
            )
        assert client.post("/session").status_code == 401
        client.post("/session", headers=key)  # its cookie only reads
        assert (client.get("/api/files").status_code, client.post("/api/sync").status_code) == (
            200,
            401,
        )


def test_a_body_past_the_limit_is_refused_whether_or_not_it_gives_its_length(kb):
    with serving(override(kb.settings, upload_mib=1)) as client:
        for content in (b"a" * (2**20 + 1), iter([b"a" * 2**19] * 3)):
            refused = client.put("/api/files/big.txt", content=content)
            assert (refused.status_code, "1 MiB" in refused.json()["error"]["message"]) == (
                413,
                True,
            )
    assert [each for each in Path("kb-uploads").rglob("*") if each.name != ".receipts"] == []


@contextmanager
def generating(kb, queue_length):
    """A server that is held in the middle of an answer."""
    with (
        serving(override(kb.settings, queue_length=queue_length)) as client,
        ThreadPoolExecutor() as threads,
        held(kb.settings.model) as (passes, release),
    ):
        asking = threads.submit(client.post, "/api/ask", json=ASK)
        until(lambda: passes)
        yield client, asking, release


def test_a_generation_holds_up_only_other_generations_and_their_queue_is_bounded(kb):
    with generating(kb, queue_length=0) as (client, asking, release):
        assert client.get("/v1/models").status_code == client.get("/health").status_code == 200
        assert found(client, "lid") == {"kettle.md"}
        busy = client.post("/api/ask", json=ASK)
        assert (busy.status_code, "retry-after" in busy.headers, asking.done()) == (
            429,
            True,
            False,
        )
        release()
        assert asking.result().status_code == 200


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.slow
def test_generation_stops_when_the_client_leaves(kb, stream):
    body = json.dumps(ASK | {"stream": stream})
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    with serving(override(kb.settings, queue_length=0)) as client:
        head += f"\r\nAuthorization: Bearer {key_of(client)}"
        with held(kb.settings.model) as (passes, release):
            with socket.create_connection(("127.0.0.1", client.base_url.port)) as caller:
                caller.sendall(f"POST /api/ask HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
                until(lambda: passes)
            for _ in range(3):  # turns of the server's loop, in which it learns of that
                client.get("/health")
            release()
            until(lambda: client.post("/api/ask", json={"question": ""}).status_code == 400)
            assert len(passes) == 1
        assert client.post("/api/ask", json=ASK).json()["usage"]["was_cut"]


def test_a_client_that_leaves_the_queue_gives_up_its_place(kb):
    with generating(kb, queue_length=1) as (client, asking, release):

        def is_queued():
            try:
                client.post("/api/ask", json=ASK, timeout=0.3)
            except httpx2.ReadTimeout:
                return True

        for _ in range(3):
            until(is_queued)
        assert not asking.done()
        release()
        assert asking.result().status_code == 200


@pytest.mark.slow
def test_requests_side_by_side_get_the_answers_that_they_get_alone(client):
    requests = [
        ASK | {"method": method, "images": [data_url(noise(seed), 200)]}
        for seed in range(2)
        for method in ("mad", "closed", "alfar")
    ]

    def ask(request):
        return untimed(client.post("/api/ask", json=request).json())

    alone = [ask(each) for each in requests]
    assert len({each["answer"] for each in alone}) > 2
    with ThreadPoolExecutor(len(requests)) as threads:
        assert list(threads.map(ask, requests)) == alone


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(client):
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    key = {"Authorization": client.headers["Authorization"]}
    operations = [each.ok() for each in schema.get_all_operations()]
    assert {"/api/ask", "/v1/chat/completions"} < {each.path for each in operations}
    for operation in operations:

        @settings(max_examples=12, suppress_health_check=list(HealthCheck))
        @given(st.one_of(operation.as_strategy(mode) for mode in schemathesis.GenerationMode))
        def check(case):
            response = case.call(base_url=str(client.base_url), headers=key)
            assert response.status_code != 401
            assert response.status_code < 500, response.text

        check()
