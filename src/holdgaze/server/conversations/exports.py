"""A conversation as Markdown, and the marked answers as a file of questions."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from holdgaze.answer.claims import without_marks
from holdgaze.core.words import player_time
from holdgaze.search.matching import LIKELY
from holdgaze.server.conversations.escaping import inert_markdown, literal
from holdgaze.server.conversations.saved import Conversation, Saved, Turn

_BASES = {
    "picture": "This comes from the photo alone, not from your files.",
    "none": "No passage supports this answer, so check it before you rely on it.",
}


def as_markdown(conversation: Conversation, turns: Sequence[Turn]) -> str:
    parts = [f"# {literal(conversation.title)}"]
    for turn in turns:
        parts.append(f"## {literal(turn.question)}")
        if turn.photos:
            parts.append(f"(Asked with {len(turn.photos)} photo{'s' * (len(turn.photos) > 1)}.)")
        parts.append(answer_as_markdown(turn.answer) if turn.answer else _unanswered(turn))
        if turn.mark == "wrong":
            parts.append(f"Marked as wrong. {literal(turn.expected or '')}".strip())
    return "\n\n".join(parts) + "\n"


def _unanswered(turn: Turn) -> str:
    return f"{inert_markdown(turn.partial)}\n\n(Stopped.)" if turn.partial else "(No answer.)"


def answer_as_markdown(answer: dict[str, Any]) -> str:
    """Its lists, tables and code stay. Nothing in it can load, link or run."""
    queries = [step["query"] for step in answer["steps"] if step["where"] == "table"]
    paths = {each["path"] for each in answer["citations"]}
    sources = (
        f"- \\[{each['n']}\\] {literal(_place(each, paths))}: "
        + (f"“{literal(each['quote'])}”" if each["quote"] else "seen in its picture")
        for each in answer["citations"]
    )
    parts = [inert_markdown(answer["answer"]), *map(literal, _cautions(answer))]
    parts += [*("Query:\n\n    " + " ".join(each.split()) for each in queries)]
    parts += ["Sources:\n\n" + "\n".join(sources)] * bool(answer["citations"])
    return "\n\n".join([*parts, *map(literal, answer["notes"])])


def as_questions(saved: Saved) -> Iterator[str]:
    """JSON Lines. A wrong answer that was not corrected says nothing of the right one."""
    for turns in saved.marked():
        for at, turn in enumerate(turns):
            expected = expected_of(turn)
            if not turn.answer or expected is None or not _stands_alone(turn, turns[:at]):
                continue
            # As it was searched for, so a follow-up stands alone.
            row = {"id": str(turn.id), "question": turn.answer["question"]}
            row["answers"] = [expected] if expected else []
            if turn.mark == "right" and expected:
                row["gold"] = [*dict.fromkeys(each["path"] for each in turn.answer["citations"])]
            if turn.under:
                row["under"] = turn.under[0]
            if turn.photos:
                row["image"] = str(saved.photos(turn)[0])
            yield json.dumps(row, ensure_ascii=False) + "\n"


def _stands_alone(turn: Turn, before: Sequence[Turn]) -> bool:
    """Tell whether `eval` could ask it again, and expect the same answer."""
    assert turn.answer
    asked, earlier = turn.answer["question"], [each.answer for each in before if each.answer]
    is_small_talk = not (turn.answer["claims"] or turn.answer["abstained"] or turn.expected)
    is_reworked = asked != turn.question and earlier and asked == earlier[-1]["question"]
    # A question can name one place to be searched, and no user's scope.
    is_refused_in_scope = turn.scope and not turn.under and not expected_of(turn)
    return not (is_small_talk or is_reworked or is_refused_in_scope or len(turn.under) > 1)


def _cautions(answer: dict[str, Any]) -> Iterator[str]:
    """Yield the warnings that the page shows with it."""
    if not answer["abstained"] and answer["claims"] and answer["basis"] in _BASES:
        yield _BASES[answer["basis"]]
    if versions := answer["disagreement"]:
        said = (
            f"{each['answer'].rstrip('.')} [{each['citation']['n']}], {each['date'] or 'no date'}"
            + (", the later" if each.get("is_latest") else "")
            for each in versions
        )
        yield f"Your files disagree: {'; '.join(said)}."
    if (match := answer["matched"]) and answer["basis"] != "picture" and match["strength"] < LIKELY:
        yield f"The photo was only weakly matched to {match['title'] or match['path']}."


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
