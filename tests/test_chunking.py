from functools import partial

import pytest
from conftest import passages_of, texts_of
from hypothesis import given
from hypothesis import strategies as st

from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.core.settings import DEFAULT_EMBEDDER
from holdgaze.indexing import semantic
from holdgaze.indexing.chunking import Chunker


def count(text):
    return len(text.split())


def test_each_passage_has_its_heading_path(folder):
    file = folder / "a.md"
    file.write_text(
        "Intro.\n\n# Pump\n\n## Care\n\nOil it.\n\n### Winter\nDrain it.\n\n"
        "## Parts\n\nA seal.\n\n# Empty"
    )
    assert texts_of(file) == [
        "Intro.",
        "Pump > Care\nOil it.",
        "Pump > Care > Winter\nDrain it.",
        "Pump > Parts\nA seal.",
        "Empty",
    ]


def test_a_span_points_back_into_the_file(folder):
    source = "---\ntitle: Notes\n---\n# Pump\n\n" + "\n\n".join(
        f"Fact number {n} is this." for n in range(30)
    )
    (folder / "a.md").write_bytes(source.replace("\n", "\r\n").encode())
    passages = passages_of(folder / "a.md")
    assert len(passages) > 3
    for passage in passages:
        assert source[slice(*passage.span)] == passage.text.removeprefix("Pump\n")


@given(
    st.lists(
        st.tuples(
            st.sampled_from([BlockKind.TEXT, BlockKind.HEADING, BlockKind.TABLE]),
            st.integers(1, 3),
            st.integers(0, 70),
        )
    )
)
def test_no_word_is_lost_and_no_passage_is_too_long(shapes):
    blocks = []
    for at, (kind, level, length) in enumerate(shapes):
        words = [
            f"w{at}x{n}" + ("\n" if kind is BlockKind.TABLE and n % (9 * level) == 8 else " ")
            for n in range(length)
        ]
        blocks.append(
            Block("".join(words).strip(), kind, level if kind is BlockKind.HEADING else 0)
        )
    passages = list(Chunker(count, 24).passages(Document(blocks)))
    assert all(0 < count(passage.text) <= 24 for passage in passages)
    kept = {word for passage in passages for word in passage.text.split()} - {">"}
    assert kept == {word for block in blocks for word in block.text.split()}


@pytest.mark.parametrize("unit", ["A row | 12\n", "word ", "QUJD"])
def test_the_work_of_cutting_grows_in_step_with_the_text(unit):
    def characters_counted(length):
        counted = []
        text = unit * (length // len(unit))
        chunker = Chunker(lambda piece: counted.append(len(piece)) or len(piece) // 4, 256)
        passages = chunker.passages(Document([Block(text)]))
        assert "".join("".join(passage.text for passage in passages).split()) == "".join(
            text.split()
        )
        return sum(counted)

    assert characters_counted(400_000) < 4.5 * characters_counted(100_000)


def test_semantic_chunking_cuts_where_the_subject_changes():
    bees = "Bees live in hives. A hive has one queen. Workers gather nectar. They make honey."
    tax = "Income tax is due in April. Late returns are fined. The tax office sends a form."
    tax += " Deductions lower the bill."
    chunker = Chunker(count, 100, partial(semantic.shifts, embedder=DEFAULT_EMBEDDER))
    assert [passage.text for passage in chunker.passages(Document([Block(f"{bees} {tax}")]))] == [
        bees,
        tax,
    ]
