"""Conversations as Markdown, and marks as a test set."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from holdgaze.evaluate.datasets import load_dataset
from holdgaze.server.conversations import exports
from holdgaze.server.conversations.escaping import inert_markdown
from holdgaze.server.conversations.saved import Saved

CITATION = {"n": 1, "path": "/a.md", "quote": "Q"} | dict.fromkeys(
    ("page", "sheet", "start_s", "lines", "rows")
)


def answer(question="Why?", **fields):
    empty = {name: [] for name in ("steps", "notes", "disagreement")}
    usual = {"answer": "So. [1]", "abstained": False, "basis": "documents", "matched": None}
    return {
        "question": question,
        "claims": [{}],
        "citations": [CITATION],
        **empty,
        **usual,
        **fields,
    }


@pytest.mark.parametrize(
    "text",
    [
        r"Run `copy <file> C:\Router`, or `` a`<b> ``.",
        "1. Run:\n\n   ```sh\n   copy <file> C:\\Router\n   ```",
        "~~~\n<file>\n~~~\n\n    C:\\Router",
    ],
)
def test_code_is_exported_as_it_is_shown(text):
    assert inert_markdown(text) == text


_pieces = ["`", "``", "```", "\n", "\n\n", " ", "    ", "\\", "<b>", "[a](b)", "![a](b)", "|", "- "]


@given(st.lists(st.sampled_from(_pieces), max_size=12).map("".join))
@example("a `b\nc` <b> `d`")
@example("| a | b |\n| - | - |\n| `a | <b>` |")
def test_nothing_in_an_export_loads_links_or_runs(text):
    for parser in (MarkdownIt(), MarkdownIt().enable("table")):
        html = parser.render(inert_markdown(text))
        assert not any(tag in html for tag in ("<b>", "<a ", "<img"))


def test_an_export_keeps_the_warnings():
    version = {"answer": "Five.", "citation": CITATION, "date": "2024", "is_latest": True}
    disputed = exports.answer_as_markdown(answer(disagreement=[version]))
    assert r"Your files disagree: Five \[1\], 2024, the later." in disputed
    assert "from the photo alone" in exports.answer_as_markdown(answer(basis="picture"))


def test_marks_are_exported_with_their_scope_or_left_out(tmp_path):
    id = (saved := Saved(tmp_path)).start("A", []).id
    refusal = {"abstained": True, "citations": []}
    for question, own, under in (
        ("Why?", answer(), []),
        ("In German", answer(answer="Darum. [1]"), []),
        ("Thanks!", answer("Thanks!", claims=[], citations=[]), []),
        ("Who?", answer("Who?", **refusal), ["/a.md"]),
        ("When?", answer("When?", **refusal), ["/a.md", "/b.md"]),
    ):
        turn = saved.ask(id, question, [])
        saved.change("turns", turn.id, answer=own, under=under, mark="right")
    (file := tmp_path / "questions.jsonl").write_text("".join(exports.as_questions(saved)))
    exported = [(each.question, each.answers, each.under) for each in load_dataset(file).questions]
    assert exported == [("Why?", ["So."], ""), ("Who?", [], "/a.md")]
    assert json.loads(file.read_text().splitlines()[0])["gold"] == ["/a.md"]
