"""A user's index is an index of their scope alone."""

import random
import zipfile
from pathlib import Path

import pytest
from conftest import text_index
from hypothesis import given
from hypothesis import strategies as st

from holdgaze import InputError
from holdgaze.core.filters import conditions
from holdgaze.core.rights import Rights
from holdgaze.server.scopes import checked_scope
from holdgaze.store import file_id, indexes, subset

WORDS = ["pump", "valve", "budget", "salary", "lease", "audit", "Ada_Lund", "Oak_Inn", "boiler"]
FOLDERS = ["hr", "hr/pay", "hr-old", "sales", "sales/2024", "it's 100%"]


def grow_tree(root, seeded):
    def sentence():
        return f"The {' and '.join(seeded.sample(WORDS, 4))} in {seeded.randint(1, 999)}."

    for number in range(18):
        name = f"{seeded.choice(WORDS)}-{number}{seeded.choice(['.md', '.md', '.txt', '.csv'])}"
        (file := root / seeded.choice(FOLDERS) / name).parent.mkdir(parents=True, exist_ok=True)
        sections = (f"# {word}\n\n{sentence()}\n\n" for word in seeded.sample(WORDS, 3))
        rows = (f"{word},{seeded.randint(1, 99)}\n" for word in seeded.sample(WORDS, 4))
        text = "".join(["item,cost\n", *rows] if file.suffix == ".csv" else sections)
        file.write_text(text.replace("_", " "))


def everything_read(index, queries, *, in_order):
    store, arrange = index._store, list if in_order else sorted
    found = {
        query: arrange(
            (hit.id, hit.text, *([round(hit.score, 4), hit.chain] if in_order else ()))
            for hit in index.search(query, k=5 if in_order else 100)
        )
        for query in queries
    }
    return {
        "hits": found,
        "status": [(each.path, each.passages) for each in index.status().files],
        "counts": [store.count(), store.count("text")],
        "paths": sorted(store.folded_paths()),
        "tables": [(table, store.table_rows(table.id)) for table in store.tables()],
        "mentions": [store.holding([word], with_text=True) for word in WORDS[:6]],
        "graph": sorted(store.linked("entities", ["ada_lund", "oak_inn"], 100)),
    }


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "is_large"), [(0, False), (1, False), (2, False), (3, True)])
def test_a_user_gets_what_an_index_of_only_their_scope_gives(
    tiny, folder, monkeypatch, seed, is_large
):
    if is_large:  # past both sizes at which search changes its method
        monkeypatch.setattr(subset, "_OWN_STATISTICS", 0)
        monkeypatch.setattr(indexes, "VECTOR_INDEX_FROM", 8)
    grow_tree(folder, seeded := random.Random(seed))
    (whole := text_index("kb", embedder=tiny("embedder"))).sync(folder)
    files = sorted(each for each in folder.rglob("*") if each.is_file())
    for number, count in enumerate([2, 4]):  # under and over half of the files
        outside = seeded.choice(files)
        places = [folder / each for each in FOLDERS if not outside.is_relative_to(folder / each)]
        under = seeded.sample(places, count)
        barred = seeded.choice([".txt", ".csv", ".none"])
        own = [e for e in files if e.suffix != barred and any(map(e.is_relative_to, under))]
        others = [each for each in files if each not in own]
        alone = text_index(
            f"kb{number}", embedder=tiny("embedder"), ignore=[e.name for e in others]
        )
        alone.sync(folder)
        user = whole._with_rights(Rights(tuple(map(str, under)), conditions(f"type!={barred}")))

        queries = [" ".join(seeded.sample(WORDS, 2)).replace("_", " ") for _ in range(4)]
        read = everything_read(user, queries, in_order=not is_large)
        assert read == everything_read(alone, queries, in_order=not is_large)
        assert [path for path, _ in read["status"]] == sorted(map(str, own))

        store, paths = user._store, [*map(str, others)]
        assert paths
        assert not store.files_at(paths)
        assert not store.entries(f"{file_id(path)}-0" for path in paths)
        assert not [*store.contents(paths)]
        assert not any(map(store.stored_tables, paths))
        assert not store.match(" ".join(WORDS), 100, paths)
        with pytest.raises(InputError, match="is not in the index"):
            user.search("pump", under=others[0])


def test_a_large_scope_is_not_crowded_out_by_better_passages_outside_it(quick, folder, monkeypatch):
    monkeypatch.setattr(subset, "_OWN_STATISTICS", 0)
    monkeypatch.setattr(indexes, "VECTOR_INDEX_FROM", 8)
    (folder / "own.md").write_text("".join(f"# {n}\n\nA pump and a valve.\n\n" for n in range(9)))
    (folder / "other.md").write_text("".join(f"# {n}\n\nPump pump.\n\n" for n in range(40)))
    quick.sync(folder)
    store = quick._with_rights(Rights((str(folder / "own.md"),)))._store
    for words in ("pump", "valve"):  # the whole's best are another's, and then its own
        found = [id.partition("-")[0] for id in store.match(words, 3)]
        assert found == [file_id(str(folder / "own.md"))] * 3


def test_a_file_cannot_write_itself_into_a_scope(quick, folder):
    claims = "---\ntype: pdf\nteam: sales\ndate: 2025-01-01\n---\nWords."
    (folder / "claims.md").write_text(claims)
    with zipfile.ZipFile(folder / "hr.zip", "w") as archive:
        archive.writestr("public/pay.txt", "Words.")
    quick.sync(folder)
    quick.add("own.md", claims, metadata={"level": 1})
    quick.add("sales.md", "Words.", metadata={"Team": "sales"})
    quick.add("hr.md", claims, metadata={"Team": "hr"})

    def readable(*where):
        rights = Rights((), conditions(where))
        return {Path(path).name for path in quick._with_rights(rights)._store.files()}

    assert readable("team=sales") == readable("team!=hr") == {"sales.md"}
    assert readable("type=pdf") == readable("path=public/*") == readable("type=txt") == set()
    assert readable("type=zip") == {"hr.zip", "pay.txt"}
    assert checked_scope(quick, [], ["team=sales"], is_admin=False) == ((), ("team=sales",))
    with pytest.raises(InputError, match="own content could set it"):
        checked_scope(quick, [], ["date>=2025"], is_admin=False)
    with pytest.raises(InputError, match="No indexed file has the path"):
        checked_scope(quick, [], ["path!=hrr.zip"], is_admin=False)
    with pytest.raises(InputError, match="shared whole"):
        checked_scope(quick, [str(folder / "hr.zip/public/pay.txt")], [], is_admin=False)


def test_a_users_view_of_an_index_that_is_not_made_yet_stays_empty(quick):
    before = quick._with_rights(Rights(("elsewhere",)))._store
    quick.add("secret", "Words.")
    assert (before.files(), before.count()) == ({}, 0)


_paths = st.lists(st.sampled_from(["a", "ab", "up"]), min_size=1, max_size=3).map("/".join)
_rights = st.builds(
    Rights,
    st.lists(_paths, max_size=2).map(tuple),
    st.lists(st.sampled_from(["type=md", "type!=txt"]), max_size=2).map(conditions),
    st.just(("a/up",)),
    st.just("ab"),
)


@given(_rights, _rights, _paths, st.sampled_from([".md", ".txt", ".pdf"]))
def test_rights_that_cover_others_permit_all_that_those_do(wide, narrow, path, suffix):
    if wide.covers(narrow) and narrow.permits(path, {"type": suffix}):
        assert wide.permits(path, {"type": suffix})
