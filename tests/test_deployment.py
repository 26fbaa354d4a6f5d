"""docs/deployment.md, tried; and what the server promises of conversations and folders."""

import json
import logging
import re
import shutil
import socket
import sqlite3
import subprocess
import tarfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx2
import pytest
from browsing import Gated, ask, browsing, press, upload
from conftest import ROOT
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from playwright.sync_api import expect
from serving import DESCALE, add_user, converse, serving, until

import holdgaze
from holdgaze.cli import main
from holdgaze.core import tracing
from holdgaze.core.settings import override
from holdgaze.server.chat import Conversation, Message
from holdgaze.server.conversations import routes

QUESTION = "How often should I descale the kettle?"
SECOND = "Rinse the kettle twice afterwards."


@contextmanager
def nginx(port, page="deployment.md"):
    """With the block that this page of the docs gives."""
    if not (program := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
        pytest.skip("nginx is not installed")
    block = re.search(r"(?s)```nginx\n(.*?)```", (ROOT / "docs" / page).read_text())[1]
    block = block.replace("/etc/nginx/holdgaze.htpasswd", str(Path("htpasswd").absolute()))
    with socket.create_server(("127.0.0.1", 0)) as free:
        own = free.getsockname()[1]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    server = f"server {{ listen 127.0.0.1:{own}; {block.replace(':8000', f':{port}')} }}"
    Path("nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} "
        f"http {{ access_log off; {scratch} {server} }}"
    )

    def is_up():
        with suppress(OSError), socket.create_connection(("127.0.0.1", own)):
            return True

    with subprocess.Popen(
        [program, "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"]
    ) as process:
        try:
            until(is_up)
            yield f"http://127.0.0.1:{own}/holdgaze"
        finally:
            process.terminate()


@pytest.mark.slow
def test_behind_nginx_under_a_sub_path_with_a_key_and_streaming(index, monkeypatch):
    llm = Gated(monkeypatch, f"{DESCALE} {SECOND}")
    settings = override(index.settings, api_key="sesame")
    with browsing() as page, serving(settings) as client, nginx(client.base_url.port) as address:
        page.goto(address)
        page.get_by_label("API key", exact=True).fill("sesame")
        press(page, "Continue")
        expect(page.locator("#key-dialog")).to_be_hidden()
        upload(page, "kettle.txt", f"{DESCALE} {SECOND}".encode() + b" " * 2 * 2**20)
        llm.gate.clear()
        ask(page, QUESTION)
        expect(page.locator(".answer")).to_contain_text(DESCALE)
        llm.gate.set()
        expect(page.locator(".answer a.number")).to_have_count(2)
        reply = httpx2.post(
            f"{address}/v1/chat/completions",
            json={"messages": [{"role": "user", "content": QUESTION}]},
            headers={"Authorization": "Bearer sesame"},
            trust_env=False,
        )
        page.goto(reply.json()["choices"][0]["message"]["annotations"][0]["url_citation"]["url"])
        expect(page.locator("#sheet mark")).to_have_text(DESCALE)


@pytest.mark.slow
def test_the_user_comes_from_the_header_of_the_proxy_and_of_nobody_else(quick, folder):
    for name in ("open", "closed"):
        (folder / name).mkdir()
        (folder / name / f"{name}.txt").write_text(DESCALE)
    quick.sync(folder)
    Path("htpasswd").write_text("".join(f"{name}:{{PLAIN}}pw\n" for name in ("Zoë", "stranger")))
    settings = override(quick.settings, proxy_address="127.0.0.2")
    with serving(settings) as client, nginx(client.base_url.port, "team.md") as address:
        add_user(client, "zoë", folder / "open")
        add_user(client, "root", admin=True)

        def files(url, auth=None, **headers):
            return httpx2.get(f"{url}/api/files", auth=auth, headers=headers, trust_env=False)

        forged = {"Remote-User": "root", "X-Forwarded-For": "127.0.0.2"}
        listed = files(address, ("Zoë", "pw"), **forged).json()["files"]
        assert [each["path"] for each in listed] == [str(folder / "open/open.txt")]
        assert files(address, **forged).status_code == 401
        assert files(client.base_url, **forged).status_code == 401
        assert "stranger is no user" in files(address, ("stranger", "pw")).text
        assert files(address, ("Zoë", "pw"), Origin="http://localhost:1").status_code == 403

        with browsing(http_credentials={"username": "Zoë", "password": "pw"}) as page:
            page.goto(f"{address}/#library")
            expect(page.locator("#who")).to_have_text("zoë")
            upload(page, "own.txt", SECOND.encode())
            page.get_by_label("Question", exact=True).fill("A draft")
            page.reload()
            expect(page.locator("#file-count")).to_have_text("2")
            expect(page.get_by_label("Question", exact=True)).to_have_value("A draft")


def test_a_turn_that_ends_before_it_is_reported_gives_its_own_fault(quick, monkeypatch):
    report = routes._as_it_stands

    def once_it_has_failed(id, service):
        until(lambda: service.saved.turn(id).fault)
        time.sleep(0.2)  # for it to leave those that are under way
        return report(id, service)

    monkeypatch.setattr(routes, "_as_it_stands", once_it_has_failed)
    with serving(quick.settings) as client:
        id = client.post("/api/conversations", json={}).json()["id"]
        reply = client.post(f"/api/conversations/{id}/turns", json={"question": QUESTION})
    assert "The library has no files" in reply.json()["turn"]["fault"]


def test_a_restored_backup_has_the_files_and_the_conversations(index, monkeypatch):
    Gated(monkeypatch, DESCALE)
    folders = ("kb", "kb-uploads", "kb-conversations")
    with serving(index.settings) as client:
        client.put("/api/files/kettle.txt", content=DESCALE)
        id, (turn,) = converse(client, QUESTION)
    with tarfile.open("backup.tar.gz", "w:gz") as backup:
        for each in folders:
            backup.add(each)
            shutil.rmtree(each)
    shutil.unpack_archive("backup.tar.gz", filter="data")
    with serving(index.settings) as client:
        assert client.get(f"/api/conversations/{id}").json()["turns"] == [turn]
        source = {"path": turn["answer"]["citations"][0]["path"]}
        assert client.get("/api/source", params=source).text == DESCALE
        with closing(sqlite3.connect("kb-conversations/conversations.sqlite")) as database:
            database.execute("PRAGMA user_version = 99")
        assert "Upgrade holdgaze" in client.get("/api/conversations").text


def test_conversations_follow_a_backup_that_is_restored_elsewhere(index, monkeypatch):
    Gated(monkeypatch, DESCALE)
    with serving(index.settings) as client:
        client.put("/api/files/kettle.txt", content=DESCALE)
        id, _ = converse(client, QUESTION, under=[str(Path("kb-uploads").resolve())])
    Path("elsewhere").mkdir()
    for each in ("kb", "kb-uploads", "kb-conversations"):
        Path(each).rename(Path("elsewhere", each))
    with serving(override(index.settings, index=Path("elsewhere/kb"))) as client:
        (turn,) = client.get(f"/api/conversations/{id}").json()["turns"]
        (citation,) = turn["answer"]["citations"]
        assert client.get("/api/source", params={"path": citation["path"]}).text == DESCALE
        assert client.get(f"/api/passages/{citation['id']}").json()["text"] == DESCALE
        turn = client.post(f"/api/conversations/{id}/turns", json={"question": QUESTION}).json()
        *_, last = client.get(f"/api/turns/{turn['turn']['id']}/events").text.splitlines()
        assert json.loads(last)["turn"]["answer"]["citations"] == [citation]


@pytest.mark.slow
def test_eval_calibrate_and_train_accept_the_marks(index, folder, tiny, monkeypatch):
    def rightly(prompt):
        n = int(re.findall(r"does pump (\d+) run", prompt)[-1])
        return f"Pump {n} runs at {n + 30} bar."

    for n in range(12):
        (folder / f"pump{n}.txt").write_text(f"Pump {n} runs at {n + 30} bar.")
    index.sync(folder)
    with monkeypatch.context() as patch, serving(index.settings) as client:
        Gated(patch, rightly)
        for n in range(12):
            _, (turn,) = converse(client, f"What pressure does pump {n} run at?")
            mark = {"mark": "right"} if n % 2 else {"mark": "wrong", "expected": f"{n + 30} bar"}
            client.patch(f"/api/turns/{turn['id']}", json=mark)
        Path("mine.jsonl").write_text(client.get("/api/marks").text)
    for name in ("picture_embedder", "reranker", "verifier"):
        monkeypatch.setenv(f"HOLDGAZE_{name.upper()}", "none")
    monkeypatch.setenv("HOLDGAZE_MAX_NEW_TOKENS", "4")
    common = ["mine.jsonl", "--index", "kb", "--model", tiny("llama")]
    assert main(["eval", *common, "--methods", "rag"]) == 0
    with monkeypatch.context() as patch:
        Gated(patch, rightly)
        assert main(["calibrate", "mine.jsonl", "--index", "kb", "--error-rate=0.5"]) == 0
    assert main(["train", *common, "-k2", "--steps=1", "--samples=2"]) == 0


def test_only_allowed_folders_can_be_added(quick, folder, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (hidden := folder / ".secret").mkdir()
    (link := folder / "link").symlink_to(outside)

    def status(path, headers=(), **settings):
        with serving(override(quick.settings, **settings)) as client:
            reply = client.post("/api/folders", json={"path": str(path)}, headers=dict(headers))
            return reply.status_code

    if not outside.is_relative_to(Path.home()):
        assert [status(each) for each in (outside, link, folder / "../..")] == [400] * 3
    assert status(hidden) == status(folder, api_key="key") == 400
    assert status(folder, {"X-Forwarded-For": "127.0.0.1"}) == 400
    assert status(folder, addable_folders=[outside]) == 400
    assert status(outside, api_key="key", addable_folders=[outside]) == 200


@pytest.mark.slow
def test_removing_a_folder_that_holds_the_uploads_deletes_none_and_lasts(quick, folder):
    (folder / "a.txt").write_text("Words.")
    with serving(quick.settings, watch=True) as client:

        def names():
            return [Path(each["path"]).name for each in client.get("/api/files").json()["files"]]

        client.put("/api/files/up.txt", content="Uploaded.")
        client.post("/api/folders", json={"path": "."})
        assert names() == ["a.txt", "up.txt"]
        (folder / "a.txt").write_text("A change that is seen after the removal.")
        client.delete("/api/files", params={"path": str(Path.cwd())})
        Path("kb-uploads/later.txt").write_text("Put there by hand.")
        until(lambda: "later.txt" in names())
        assert names() == ["later.txt", "up.txt"]


def test_a_conversation_goes_on_with_the_chosen_files_that_are_left(index, monkeypatch):
    Gated(monkeypatch, DESCALE)
    index.add("kettle", DESCALE)
    with serving(index.settings) as client:
        _, (turn,) = converse(client, QUESTION, under=["kettle", "gone"])
        assert "No longer in the library: gone." in turn["answer"]["notes"]
        _, (turn,) = converse(client, QUESTION, under=["gone"])
        assert "Choose other files" in turn["fault"]


def test_an_upload_cannot_leave_its_folder(quick):
    with serving(quick.settings) as client:
        for folder in ("..", "a/../..", "a\\..", ".hidden"):
            reply = client.put("/api/files/a.txt", params={"folder": folder}, content="Words.")
            assert reply.status_code == 400
    assert not [*Path().rglob("a.txt")]


@pytest.mark.parametrize("role", ["user", "system"])
def test_librechats_request_for_a_title_is_not_searched(role):
    text = "Provide a concise, 5-word-or-less title for the conversation, using title case"
    assert Conversation.of([Message(role=role, content=text)]).is_chore


def test_each_stage_is_a_span_and_a_log_record_with_no_text_of_the_users(
    index, monkeypatch, caplog
):
    Gated(monkeypatch, DESCALE)
    index.add("kettle", DESCALE)
    (provider := TracerProvider()).add_span_processor(
        SimpleSpanProcessor(spans := InMemorySpanExporter())
    )
    monkeypatch.setattr(tracing, "_tracer", tracer := provider.get_tracer("test"))
    with caplog.at_level(logging.DEBUG, "holdgaze"), tracer.start_as_current_span("request"):
        for _ in holdgaze.Assistant(index).stream(QUESTION):
            tracer.start_span("callers").end()
    names = {each.context.span_id: each.name for each in spans.get_finished_spans()}
    parents = {e.name: names[e.parent.span_id] for e in spans.get_finished_spans() if e.parent}
    stages = {f"holdgaze.{each}": "holdgaze.ask" for each in ("plan", "gather", "pack", "generate")}
    assert parents == stages | {
        "holdgaze.ask": "request",
        "callers": "request",
        "holdgaze.search": "holdgaze.plan",
        "holdgaze.verify": "holdgaze.generate",
    }
    assert "gather took" in caplog.text
    assert "kettle" not in caplog.text + "".join(e.to_json() for e in spans.get_finished_spans())
