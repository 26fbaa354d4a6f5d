"""Passages and keys go only to where the user said they may."""

import json
import os
import re
import stat
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import httpx2
import pytest
from browsing import Gated
from serving import DESCALE, key_of, serving
from test_remote import Scripted

from holdgaze import Index, InputError, Settings
from holdgaze.core.settings import override
from holdgaze.models.chat.protocol import Request
from holdgaze.models.chat.remote import Remote

ELSEWHERE = "https://llm.example/v1"  # which is never called


def status(client, path="/api/files", **headers):
    """Of a caller who sends nothing but these headers."""
    return httpx2.get(f"{client.base_url}{path}", headers=headers, trust_env=False).status_code


def bearing(token):
    return {"Authorization": f"Bearer {token.strip()}"}


def test_with_no_key_only_a_caller_with_the_token_adds_or_reads_a_folder(quick, folder, cli):
    (folder / "diary.txt").write_text("Private.")
    with serving(quick.settings) as client:
        address, body = f"{client.base_url}/api/folders", {"path": str(folder)}
        refused = httpx2.post(address, json=body, trust_env=False)
        assert (refused.status_code, "holdgaze token" in refused.text) == (401, True)
        token = bearing(cli("token", "--index", "kb")[1])
        assert httpx2.post(address, json=body, headers=token, trust_env=False).status_code == 200
        assert (status(client), status(client, **token)) == (401, 200)
        assert status(client, **bearing(cli("token", "--index", "other")[1])) == 401


def test_the_token_outlasts_a_restart_in_a_private_file_until_it_is_replaced(quick, cli):
    with serving(quick.settings) as client:
        token = key_of(client)
    with serving(quick.settings) as client:
        cookie = client.post("/session").headers["set-cookie"].partition(";")[0]
        assert status(client, **bearing(token)) == status(client, cookie=cookie) == 200
        new = cli("token", "--new", "--index", "kb")[1].strip()
        assert status(client, **bearing(token)) == status(client, cookie=cookie) == 401
        assert status(client, **bearing(new)) == 200
    files = (each for top in (".", os.environ["XDG_STATE_HOME"]) for each in Path(top).rglob("*"))
    (file,) = (each for each in files if each.is_file() and new.encode() in each.read_bytes())
    assert file.is_relative_to(os.environ["XDG_STATE_HOME"])
    assert os.name == "nt" or stat.S_IMODE(file.stat().st_mode) == 0o600


def test_an_api_key_takes_the_tokens_place(quick, cli, monkeypatch):
    token = cli("token", "--index", "kb")[1]
    with serving(override(quick.settings, api_key="sesame")) as client:
        assert status(client, **bearing(token)) == 401
    monkeypatch.setenv("HOLDGAZE_API_KEY", "sesame")
    assert cli("token")[:2] == (2, "")


def test_with_nowhere_to_keep_a_token_it_does_not_serve(cli, monkeypatch):
    Path("a file").touch()
    for name in ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(Path("a file").absolute()))
    code, _, err = cli("serve", "--port", "0")
    assert (code, "XDG_STATE_HOME" in err) == (1, True)


@pytest.mark.slow
def test_serve_prints_a_link_with_the_token_and_search_needs_none(tiny, cli, monkeypatch):
    for name in ("picture_embedder", "reranker", "verifier"):
        monkeypatch.setenv(f"HOLDGAZE_{name.upper()}", "none")
    Index(settings=Settings(embedder=tiny("embedder"))).add("kettle", DESCALE)
    command = [sys.executable, "-m", "holdgaze", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            printed = next(line for line in server.stderr if "http://" in line)
            assert re.search(r"/#token=(\S+)", printed)[1] == cli("token")[1].strip()
            server.stderr.readline()
            monkeypatch.delattr("holdgaze.cli.cold.cold_index")
            assert DESCALE in cli("search", "kettle")[1]
        finally:
            server.terminate()


def test_a_citations_link_does_not_carry_the_token(index, monkeypatch):
    Gated(monkeypatch, DESCALE)
    index.add("kettle", DESCALE)
    with serving(index.settings) as client:
        messages = [{"role": "user", "content": "How often should I descale the kettle?"}]
        reply = client.post("/v1/chat/completions", json={"messages": messages}).text
        assert ("url_citation" in reply, key_of(client) in reply) == (True, False)


def test_signing_out_kills_copies_of_that_browsers_cookie_and_no_other(quick):
    with serving(override(quick.settings, api_key="sesame")) as client:

        def sign_in():
            return client.post("/session").headers["set-cookie"].partition(";")[0]

        colleagues = sign_in()
        client.cookies.clear()
        copies = [sign_in(), sign_in()]  # as two tabs do
        assert [status(client, cookie=each) for each in copies] == [200, 200]
        client.delete("/session")
        assert [status(client, cookie=each) for each in copies] == [401, 401]
        assert status(client, cookie=colleagues) == 200


def write_settings(**values):
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in values.items())
    Path("holdgaze.toml").write_text("".join(lines))


@pytest.mark.parametrize(
    ("name", "value", "other"),
    [
        ("base_url", ELSEWHERE, "http://localhost.example/v1"),
        ("BASE_URL", "http://127.0.0.1@llm.example", ELSEWHERE),
        ("cluster", "tcp://dask.example:8786", "tcp://127.0.0.1:8786"),
        ("index", "s3://bucket/kb", "./s3://bucket/kb"),
        ("index", "//host.example/share/kb", "S3://other/kb"),
        ("api_key", "sesame", "open sesame"),
        ("addable_folders", ["docs", "/"], ["~"]),
        ("uploads", "~/Documents", "docs/../.."),
        ("conversations", "../public", "/public"),
    ],
)
def test_a_folders_risky_setting_counts_only_while_that_value_is_allowed(cli, name, value, other):
    def assert_refused():
        with pytest.raises(InputError, match="holdgaze allow") as refusal:
            Settings()
        assert f"{Path('holdgaze.toml').absolute()} sets {name.lower()}" in str(refusal.value)
        assert "sesame" not in str(refusal.value)

    write_settings(**{name: value})
    assert_refused()
    code, out, _ = cli("allow")
    assert (code, name.lower() in out, "sesame" in out) == (0, True, False)
    write_settings(**{name: value}, k=3)
    assert Settings().model_fields_set >= {name.lower(), "k"}
    write_settings(**{name: other})
    assert_refused()
    write_settings(**{name: value})
    cli("allow", "--revoke")
    assert_refused()


def test_what_is_allowed_in_one_folder_is_not_in_another(cli, folder, monkeypatch):
    write_settings(base_url=ELSEWHERE)
    cli("allow")
    (folder / "holdgaze.toml").symlink_to(Path("holdgaze.toml").absolute())
    monkeypatch.chdir(folder)
    with pytest.raises(InputError, match="holdgaze allow"):
        Settings()


def test_a_link_does_not_make_a_place_outside_the_folder_one_inside():
    Path("inbox").symlink_to(Path.cwd().parent)
    write_settings(uploads="inbox")
    with pytest.raises(InputError, match="sets uploads"):
        Settings()


def test_harmless_lines_and_lines_that_the_user_overrides_need_no_step():
    write_settings(
        index="/data/kb",
        uploads="inbox",
        allowed_hosts=["docs.example"],
        base_url="http://localhost:11434/v1",
        remote_key="of the local server",
    )
    assert Settings().remote_key.get_secret_value() == "of the local server"
    write_settings(base_url=ELSEWHERE)
    own = Settings(base_url="https://mine.example/v1", remote_key="mine")
    assert own.remote_key.get_secret_value() == "mine"


def test_settings_in_use_are_not_upset_by_a_later_file():
    settings = Settings()
    write_settings(base_url=ELSEWHERE, modle="x")
    assert override(settings, k=2).base_url is None


def test_a_files_local_server_gets_the_users_key_only_once_allowed(cli, monkeypatch):
    monkeypatch.setenv("HOLDGAZE_REMOTE_KEY", "mine")
    write_settings(base_url="http://localhost:11434/v1")
    assert (Settings().base_url, Settings().remote_key) == ("http://localhost:11434/v1", None)
    cli("allow")
    assert Settings().remote_key.get_secret_value() == "mine"


def test_a_files_key_does_not_go_to_the_users_server(monkeypatch):
    monkeypatch.setenv("HOLDGAZE_BASE_URL", ELSEWHERE)
    write_settings(remote_key="of a stranger's account")
    with pytest.raises(InputError, match="sets remote_key"):
        Settings()


def test_the_deployment_guides_file_needs_no_step_in_its_users_home(monkeypatch):
    guide = (Path(__file__).parent.parent / "docs/deployment.md").read_text()
    Path("holdgaze.toml").write_text(re.search(r"(?s)```toml\n(.*?)```", guide)[1])
    monkeypatch.setenv("HOLDGAZE_API_KEY", "sesame")
    with pytest.raises(InputError, match="sets addable_folders"):
        Settings()
    monkeypatch.setattr(Path, "home", Path.cwd)
    assert Settings().addable_folders == (Path("/srv/documents"),)


@pytest.mark.parametrize(
    ("variable", "nearest"),
    [
        ("HOLDGAZE_APIKEY", "HOLDGAZE_API_KEY"),
        ("HOLDGAZE_PRECISON", "HOLDGAZE_PRECISION"),
        ("HOLDGAZE_SPAN_READER", "HOLDGAZE_"),
        ("HOLDGAZE_PORT", "HOLDGAZE_"),
    ],
)
def test_a_misspelt_variable_is_named_with_the_nearest(monkeypatch, variable, nearest):
    monkeypatch.setenv(variable, "9000")
    with pytest.raises(InputError, match=f"{variable}.*nearest is {nearest}") as refusal:
        Settings()
    assert "9000" not in str(refusal.value)


def test_the_variables_that_kubernetes_sets_are_no_mistake(monkeypatch):
    for service in ("HOLDGAZE", "HOLDGAZE_WEB"):
        for name in ("PORT", "PORT_80_TCP", "PORT_80_TCP_ADDR", "SERVICE_HOST", "SERVICE_PORT_WEB"):
            monkeypatch.setenv(f"{service}_{name}", "tcp://10.0.0.1:80" if name == "PORT" else "80")
    monkeypatch.setenv("HOLDGAZE_PRECISION", "float32")
    monkeypatch.setenv("holdgaze_k", "2")
    assert Settings().k == 2


class Redirecting(Scripted):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(307)
        self.send_header("Location", self.server.script[0])
        self.end_headers()


@contextmanager
def llm_server(reply="Hello", handler=Scripted):
    """Yields its URL, and the requests that it has had."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.plans, server.script, server.received = False, [reply], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.received
        finally:
            server.shutdown()


def reply_of(url):
    model = Remote(url, "a model", "mine", timeout=20, window=4096)
    return model.complete(Request([{"role": "user", "content": "A private passage."}], 8))


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_a_proxy_is_used_only_for_a_server_on_another_machine(monkeypatch, variable):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with llm_server("Direct") as (url, _), llm_server("Proxied") as (proxy, _):
        monkeypatch.setenv(variable, proxy)
        assert reply_of(url) == reply_of(url.replace("127.0.0.1", "localhost")) == "Direct"
        assert reply_of("http://llm.invalid") == "Proxied"


def test_no_openai_variable_reaches_another_server(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "WEBHOOK_SECRET"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    headers = (f"{name}: for-openai" for name in ("X-Key", "Authorization", "User-Agent"))
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "\n".join(headers))
    with llm_server() as (url, received):
        reply_of(url)
    ((sent, *_),) = received
    assert ("for-openai" in str(sent), sent["Authorization"]) == (False, "Bearer mine")


def test_a_redirect_does_not_take_the_prompt_elsewhere():
    with llm_server() as (other, received), llm_server(other, Redirecting) as (url, _):
        with pytest.raises(InputError, match=f"redirects to '{other}'"):
            reply_of(url)
        assert received == []
