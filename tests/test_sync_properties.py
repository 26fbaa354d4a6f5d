"""Whatever happens on the way, the index ends up equal to a fresh build."""

import multiprocessing
import random
from pathlib import Path

import pytest
from conftest import assert_same_index, stored, text_index

from holdgaze.indexing import writer

pytestmark = pytest.mark.slow

NAMES = [
    f"{place}{stem}" for place in ("", "sub/", "sub/deep/") for stem in ("a.md", "b.md", "c.txt")
]


def content(version, sections):
    return "".join(f"# Part {n}\n\nVersion {version} of {sections}.\n\n" for n in range(sections))


@pytest.mark.parametrize("seed", range(4))
def test_any_history_gives_the_index_of_a_fresh_build(quick, folder, seed):
    chance = random.Random(seed)
    (folder / "sub" / "deep").mkdir(parents=True)
    for step in range(36):
        one, other = (folder / name for name in chance.sample(NAMES, 2))
        action = chance.choice(["write", "move", "copy", "delete"]) if one.exists() else "write"
        if action == "write":  # few contents, so that files often share one
            one.write_text(content(chance.randrange(2), chance.randrange(4)))
        elif action == "move":
            one.replace(other)
        elif action == "copy":
            other.write_bytes(one.read_bytes())
        else:
            one.unlink()
        if chance.random() < 0.25:
            quick.sync(chance.choice([folder, folder / "sub"]))
        if step % 12 == 11:
            quick.sync(folder)
            fresh = text_index(f"fresh{step}", embedder=quick.settings.embedder)
            fresh.sync(folder)
            assert_same_index(quick, fresh)


def sync_in_small_commits(path, folder, embedder, ready, go):
    import lancedb  # noqa: F401  (loaded before the clock starts)

    writer._BATCH_PASSAGES = 8
    writer._COMMITS_BETWEEN_COMPACTIONS = 3
    index = text_index(path, embedder=embedder)
    ready.set()
    go.wait()
    index.sync(folder)


@pytest.fixture
def start_writer(quick, folder):
    """Start a process that syncs the folder once `go` is set."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["holdgaze.indexing.sync", "lance_namespace", "pandas", "conftest"]
    )
    started = []

    def start():
        ready, go = context.Event(), context.Event()
        arguments = Path("kb").absolute(), folder, quick.settings.embedder, ready, go
        started.append(context.Process(target=sync_in_small_commits, args=arguments))
        started[-1].start()
        assert ready.wait(300)
        return started[-1], go

    yield start
    for process in started:
        process.kill()


def write_all(folder, version):
    for n in range(24):
        (folder / f"{n}.md").write_text(content(f"{version}-{n}", 1 + (n + version) % 4))


def test_twenty_kills_lose_and_duplicate_nothing(quick, folder, start_writer):
    write_all(folder, 0)
    quick.sync(folder)
    table, chance = quick._store._table, random.Random(0)
    caught_midway = 0
    for version in range(2, 22):
        write_all(folder, version)
        process, go = start_writer()
        # Counted in commits, so that the kills fall inside a run on any machine.
        due = table.version + chance.randint(1, 8)
        go.set()
        while process.is_alive() and table.version < due:
            process.join(0.01)
        process.join(chance.uniform(0, 0.1))
        process.kill()
        process.join()
        files = stored(text_index("kb"))
        assert len(files) == 24
        current = 0
        for _, passages, _ in files.values():
            [line] = {passage.text.split("\n")[1] for passage in passages}  # one version throughout
            assert len(passages) == int(line.split()[-1].rstrip("."))
            current += line.startswith(f"Version {version}-")
        caught_midway += 0 < current < 24
    assert caught_midway

    quick.sync(folder)
    fresh = text_index("fresh", embedder=quick.settings.embedder)
    fresh.sync(folder)
    assert_same_index(quick, fresh)
    assert quick._store.count() == fresh._store.count()


def test_two_writers_at_once_duplicate_nothing(quick, folder, start_writer):
    write_all(folder, 0)
    writers = [start_writer(), start_writer()]
    for _, go in writers:
        go.set()
    for process, _ in writers:
        process.join()
        assert process.exitcode == 0
    fresh = text_index("fresh", embedder=quick.settings.embedder)
    fresh.sync(folder)
    assert_same_index(quick, fresh)
