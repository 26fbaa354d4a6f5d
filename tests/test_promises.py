"""What was released keeps working, and what it stored still opens."""

import tarfile

import numpy as np
from conftest import ROOT, text_index
from surface import RELEASED, surface

from holdgaze.models.onnx.text import TextEmbedder
from holdgaze.store.lance import lancedb


def test_every_released_name_flag_route_and_field_is_still_there():
    assert set(RELEASED.read_text().splitlines()) - surface() == set()


def test_a_released_index_opens_whole_with_nothing_embedded_again(monkeypatch):
    with tarfile.open(ROOT / "tests/data/format-2.tar.gz") as archive:
        archive.extractall(filter="data")
    before = lancedb().connect("format-2").open_table("passages").to_arrow().to_pylist()
    monkeypatch.delattr(TextEmbedder, "passages")
    index = text_index("format-2")

    (best,) = index.search("What is the notice period with Cordillera?", k=1)
    assert best.path.endswith("cordillera-green-coffee.md")
    assert "six months" in best.text
    after = {
        entry.passage.id: entry
        for _, entries in index._store.contents(list(index._store.files()))
        for entry in entries
    }
    stored = [row for row in before if row["text"]]
    assert len(stored) == len(after) == index.status().passages
    for row in stored:
        assert after[row["id"]].passage.text == row["text"]
        np.testing.assert_array_equal(after[row["id"]].vectors["text"], row["text_vector"])
