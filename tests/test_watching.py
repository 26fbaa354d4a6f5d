"""Following a folder's changes, also where the system gives no word of them."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from queue import Queue
from threading import Thread

import pytest
from conftest import text_index
from drives import Stick, filled_up, run_or_skip, small_disk
from serving import PATIENCE, serving, until

from holdgaze.core.records import Unread
from holdgaze.indexing import reading, watching

pytestmark = pytest.mark.slow

# In a user namespace of its own, so that the machine's limit stays as it is.
FEW_WATCHES = ["unshare", "-Ur", "sh", "-c"]
FEW_WATCHES += ['echo 2 > /proc/sys/user/max_inotify_watches && exec "$@"', "sh"]
NOT_AS_ROOT = ["unshare", "-U"]


@contextmanager
def watching_command(*prefix):
    """Yields the process, and a function that waits for its next report."""
    command = [sys.executable, "-m", "holdgaze", "index", "--watch", "--json", "--index", "kb"]
    # A shell's background job, as this run may be, hands down an ignored Ctrl-C.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes, lines = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE), Queue()

    def news():
        files = json.loads(lines.get(timeout=PATIENCE))["files"]
        return {Path(each["path"]).name: each["status"] for each in files}

    with subprocess.Popen([*prefix, *command], text=True, preexec_fn=heeding, **pipes) as process:
        Thread(target=lambda: [*map(lines.put, process.stdout)], daemon=True).start()
        try:
            news()
            yield process, news
        finally:
            process.kill()


def statuses(client):
    files = client.get("/api/files").json()["files"]
    return {Path(each["path"]).name: each["status"] for each in files}


@pytest.fixture
def filled(quick, folder):
    for name in ("ant", "bee"):
        (folder / name).mkdir()
        (folder / name / f"{name}.txt").write_text(f"About the {name}.")
    quick.sync(folder)
    return quick


def test_watch_reports_each_change_until_it_is_stopped(filled, folder):
    with watching_command() as (process, news):
        (folder / "ant/ant.txt").unlink()
        assert news() == {"ant.txt": "removed"}
        (folder / "new").mkdir()
        (folder / "bee/bee.txt").rename(folder / "new" / "wasp.txt")
        assert news() == {"bee.txt": "removed", "wasp.txt": "added"}
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


@pytest.mark.parametrize("obstacle", ["too few watches", "an unreadable folder", "a bad name"])
def test_it_polls_and_says_so_where_the_system_cannot_watch(filled, folder, obstacle):
    prefix = {"too few watches": FEW_WATCHES, "an unreadable folder": NOT_AS_ROOT}.get(obstacle, [])
    run_or_skip(*prefix, "true")
    if obstacle == "an unreadable folder":
        for name in ("a", "locked", "z"):
            (folder / name).mkdir(0)
    with watching_command(*prefix) as (process, news):
        for number, name in enumerate(["ant", "bee", "ant", "bee"]):
            is_bad = obstacle == "a bad name" and number == 1
            (folder / name / os.fsdecode(b"caf\xe9.txt" if is_bad else f"{number}.txt")).write_text(
                "A"
            )
            assert [*news().values()] == ["added"]
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().count("they are polled for") == 1


def test_a_served_folder_follows_its_files(quick, folder):
    quick.sync(folder)
    with serving(quick.settings, watch=True) as client:
        (folder / "a.txt").write_text("Words.")
        until(lambda: [*statuses(client)] == ["a.txt"])
        (folder / "a.txt").rename(folder / "b.txt")
        until(lambda: [*statuses(client)] == ["b.txt"])


@pytest.mark.parametrize("point", [".", "usb"])
def test_a_server_sees_a_drive_go_and_come_back(quick, folder, tmp_path, point):
    with (
        closing(Stick(tmp_path / "stick.img")) as stick,
        serving(quick.settings, watch=True) as client,
    ):
        with stick.plugged_in(folder / point) as drive:
            (drive / "a.txt").write_text("Words.")
            quick.sync(folder)
        until(lambda: statuses(client) == {"a.txt": "stale"})
        with stick.plugged_in(folder / point):
            until(lambda: statuses(client) == {"a.txt": "added"})
            (drive / "b.txt").write_text("More words.")
            until(lambda: "b.txt" in statuses(client))


def test_a_passing_failure_clears_with_no_further_change(filled, folder, monkeypatch):
    monkeypatch.setattr(watching, "_RETRY_SECONDS", (0.1, 0.1))
    with serving(filled.settings, watch=True) as client:
        with monkeypatch.context() as patch:
            patch.setattr(reading._Worker, "read", lambda *_: Unread("failed", "It took too long."))
            (folder / "ant/ant.txt").write_text("About the eel.")
            until(lambda: statuses(client)["ant.txt"] == "stale")
        until(lambda: statuses(client)["ant.txt"] == "added")


def test_changes_that_a_full_disk_holds_up_are_told_of_and_indexed_later(tiny, folder, monkeypatch):
    monkeypatch.setattr(watching, "_RETRY_SECONDS", (0.1, 0.1))
    with small_disk("disk") as disk:
        (index := text_index(disk / "kb", embedder=tiny("embedder"))).sync(folder)
        with serving(index.settings, watch=True) as client:

            def warning():
                return client.get("/api/folders").json().get("warning")

            with filled_up(disk):
                (folder / "a.txt").write_text("Words.")
                assert f"{disk}/kb has no room" in until(warning)
            until(lambda: statuses(client) == {"a.txt": "added"} and not warning())
