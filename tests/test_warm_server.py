"""`ask` and `search` print the same through a running server, and load nothing themselves."""

import io
import json
import os
import re
import stat
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import noise
from serving import serving

from holdgaze import Assistant, Index, Settings
from holdgaze.cli import cold, warm
from holdgaze.server import address

TOKEN = "a token"


@pytest.fixture(autouse=True)
def _indexed(tiny, folder, monkeypatch, _clean_surroundings):
    settings = {"embedder": tiny("embedder"), "model": tiny("idefics3"), "max_new_tokens": "4"}
    settings |= dict.fromkeys(["picture_embedder", "reranker", "verifier"], "none")
    for name, value in settings.items():
        monkeypatch.setenv(f"HOLDGAZE_{name.upper()}", value)
    (folder / "a.md").write_text("# Pump\n\nThe pump hums. It is made in Köln.")
    (folder / "b.py").write_text("def hum():\n    return 'pump'\n")
    noise(0).save("photo.png")
    Index().sync(folder)


@contextmanager
def running(**changes):
    settings = Settings(**changes)
    with (
        serving(settings, token=TOKEN) as client,
        address.announced(settings, str(client.base_url), TOKEN),
    ):
        yield client


def timeless(result):
    return [re.sub(r'(?m)"seconds": [\d.]+|[\d.]+ s$', "", str(each).strip()) for each in result]


@pytest.mark.parametrize(
    "command",
    [
        ["search", "pump"],
        ["search", "pump", "--json", "-k", "1", "--where", "type=py"],
        ["search", "pump", "--under", "docs/a.md"],
        ["search", "pump", "--under", "a.md"],
        ["search", "pump", "--where", "colour=red"],
        ["search", ""],
        ["ask", "What hums?"],
        ["ask", "What hums?", "--json", "--threshold", "0", "-k", "2", "--style", "phrase"],
        ["ask", "What is it?", "--image", "photo.png", "--method", "mad", "--threshold", "0"],
        ["ask", "What hums?", "--agent"],
        ["ask", "What hums?", "--from", "docs"],
        ["ask", "What hums?", "--method", "nonsense"],
        ["ask", "--threshold", "0"],
    ],
)
@pytest.mark.slow
def test_a_command_prints_what_it_would_alone(cli, monkeypatch, command):
    def run():
        monkeypatch.setattr("sys.stdin", io.StringIO("What hums?\nWhere?\n"))
        return timeless(cli(*command))

    alone = run()
    monkeypatch.delattr(cold, "cold_index")
    with running(api_key="sesame", threshold=1, k=1, instructions="The server's own."):
        assert run() == alone


def test_a_server_with_other_models_answers_only_searches(cli, tiny, monkeypatch):
    with running(model=tiny("llama")):
        _, out, err = cli("ask", "What hums?", "--json")
        assert (json.loads(out)["model"], "has another model" in err) == (tiny("idefics3"), True)
        monkeypatch.delattr(cold, "cold_index")
        assert cli("search", "pump")[::2] == (0, "")


def test_a_key_as_long_as_a_jwt_is_compared_and_not_written_down():
    one, other = (address.models_of(Settings(remote_key=each * 900)) for each in "ab")
    assert [name for name in one if one[name] != other[name]] == ["remote_key"]
    assert "a" * 20 not in str(one)


def test_the_cpu_by_name_is_the_same_device_unless_there_may_be_a_gpu(monkeypatch):
    for has_gpu in (False, True):
        monkeypatch.setattr(address.hardware, "may_have_a_gpu", lambda own=has_gpu: own)
        unset, auto, cpu = (address.models_of(Settings(device=e)) for e in (None, "auto", "cpu"))
        assert (unset == auto, auto == cpu) == (True, not has_gpu)


def test_nothing_is_sent_to_a_dead_servers_port_or_against_the_setting(cli, monkeypatch):
    monkeypatch.delattr(warm, "HTTPConnection")
    with running():
        found, file = address.find(Settings()), address._file(Settings())
        assert os.name == "nt" or stat.S_IMODE(file.stat().st_mode) == 0o600
        for left in ({"pid": 2**22 + 1}, {"started": found.started - 60}, {"more": 1}):
            file.write_text(json.dumps(asdict(found) | left))
            assert cli("search", "pump")[0] == 0
        file.write_text(json.dumps(asdict(found)))
        monkeypatch.setenv("HOLDGAZE_USE_SERVER", "false")
        assert cli("search", "pump")[0] == 0
    assert not file.exists()


def test_only_the_announced_token_opens_the_commands_routes():
    for key in (None, "sesame"):
        with running(api_key=key) as client:
            for route in ("/shell/ask", "/shell/search", "/%73hell/ask"):
                refused = client.post(route, json={})
                assert refused.status_code == 403


def test_a_failure_in_mid_answer_is_told_and_doctor_sees_the_server(cli, monkeypatch):
    real = Assistant.stream

    def failing(*arguments, **options):
        stream = real(*arguments, **options)
        stream._finish = lambda _: 1 / 0
        return stream

    monkeypatch.setattr(Assistant, "stream", failing)
    with running() as client:
        status, _, err = cli("ask", "What hums?")
        assert (status, "The server failed" in err) == (1, True)
        server = json.loads(cli("doctor", "--json")[1])["server"]
        assert server["url"] == str(client.base_url)
        assert Path(Settings().model).name in str(server["models"])


def test_a_relative_under_starts_from_the_commands_folder(cli, folder, monkeypatch):
    elsewhere = folder.parent / "elsewhere"
    elsewhere.mkdir()
    # The server shares this process, and so its real folder.
    monkeypatch.setattr(warm, "Path", SimpleNamespace(cwd=lambda: elsewhere, is_file=Path.is_file))
    monkeypatch.delattr(cold, "cold_index")
    with running():
        status, _, error = cli("search", "pump", "--under", "docs/a.md")
        assert (status, "docs/a.md is not in the index" in error) == (2, True)
        assert "Köln" in cli("search", "pump", "--under", "../docs/a.md")[1]
