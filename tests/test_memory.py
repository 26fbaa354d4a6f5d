"""Models load when they are needed, and the least recently used make room."""

import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT, noise, text_index
from hypothesis import given
from hypothesis import strategies as st
from serving import serving

from holdgaze import Assistant, Index, Settings
from holdgaze.core.pictures import load_picture
from holdgaze.indexing import titles
from holdgaze.models import catalogue, pool
from holdgaze.models.pool import Loaded, Pool

SIZES = {"a": 1, "b": 1, "c": 2, "d": 3, "huge": 9}


class Model:
    pass


class Shelf(Pool):
    def __init__(self, limit):
        super().__init__()
        self.limit_gb, self.loads, self.peak = limit, [], 0

    def use(self, name):
        def load(make_room):
            make_room(Loaded(name, "model", "none", SIZES[name]))
            self.loads.append(name)
            self.peak = SIZES[name] + sum(each.gb for each in self.loaded())
            return Model()

        return self.get(name, load)

    @property
    def names(self):
        return [each.name for each in self.loaded()]


@pytest.fixture(autouse=True)
def _no_collecting(monkeypatch):
    monkeypatch.setattr(pool.gc, "collect", lambda: None)  # seconds, among all the tests' objects


@given(st.lists(st.sampled_from([*SIZES]), min_size=1, max_size=20), st.integers(1, 8))
def test_what_is_loaded_is_the_latest_that_fits_and_room_is_made_first(uses, limit):
    shelf = Shelf(limit)
    for at, name in enumerate(uses):
        loads = len(shelf.loads) + (name not in shelf.names)
        shelf.use(name)
        latest = [*dict.fromkeys(reversed(uses[: at + 1]))]
        assert shelf.names == latest[: len(shelf.names)] != []
        assert len(shelf.loads) == loads
        assert shelf.peak <= max(limit, SIZES[shelf.loads[-1]])
    assert sum(map(SIZES.get, set(uses))) > limit or len(shelf.loads) == len(set(uses))


def test_by_default_a_large_model_does_not_push_out_the_small_ones():
    shelf = Shelf(None)
    for name in ("a", "b", "huge"):
        shelf.use(name)
    assert shelf.names == ["huge", "b", "a"]
    shelf.use("c")
    assert shelf.names == ["c", "huge"]


def test_a_dropped_model_is_freed_unless_it_is_in_use():
    shelf = Shelf(2)
    held, dropped = shelf.use("a"), weakref.ref(shelf.use("b"))
    shelf.use("c")
    assert dropped() is None
    assert shelf.use("a") is held
    assert shelf.loads == ["a", "b", "c"]


def test_threads_that_want_one_model_load_it_once():
    shelf = Shelf(8)
    with ThreadPoolExecutor(8) as threads:
        assert len({*threads.map(shelf.use, ["a"] * 32)}) == 1
    assert shelf.loads == ["a"]


def test_a_server_says_what_is_loaded_and_keeps_to_its_budget(tiny, folder, monkeypatch):
    monkeypatch.setattr(catalogue, "POOL", own := Pool())
    monkeypatch.setattr("holdgaze.server.app.POOL", own)
    (folder / "a.txt").write_text("The pump hums.")
    index = text_index("kb", embedder=tiny("embedder"), model=tiny("llama"), max_new_tokens=2)
    index.sync(folder)
    expected = Assistant(index).ask("What hums?").to_dict() | {"seconds": 0}
    with serving(index.settings) as client:
        memory = client.get("/api/memory").json()
        assert {each["role"] for each in memory["models"]} == {"text embedder", "generator"}
        assert memory["process_gb"] > 0.1
    own.forget("generator")
    with serving(index.settings.model_copy(update={"memory_gb": 1e-6})) as client:
        answer = client.post("/api/ask", json={"question": "What hums?"}).json()
        assert answer | {"seconds": 0} == expected
        memory = client.get("/api/memory").json()
        assert (len(memory["models"]), memory["budget_gb"]) == (1, 1e-6)


@pytest.fixture
def labels(monkeypatch):
    """Those that reach the picture embedder from here on."""
    seen, real = [], titles.embed_labels
    monkeypatch.setattr(titles, "embed_labels", lambda m, own: seen.extend(own) or real(m, own))
    return seen


@pytest.fixture
def headed(folder):
    (folder / "a.md").write_text("# Dishwasher\n\nIt washes.\n\n# Bicycle\n\nIt rolls.")
    (folder / "b.txt").write_text("A tulip is a flower.\n\n" + "It grows in a field. " * 80)
    return folder


def by_photo(index, **options):
    hits = index.search(image=load_picture(ROOT / "examples/panel.jpg"), **options)
    return [(hit.text, round(hit.signals["title"], 4)) for hit in hits]


@pytest.mark.slow
def test_headings_wait_for_the_first_photo_and_are_then_as_if_they_had_not(
    headed, labels, monkeypatch
):
    eager = Index("eager", settings=Settings(picture_embedder=catalogue.DEFAULT_PICTURE_EMBEDDER))
    eager.sync(headed)
    expected = by_photo(eager)
    assert (len(expected), labels) == (3, [])

    with monkeypatch.context() as patch:
        patch.delattr(catalogue, "picture_embedder")
        (lazy := Index("lazy")).sync(headed)
        assert lazy.search("tulip")[0].path.endswith("b.txt")
    assert len(by_photo(lazy, under=headed / "a.md")) == len(labels) == 2
    assert by_photo(lazy) == by_photo(Index("lazy")) == expected
    assert len(labels) == 3
    assert lazy.search("rolls")[0].title == "Bicycle"

    (headed / "c.md").write_text("# Walrus\n\nIt swims.")
    lazy.sync()
    lazy.search(image=noise(0))
    assert labels[3:] == ["Walrus"]

    (later := Index("later")).sync(headed)
    Index("later", settings=eager.settings).sync()
    assert later._store.count("title") == 4


@pytest.mark.slow
def test_a_photo_finds_headings_while_another_writer_has_the_index(headed, labels):
    (index := Index("kb")).sync(headed)
    with Index("kb")._store.writing():
        meanwhile = by_photo(index)
        assert index._store.count("title") == 0
    assert by_photo(index) == meanwhile
    assert index._store.count("title") == len(labels) == 3
