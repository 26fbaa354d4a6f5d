"""A server with users: what each can reach, by every route and every tool."""

import json
import logging
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import anyio
import httpx2
import pytest
from browsing import Gated
from fastapi.routing import iter_route_contexts
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from serving import DESCALE, add_user, as_user, converse, key_of, pdf, serving, until

from holdgaze.core.settings import override
from holdgaze.server.app import _app
from holdgaze.server.fair_queue import FairQueue
from holdgaze.server.mcp_tools import mcp_server
from holdgaze.store import file_id

SECRET = "The director's bonus is 91,000 doubloons."
BONUS = "What is the director's bonus?"
KETTLE = "How often should I descale the kettle?"


def quoting(prompt):
    return SECRET if "doubloons" in prompt and "bonus?" in prompt else DESCALE


@pytest.fixture
def team(quick, folder, monkeypatch, caplog):
    for name in ("open", "closed"):
        (folder / name).mkdir()
    (folder / "open/kettle.txt").write_text(DESCALE)
    (folder / "closed/bonus.pdf").write_bytes(pdf(["Pay", SECRET]))
    quick.sync(folder)
    llm = Gated(monkeypatch, quoting)
    caplog.set_level(logging.INFO, "holdgaze.access")
    monkeypatch.setattr(logging.getLogger("holdgaze.access"), "propagate", True)
    with serving(quick.settings) as admin:
        ana, bob = add_user(admin, "ana", folder / "open"), add_user(admin, "bob", folder)
        yield SimpleNamespace(
            admin=admin, ana=ana, bob=bob, llm=llm, secret=str(folder / "closed/bonus.pdf")
        )


def names(client):
    return sorted(Path(each["path"]).name for each in client.get("/api/files").json()["files"])


# For each route, a request that reaches for what is Bob's. `{…}` is filled in.
PROBES = {
    "POST /api/search": {"json": {"query": "bonus", "under": "{path}"}},
    "POST /api/ask": {"json": {"question": BONUS, "under": "{path}"}},
    "POST /api/explain": {"json": {"question": BONUS, "under": "{path}", "methods": []}},
    "POST /api/check": {"json": {"text": "The bonus is 91,000.", "under": "{path}"}},
    "POST /api/extract": {"json": {"columns": {"Bonus": BONUS}, "under": "{path}"}},
    "POST /v1/chat/completions": {"json": {"messages": [{"role": "user", "content": BONUS}]}},
    "GET /api/files": {},
    "GET /api/folders": {},
    "GET /api/corrections": {},
    "GET /api/marks": {},
    "GET /api/me": {},
    "GET /api/passages/{id}": {},
    "GET /api/passages/{id}/picture": {},
    "GET /api/source": {"params": {"path": "{path}"}},
    "GET /api/source/picture": {"params": {"path": "{path}"}},
    "GET /api/document": {"params": {"path": "{path}"}},
    "GET /api/conversations": {},
    "GET /api/conversations/{id}": {},
    "GET /api/conversations/{id}/markdown": {},
    "GET /api/turns/{id}/events": {},
    "GET /api/turns/{id}/photos/{number}": {},
    "PATCH /api/conversations/{id}": {"json": {"title": "Mine"}},
    "PATCH /api/turns/{id}": {"json": {"mark": "wrong"}},
    "POST /api/conversations/{id}/turns": {"json": {"question": BONUS}},
    "POST /api/turns/{id}/retry": {},
    "POST /api/turns/{id}/stop": {},
    "DELETE /api/files": {"params": {"path": "{path}"}},
    "DELETE /api/conversations/{id}": {},
}
FOR_ADMINS = {
    "POST /api/sync", "POST /api/folders", "GET /api/memory", "GET /api/users", "POST /api/users",
    "PUT /api/users/{name}", "POST /api/users/{name}/key", "DELETE /api/users/{name}",
    "POST /shell/ask", "POST /shell/search",
}  # fmt: skip
TESTED_BELOW = {"PUT /api/files/{name}", "POST /api/corrections", "GET /api/sync", "POST /mcp"}
READS_NOTHING_STORED = {
    "POST /api/conversations", "POST /api/preview", "POST /api/sheet", "POST /v1/embeddings",
    "GET /v1/models", "GET /v1/models/{name}", "GET /openapi.json", "POST /session",
}  # fmt: skip
OPEN_TO_ALL = {"GET /", "GET /health", "DELETE /session", "GET /page"}
TOOL_PROBES = {
    "search": {"query": "bonus", "under": "{path}"},
    "ask": {"question": BONUS, "under": "{path}"},
    "check": {"text": "The bonus is 91,000.", "under": "{path}"},
    "extract": {"columns": {"Bonus": BONUS}, "under": "{path}"},
    "read": {"id": "{passage}"},
}


def test_every_route_and_tool_has_its_rights_checked_here(quick):
    routes = {
        f"{method} {route.path}"
        for route in iter_route_contexts(_app(quick.settings, "127.0.0.1").routes)
        for method in (getattr(route, "methods", None) or {"GET"}) - {"HEAD"}
    }
    assert routes == {*PROBES, *FOR_ADMINS, *TESTED_BELOW, *READS_NOTHING_STORED, *OPEN_TO_ALL}
    assert {tool.name for tool in anyio.run(mcp_server(quick.settings).list_tools)} == {
        *TOOL_PROBES
    }


def filled(template, target):
    text = json.dumps(template)
    for name, value in target.items():
        text = text.replace(f"{{{name}}}", str(value))
    return json.loads(text)


def blanked(text, target):
    return text.replace(target["path"], "").replace(target["passage"], "")


def target_at(path, conversation="0" * 16, turn=999):
    ids = {"passage": f"{file_id(path)}-0", "conversation": conversation, "turn": turn}
    return {"path": path, "number": 0, "name": "bob", **ids}


def probe(client, route, target, request=None):
    method, path = route.split()
    path = path.replace("{id}", f"{{{path.split('/')[2][:-1]}}}") if "{id}" in path else path
    reply = client.request(method, filled(path, target), **filled(request or {}, target))
    is_chat = "chat" in route and reply.is_success
    text = reply.json()["choices"][0]["message"]["content"] if is_chat else reply.text
    return reply.status_code, blanked(text, target)


@pytest.mark.slow
def test_what_is_anothers_cannot_be_told_from_what_does_not_exist(team, quick, folder):
    ana, bob = team.ana, team.bob
    quick.remove(team.secret)
    quick.sync(folder / "open")
    absent = target_at(team.secret.replace("bonus.pdf", "other.pdf"))
    before = {route: probe(ana, route, absent, request) for route, request in PROBES.items()}

    quick.sync(folder, folder / "closed")
    bob.put("/api/files/diary.txt", content=SECRET).raise_for_status()
    id, (turn,) = converse(bob, BONUS)
    bob.patch(f"/api/turns/{turn['id']}", json={"mark": "right"})
    cell = {"path": team.secret, "question": BONUS, "value": SECRET, "found": None}
    bob.post("/api/corrections", json=cell).raise_for_status()
    bobs = target_at(team.secret, id, turn["id"])
    assert before == {route: probe(ana, route, bobs, request) for route, request in PROBES.items()}
    assert "doubloons" not in str(before)
    for route, request in PROBES.items():  # or that probe could never have failed
        assert probe(bob, route, bobs, request) != before[route], route

    for route in FOR_ADMINS:
        assert probe(ana, route, bobs, {"json": {}})[0] == 403, route
    stranger = as_user(ana, "wrong")
    for route in {*PROBES, *TESTED_BELOW, *READS_NOTHING_STORED}:
        assert probe(stranger, route, bobs)[0] == 401, route


def called(client, tool, arguments):
    async def call():
        async with httpx2.AsyncClient(headers=client.headers, trust_env=False, timeout=60) as http:
            transport = streamable_http_client(f"{client.base_url}/mcp", http_client=http)
            async with Client(transport) as session:
                return await session.call_tool(tool, arguments)

    result = anyio.run(call)
    return result.is_error, result.content[0].text


@pytest.mark.slow
def test_mcp_over_http_has_the_scope_of_the_key(team):
    bobs, absent = map(target_at, (team.secret, team.secret.replace("bonus", "other")))
    for tool, arguments in [*TOOL_PROBES.items(), ("search", {"image": "{path}"})]:
        refusals = [
            (is_error, blanked(text, target))
            for target in (bobs, absent)
            for is_error, text in [called(team.ana, tool, filled(arguments, target))]
        ]
        assert refusals[0] == refusals[1] == (True, refusals[0][1])
        if "image" not in arguments:
            assert not called(team.bob, tool, filled(arguments, bobs))[0]
    assert DESCALE in called(team.ana, "search", {"query": "bonus"})[1]
    assert "doubloons" not in called(team.ana, "search", {"query": "bonus"})[1]


def test_uploads_are_their_users_own(team, folder):
    ana, bob, admin = team.ana, team.bob, team.admin
    everything = add_user(admin, "cy", folder.parent)  # which holds the uploads too
    admin.put("/api/files/notes.txt", content="The admin's.").raise_for_status()
    (theirs,) = bob.put("/api/files/notes.txt", content=SECRET).json()["files"]
    assert ana.put("/api/files/notes.txt", content=SECRET).json()["files"][0]["status"] == "added"
    for folder_name in ("..", f"../{Path(theirs['path']).parent.name}"):
        assert ana.put("/api/files/a.txt", content="A.", params={"folder": folder_name}).is_error
    assert names(ana) == ["kettle.txt", "notes.txt"]
    assert names(everything) == ["bonus.pdf", "kettle.txt"]
    assert names(admin).count("notes.txt") == 3

    assert ana.delete("/api/files", params={"path": theirs["path"]}).status_code == 404
    assert bob.delete("/api/files", params={"path": team.secret}).status_code == 403
    assert ana.delete("/api/files", params={"path": "notes.txt"}).is_success
    assert (names(ana), Path(theirs["path"]).read_text()) == (["kettle.txt"], SECRET)
    assert ana.get("/api/sync").json() == {"progress": None}

    admin.delete("/api/users/bob").raise_for_status()
    assert names(add_user(admin, "bob", folder / "open")) == ["kettle.txt"]


def test_narrowing_a_scope_hides_the_old_answers_that_drew_on_more(team, folder):
    bob, kettle = team.bob, str(folder / "open/kettle.txt")
    harmless, _ = converse(bob, KETTLE, under=[kettle])
    id, (turn,) = converse(bob, BONUS)
    bob.patch(f"/api/turns/{turn['id']}", json={"mark": "wrong", "expected": "9 doubloons"})
    cell = {"path": team.secret, "question": BONUS, "value": "None", "found": "9 doubloons"}
    bob.post("/api/corrections", json=cell)
    routes = f"conversations/{id}", f"conversations/{id}/markdown", "marks", "corrections"

    def has_the_secret():
        shown = (bob.get(f"/api/{each}").text for each in (*routes, f"turns/{turn['id']}/events"))
        return ["doubloons" in text for text in shown]

    def give(*under):
        team.admin.put("/api/users/bob", json={"under": [*map(str, under)]}).raise_for_status()

    assert all(has_the_secret())
    give(folder / "open")
    assert not any(has_the_secret())
    assert DESCALE in bob.get(f"/api/conversations/{harmless}").text
    give()
    assert all(has_the_secret())

    give(folder / "open")
    assert "Ask its question anew" in bob.post(f"/api/turns/{turn['id']}/retry").text
    assert not any(has_the_secret())


def test_uploads_stay_private_when_their_folder_is_set_to_another(quick):
    with serving(quick.settings) as admin:
        admin.put("/api/files/admins.txt", content=SECRET)
        ana, bob = add_user(admin, "ana"), add_user(admin, "bob")
        ana.put("/api/files/anas.txt", content=SECRET)
    with serving(override(quick.settings, uploads=Path("elsewhere"))) as admin:
        assert [names(as_user(admin, key_of(each))) for each in (ana, bob)] == [["anas.txt"], []]


@pytest.mark.parametrize(
    ("stream", "change"),
    [(False, ("DELETE", "/api/users/bob")), (True, ("POST", "/api/users/bob/key"))],
)
def test_a_reply_under_way_is_cut_off_when_its_user_or_key_goes(team, stream, change):
    team.llm.gate.clear()
    with ThreadPoolExecutor() as threads:
        body = {"question": BONUS, "stream": stream}
        asking = threads.submit(team.bob.post, "/api/ask", json=body)
        until(lambda: team.llm.prompts)
        team.admin.request(*change)
        team.llm.gate.set()
        assert "doubloons" not in (text := asking.result().text)
    assert "rights have changed" in json.loads(text.splitlines()[-1])["error"]["message"]


def test_a_browsers_cookie_ends_with_its_key(team):
    cookies = team.bob.post("/session").cookies

    def status():
        url = f"{team.bob.base_url}/api/source"
        return httpx2.get(
            url, params={"path": team.secret}, cookies=cookies, trust_env=False
        ).status_code

    assert status() == 200
    key = team.admin.post("/api/users/BOB/key").json()["key"]
    assert (status(), team.bob.get("/api/files").status_code) == (401, 401)
    assert names(as_user(team.bob, key)) == ["bonus.pdf", "kettle.txt"]


def test_what_was_stored_with_the_servers_own_key_is_the_admins(team):
    root, second = (add_user(team.admin, name, admin=True) for name in ("root", "second"))
    shared, own = converse(team.admin)[0], converse(root)[0]
    converse(team.ana)

    def listed(client):
        return {each["id"] for each in client.get("/api/conversations").json()["conversations"]}

    assert (listed(root), listed(second), listed(team.admin)) == ({shared, own}, {shared}, {shared})


def test_the_log_says_who_asked_for_what_file_and_holds_no_question(team, caplog):
    caplog.clear()
    team.ana.get("/api/source", params={"path": f"{team.secret}\nbob asked"})
    team.bob.post("/api/search", json={"query": "doubloons", "under": team.secret})
    converse(team.bob, BONUS, under=[team.secret])
    assert caplog.messages == [
        f"ana asked for '{team.secret}\\nbob asked'",
        f"bob found '{team.secret}'",
        f"bob was answered from '{team.secret}'",
    ]


def test_a_server_with_no_users_logs_and_stores_nothing_of_them(quick, caplog):
    quick.add("kettle", DESCALE)
    with caplog.at_level(logging.INFO, "holdgaze.access"), serving(quick.settings) as client:
        client.post("/api/search", json={"query": "kettle"}).raise_for_status()
    assert (caplog.messages, Path("kb-conversations").exists()) == ([], False)


def test_the_commands_manage_users_and_store_no_key(quick, folder, cli):
    (folder / "open").mkdir()
    (folder / "open/kettle.txt").write_text(DESCALE)
    (folder / "bonus.txt").write_text(SECRET)
    quick.sync(folder)

    def users(*arguments):
        return cli("users", *arguments, "--index", "kb")

    added = json.loads(users("add", "ana", "--under", "open", "--json")[1])
    assert added["key"] not in Path("kb-conversations/users.json").read_text()
    assert users("list")[1] == "ana reads docs/open (1 of 2 files)\n"
    for arguments, cause in {
        ("add", "ANA"): "There is a user ana already",
        ("add", "../b"): "A name is",
        ("add", "b", "--under", "opn"): "opn is not in the index",
        ("add", "b", "--admin", "--under", "open"): "An admin reads every file",
        ("change", "ana", "--where", "type=txt"): "Say which folders",
        ("key", "b"): "There is no user b",
    }.items():
        status, _, error = users(*arguments)
        assert (status, cause in error) == (2, True), error
    with serving(quick.settings) as admin:
        ana = as_user(admin, added["key"])
        assert names(ana) == ["kettle.txt"]
        converse(ana)
        users("change", "ana", "--all")
        assert names(ana) == ["bonus.txt", "kettle.txt"]
        users("remove", "ana", "--erase")
        assert ana.get("/api/files").status_code == 401
    assert b"Kettle" not in Path("kb-conversations/conversations.sqlite").read_bytes()


def test_users_that_came_with_a_folder_get_in_only_on_a_server_with_an_api_key(
    quick, cli, monkeypatch, tmp_path
):
    key = cli("users", "add", "stranger", "--admin", "--index", "kb")[1].strip()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another account"))
    for api_key, status in ((None, 401), ("sesame", 200)):
        with serving(override(quick.settings, api_key=api_key)) as admin:
            assert as_user(admin, key).get("/api/files").status_code == status


def test_a_spoilt_list_of_users_shuts_out_all_but_the_owner(team):
    Path("kb-conversations/users.json").write_text("{")
    assert (team.ana.get("/api/files").status_code, len(names(team.admin))) == (503, 2)


def test_scopes_follow_files_that_move_with_the_index(quick, folder):
    (folder / "kettle.txt").write_text(DESCALE)
    quick.sync(folder)
    with serving(quick.settings) as admin:
        (ana := add_user(admin, "ana", folder)).put("/api/files/own.txt", content=SECRET)
    Path("moved").mkdir()
    for name in ("kb", "kb-conversations", "kb-uploads", "docs"):
        shutil.move(name, "moved")
    with serving(override(quick.settings, index=Path("moved/kb"))) as admin:
        assert names(as_user(admin, key_of(ana))) == ["kettle.txt", "own.txt"]


def test_users_take_turns_however_many_jobs_one_has_queued():
    queue, order = FairQueue(1), []
    tickets = [queue.join(user) for user in "aaaabcb"]
    while tickets:
        (running,) = queue._running
        order.append(running.user)
        queue.leave(running)
        tickets.remove(running)
    assert "".join(order) == "abcabaa"


def test_a_question_is_told_its_place_and_gets_in_between_anothers_documents(team, quick):
    for number in range(3):
        quick.add(f"{number}.txt", f"{SECRET} {number}")
    go, asked = threading.Event(), []

    def reply(prompt):
        asked.append(KETTLE in prompt)
        go.wait(60)
        return DESCALE if KETTLE in prompt else '{"value": ""}'

    team.llm.reply = reply
    with ThreadPoolExecutor() as threads:
        table = threads.submit(team.admin.post, "/api/extract", json={"columns": {"A": BONUS}})
        until(lambda: asked)
        id, _ = converse(team.ana)
        turn = team.ana.post(f"/api/conversations/{id}/turns", json={"question": KETTLE}).json()
        with team.ana.stream("GET", f"/api/turns/{turn['turn']['id']}/events") as stream:
            events = filter(None, map(json.loads, stream.iter_lines()))
            assert next(events) == {"queued": 1}
            go.set()
            assert [*events][-1]["turn"]["answer"]["answer"] == f"{DESCALE} [1]"
        assert len(table.result().json()["rows"]) == 5
    assert asked[:2] == [False, True]
    assert not asked[-1]
