"""The index stays true to the folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import assert_same_index, noise, statuses, stored, text_index
from serving import until

from holdgaze import InputError
from holdgaze.core.records import Unread
from holdgaze.indexing import reading
from holdgaze.models import catalogue
from holdgaze.models.onnx.text import TextEmbedder
from holdgaze.readers import limits
from holdgaze.store import indexes, layout, narrowed

FIVE_SECTIONS = "".join(
    f"# Part {word}\n\nAbout {word}.\n\n" for word in ("ant", "bee", "cod", "doe", "eel")
)


@pytest.fixture
def embedded(monkeypatch):
    """The texts that reach the embedder from here on."""
    texts = []
    real = TextEmbedder.passages
    monkeypatch.setattr(
        TextEmbedder,
        "passages",
        lambda self, batch: texts.extend(batch) or real(self, batch),
    )
    return texts


def paths_found(index, query):
    return {hit.path for hit in index.search(query, k=50)}


def test_each_change_is_reported(quick, folder):
    for name in ("same", "edited", "deleted"):
        (folder / f"{name}.txt").write_text(f"The {name} file.")
    assert set(statuses(quick.sync(folder)).values()) == {"added"}
    (folder / "edited.txt").write_text("Other words.")
    (folder / "deleted.txt").unlink()
    (folder / "new.txt").write_text("New.")
    (folder / "song.mid").write_bytes(b"MThd")
    assert statuses(quick.sync(folder)) == {
        "same.txt": "unchanged",
        "edited.txt": "updated",
        "deleted.txt": "removed",
        "new.txt": "added",
        "song.mid": "skipped",
    }


def test_a_file_cut_to_one_passage_loses_the_rest_in_the_same_commit(quick, folder):
    (folder / "a.md").write_text(FIVE_SECTIONS)
    assert quick.sync(folder)[0].passages == 5
    rows = quick._store._table
    start = rows.version
    (folder / "a.md").write_text("Only this.")
    quick.sync(folder)
    states = set()
    for version in range(start, rows.version + 1):
        rows.checkout(version)
        states.add(frozenset(filter(None, rows.to_arrow()["text"].to_pylist())))
    assert sorted(map(len, states)) == [1, 5]
    assert frozenset(["Only this."]) in states


def test_a_deleted_file_is_gone_for_a_reader_that_was_already_open(quick, folder, tiny):
    (folder / "a.txt").write_text("Quokkas smile.")
    (folder / "b.txt").write_text("Wombats dig.")
    quick.sync(folder)
    reader = text_index("kb")
    assert len(paths_found(reader, "quokkas")) == 2
    (folder / "a.txt").unlink()
    quick.sync(folder)
    assert paths_found(reader, "quokkas") == {str(folder / "b.txt")}


def test_same_names_and_same_bytes_each_keep_their_own_path(quick, folder):
    (folder / "sub").mkdir()
    paths = [folder / "paper.txt", folder / "sub" / "paper.txt", folder / 'it\'s "quoted" %_.txt']
    for path in paths:
        path.write_text("The same words.")
    quick.sync(folder)
    assert [quick.search("words", under=path)[0].path for path in paths] == [*map(str, paths)]
    paths[0].unlink()
    quick.sync(folder)
    assert paths_found(quick, "words") < set(map(str, paths[1:]))
    assert all(quick.search("words", under=path) for path in paths[1:])


def test_moved_swapped_and_touched_files_are_not_embedded_again(quick, folder, embedded):
    for name in "abcd":
        (folder / f"{name}.md").write_text(f"{FIVE_SECTIONS}File {name}.")
    quick.sync(folder)
    embedded.clear()
    (folder / "sub").mkdir()
    for old, new in (("a", "sub/z"), ("b", "x"), ("c", "b"), ("x", "c")):
        (folder / f"{old}.md").rename(folder / f"{new}.md")
    os.utime(folder / "d.md", (0, 0))
    assert statuses(quick.sync(folder)) == {
        "a.md": "removed", "z.md": "added",
        "b.md": "updated", "c.md": "updated", "d.md": "unchanged",
    }  # fmt: skip
    assert embedded == []
    fresh = text_index("fresh", embedder=quick.settings.embedder)
    fresh.sync(folder)
    assert_same_index(quick, fresh)


def test_an_edit_that_keeps_the_size_and_the_date_is_noticed(quick, folder):
    file = folder / "a.txt"
    file.write_text("price 10")
    quick.sync(folder)
    before = file.stat()
    file.write_text("price 99")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert statuses(quick.sync(folder)) == {"a.txt": "updated"}


def test_a_page_is_read_again_when_its_figure_arrives_or_changes(quick, folder):
    (folder / "a.md").write_text("# Pump\n\n![](../pump%201.png)\n\nIt hums.")
    pictures = []
    for seed in (None, 1, 2):
        if seed:
            noise(seed).save(folder.parent / "pump 1.png")
        quick.sync(folder)
        pictures.append(quick.search("pump")[0].picture)
    assert pictures[0] is None
    assert len(set(pictures)) == 3
    assert statuses(quick.sync(folder)) == {"a.md": "unchanged"}


def test_an_ignore_file_holds_from_wherever_the_sync_starts(quick, folder):
    (folder / "sub").mkdir()
    for name in ("sub/secret.txt", "sub/own.txt", "sub/a.txt"):
        (folder / name).write_text("Words.")
    (folder / ".holdgazeignore").write_text("secret.txt")
    (folder / "sub" / ".holdgazeignore").write_text("/own.txt")
    assert (
        set(statuses(quick.sync(folder / "sub"))) == set(statuses(quick.sync(folder))) == {"a.txt"}
    )


def test_overlapping_links_give_each_file_once_and_can_be_removed_by_name(quick, folder, tmp_path):
    (tmp_path / "far" / "x").mkdir(parents=True)
    for name in ("far/x/1.txt", "far/2.txt"):
        (tmp_path / name).write_text("Words.")
    (folder / "a").symlink_to(tmp_path / "far" / "x")
    (folder / "b").symlink_to(tmp_path / "far")
    assert [report.path for report in quick.sync(folder)] == [
        f"{folder}/a/1.txt",
        f"{folder}/b/2.txt",
    ]
    assert statuses(quick.remove("docs/b")) == {"2.txt": "removed"}


def test_a_guessed_encoding_is_mentioned(quick, folder):
    (folder / "a.txt").write_bytes("Die Größe der Tür ist für Gäste zu klein.".encode("cp1252"))
    [report] = quick.sync(folder)
    assert report.status == "added"
    assert "guessed" in report.reason


def test_a_folder_that_cannot_be_listed_keeps_its_passages(quick, folder, monkeypatch):
    (folder / "locked").mkdir()
    (folder / "locked" / "a.txt").write_text("Kept.")
    quick.sync(folder)
    scandir = os.scandir

    def refusing(path):  # permissions don't bind root, which CI may be
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        assert statuses(quick.sync(folder)) == {"locked": "failed", "a.txt": "stale"}
    assert statuses(quick.sync(folder)) == {"a.txt": "unchanged", "locked": "removed"}


def test_another_embedder_of_the_same_width_is_refused_until_a_rebuild(quick, folder, tiny):
    (folder / "a.txt").write_text("Words.")
    quick.sync(folder)
    shutil.copytree(tiny("embedder"), "other")
    changed = text_index("kb", embedder="other")
    for action in (lambda: changed.sync(folder), lambda: changed.search("words")):
        with pytest.raises(
            InputError, match=f"{tiny('embedder')}.*other.*holdgaze index --rebuild"
        ):
            action()
    assert statuses(changed.sync(rebuild=True)) == {"a.txt": "updated"}
    assert changed.status().embedder == str(Path("other").resolve())
    assert changed.search("words")[0].text == "Words."


def test_a_newer_format_is_refused(quick, folder, monkeypatch):
    quick.sync(folder)
    monkeypatch.setattr(layout, "FORMAT", 0)
    with pytest.raises(InputError, match="Upgrade holdgaze"):
        quick.sync(folder)


def test_clutter_links_and_the_index_itself_are_passed_over(folder, tiny, tmp_path):
    for name in (
        ".git/config.txt",
        "~$draft.docx",
        ".DS_Store",
        "Thumbs.db",
        "sub/real.txt",
        "../far/linked.txt",
    ):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("Words.")
    links = {
        "sub/loop": folder,
        "again": folder / "sub",
        "up": tmp_path,
        "self": "self",
        "far": tmp_path / "far",
    }
    for name, target in links.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.txt")
    index = text_index(folder / "kb", embedder=tiny("embedder"))
    index.sync(folder)
    assert statuses(index.sync(folder)) == {
        "real.txt": "unchanged",
        "linked.txt": "unchanged",
        "pipe.txt": "skipped",
    }


def test_ignore_patterns_take_files_out(quick, folder):
    (folder / "drafts").mkdir()
    for name in ("a.txt", "b.log", "keep.log", "drafts/c.txt"):
        (folder / name).write_text("Words.")
    quick.sync(folder)
    (folder / ".holdgazeignore").write_bytes(b"\xef\xbb\xbf*.log\r\n!keep.log\r\n")
    reports = text_index("kb", ignore=["drafts/"]).sync(folder)
    assert statuses(reports) == {
        "a.txt": "unchanged",
        "keep.log": "unchanged",
        "b.log": "removed",
        "c.txt": "removed",
    }


def test_a_name_that_is_not_unicode_is_indexed(quick, folder):
    (folder / os.fsdecode(b"caf\xe9.txt")).write_text("Espresso.")
    quick.sync(folder)
    assert quick.search("espresso")[0].path.endswith("caf\\xe9.txt")
    assert set(statuses(quick.sync(folder)).values()) == {"unchanged"}


def test_files_that_cannot_be_read_get_a_reason_and_the_run_goes_on(quick, folder):
    (folder / "good.txt").write_text("Fine.")
    (folder / "cut.pdf").write_bytes(b"%PDF-1.7\n1 0 obj")
    (folder / "fake.jpg").write_text("no")
    (folder / "old.pages").write_text("no")
    (folder / "empty.txt").touch()
    with (folder / "huge.txt").open("wb") as file:
        file.truncate(limits.TEXT_FILE_BYTES + limits.MIB)
    quick.sync(folder)
    outcome = {
        Path(file.path).name: f"{file.status}: {file.reason}" for file in quick.status().files
    }
    assert outcome == {
        "good.txt": "added: None",
        "cut.pdf": "failed: It is damaged, cut short or not a PDF. Get a new copy.",
        "fake.jpg": "failed: It is not a readable picture. Save it as JPEG or PNG.",
        "old.pages": "skipped: There is no reader for .pages. Save it as .docx.",
        "empty.txt": "skipped: It is empty.",
        "huge.txt": "skipped: It is 257 MiB, over the limit of 256. Split it.",
    }


@pytest.mark.slow
def test_a_reader_that_hangs_costs_only_its_file(folder):
    os.mkfifo(folder / "hangs.txt")  # opening it blocks for ever
    (folder / "good.txt").write_text("Fine.")
    files = [folder / "hangs.txt"] * 4 + [folder / "good.txt"]
    *hung, good = reading.Workers().read_all([(file, {}) for file in files], timeout=2)
    assert set(hung) == {
        Unread("failed", "Reading it took too long. Raise the read_timeout setting.")
    }
    assert good.blocks[0].text == "Fine."


@pytest.mark.slow
def test_an_unchanged_folder_loads_no_model_and_writes_nothing(quick, folder):
    (folder / "a.txt").write_text("Words.")
    (folder / "b.bin").write_text("Words.")
    quick.sync(folder)
    version = quick._store._table.version
    script = (
        "import sys, holdgaze; holdgaze.Index('kb').sync('docs'); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
    assert quick._store._table.version == version


@pytest.mark.slow
def test_the_way_of_chunking_is_remembered_until_it_is_changed(quick, folder):
    (folder / "a.txt").write_text("Words.")
    text_index("kb", embedder=quick.settings.embedder, chunking="semantic").sync(folder)
    (folder / "b.txt").write_text("More words.")
    assert statuses(quick.sync(folder)) == {"a.txt": "unchanged", "b.txt": "added"}
    assert set(statuses(text_index("kb", chunking="semantic").sync(folder)).values()) == {
        "unchanged"
    }
    assert set(statuses(text_index("kb", chunking="structure").sync(folder)).values()) == {
        "updated"
    }


@pytest.mark.slow
def test_a_context_note_is_searched_but_never_shown(folder, tiny, embedded):
    (folder / "a.md").write_text(FIVE_SECTIONS)
    index = text_index("kb", embedder=tiny("embedder"), contextual=True, model=tiny("llama"))
    index.sync(folder)
    [(_, entries)] = index._store.contents([str(folder / "a.md")])
    assert all(entry.note for entry in entries)
    assert embedded == [f"{entry.note}\n{entry.passage.text}" for entry in entries]
    assert entries[1].passage.id in index._store.match(entries[1].note, 5)
    assert entries[1].passage.text == "Part bee\nAbout bee."


@pytest.mark.slow
def test_a_grown_index_compacts_itself_and_indexes_its_vectors(quick, folder, monkeypatch):
    monkeypatch.setattr(indexes, "VECTOR_INDEX_FROM", 300)
    monkeypatch.setattr(indexes, "_PARTITION_SIZE", 80)
    for batch in range(6):
        sections = (f"# {batch}-{n}\n\nItem {n}.\n\n" for n in range(55))
        (folder / f"{batch}.md").write_text("".join(sections))
        quick.sync(folder)
        assert ("text_vector" in indexes._indexed(quick._store._table)) == (batch == 5)
    assert not any(index.num_unindexed_rows for index in quick._store._table.list_indices())
    # The newest commit is merged by the next compaction.
    assert quick._store._table.stats()["fragment_stats"]["num_fragments"] <= 2
    _, passages, _ = stored(quick)[str(folder / "1.md")]
    vector = catalogue.text_embedder(quick.settings.embedder).query(passages[7].text)
    assert passages[7].id in quick._store.nearest("text", vector, 10)
    # It reads only the nearest partitions, but misses nothing under a path.
    monkeypatch.setattr(indexes, "PROBES", 1)
    assert 0 < len(quick._store.nearest("text", vector, 330)) < 330
    assert len(narrowed(quick._store, [str(folder / "4.md")]).nearest("text", vector, 330)) == 55
    # Tripled, it has three times the partitions, so one of them is no larger.
    (folder / "more.md").write_text("".join(f"# {n}\n\nPart {n}.\n\n" for n in range(660)))
    quick.sync(folder)
    search = quick._store._table.search(vector, vector_column_name="text_vector")
    assert "partitions_ranked=12," in search.distance_type("dot").analyze_plan()


@pytest.mark.slow
def test_the_first_files_can_be_searched_while_a_slow_one_is_read(quick, folder, monkeypatch):
    (folder / "a.txt").write_text("The pump hums.")
    (folder / "b.txt").write_text("The valve leaks.")
    real = reading._Worker.read

    def read(worker, file, *arguments):
        if file.name == "b.txt":
            other = text_index("kb", embedder=quick.settings.embedder)
            until(other._store.count)
            assert [hit.text for hit in other.search("pump")] == ["The pump hums."]
        return real(worker, file, *arguments)

    monkeypatch.setattr(reading._Worker, "read", read)
    assert statuses(quick.sync(folder)) == {"a.txt": "added", "b.txt": "added"}
