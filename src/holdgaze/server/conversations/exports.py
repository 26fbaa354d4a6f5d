"""A conversation as Markdown, and the marked answers as a file of questions."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from holdgaze.answer.claims import without_marks
from holdgaze.core.words import player_time
from holdgaze.server.conversations.saved import Conversation, Saved, Turn

_ACTIVE = re.compile(r"[<\\]|(?<=\])[(:]|!(?=\[)")  # which start HTML, a link or a picture
_SPECIAL = re.compile(r"[*_`#\[\]|~]")


def as_markdown(conversation: Conversation, turns: Sequence[Turn]) -> str:
    parts = [f"# {_literal(conversation.title)}"]
    for turn in turns:
        parts.append(f"## {_literal(turn.question)}")
        if turn.photos:
            parts.append(f"(Asked with {len(turn.photos)} photo{'s' * (len(turn.photos) > 1)}.)")
        parts.append(answer_as_markdown(turn.answer) if turn.answer else "(No answer.)")
        if turn.mark == "wrong":
            parts.append(f"Marked as wrong. {_literal(turn.expected or '')}".strip())
    return "\n\n".join(parts) + "\n"


def answer_as_markdown(answer: dict[str, Any]) -> str:
    """Its lists and tables stay. Nothing in it can load, link or run."""
    pieces = re.split(r"(?ms)(^```[^`\n]*\n.*?^```$)", answer["answer"])
    text = "".join(each if at % 2 else _inert(each) for at, each in enumerate(pieces))
    queries = [step["query"] for step in answer["steps"] if step["where"] == "table"]
    paths = {each["path"] for each in answer["citations"]}
    sources = (
        f"- \\[{each['n']}\\] {_literal(_place(each, paths))}: "
        + (f"“{_literal(each['quote'])}”" if each["quote"] else "seen in its picture")
        for each in answer["citations"]
    )
    parts = [text, *("Query:\n\n    " + " ".join(each.split()) for each in queries)]
    parts += ["Sources:\n\n" + "\n".join(sources)] * bool(answer["citations"])
    return "\n\n".join([*parts, *map(_literal, answer["notes"])])


def as_questions(saved: Saved) -> Iterator[str]:
    """JSON Lines. A wrong answer that was not corrected says nothing of the right one."""
    for turn in saved.marked():
        if not turn.answer or (expected := expected_of(turn)) is None:
            continue
        # As it was searched for, so a follow-up stands alone.
        row = {"id": str(turn.id), "question": turn.answer["question"]}
        row["answers"] = [expected] if expected else []
        if turn.mark == "right" and expected:
            row["gold"] = [*dict.fromkeys(each["path"] for each in turn.answer["citations"])]
        if turn.photos:
            row["image"] = str(saved.photos(turn)[0])
        yield json.dumps(row, ensure_ascii=False) + "\n"


def expected_of(turn: Turn) -> str | None:
    """Empty if the files don't say, and None if it isn't known."""
    if turn.mark != "right" or not turn.answer:
        return turn.expected
    return "" if turn.answer["abstained"] else without_marks(turn.answer["answer"]).strip()


def _place(citation: dict[str, Any], cited: set[str]) -> str:
    name = citation["path"].rpartition("/")[2]
    is_ambiguous = sum(path.rpartition("/")[2] == name for path in cited) > 1
    parts = [
        citation["path"] if is_ambiguous else name,
        citation["page"] and f"page {citation['page']}",
    ]
    parts += [
        citation["sheet"],
        citation["start_s"] is not None and player_time(citation["start_s"]),
    ]
    for unit, runs in (("lines", [citation["lines"]]), ("rows", (citation["rows"] or [])[:4])):
        spans = ("-".join(map(str, dict.fromkeys(run))) for run in runs if run)
        parts += [f"{unit} {', '.join(spans)}"] * any(runs)
    return ", ".join(filter(None, parts))


def _inert(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", text)


def _literal(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", _inert(" ".join(text.split())))
