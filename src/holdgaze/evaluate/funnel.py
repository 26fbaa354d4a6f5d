"""The stage that lost each answer, read from its trace alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from holdgaze.answer.forms import REFUSAL
from holdgaze.core.records import Excerpt
from holdgaze.evaluate import metrics
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.intervals import estimate
from holdgaze.evaluate.needs import Need, needs_of
from holdgaze.evaluate.summary import right_from

Row: TypeAlias = Mapping[str, Any]

LOSSES = {
    "not found": "Search did not find the evidence, or the index doesn't have it.",
    "not selected": "Search found it, and other passages were chosen.",
    "cut from the prompt": "Its passage was chosen, and it was left out of the prompt.",
    "wrong tool": "A query, a summary or small talk ran in place of a search, or the reverse.",
    "written wrongly": "The model had the evidence, and its reply or its query was wrong.",
    "withheld": "The model had the evidence, and declined, or its right reply was held back.",
    "unknown": "Nothing in the question's row says what its evidence is.",
    "right but unsupported": "The answer is right, in a sentence that is marked unsupported.",
}
_LOSS_BY_STAGE = {"found": "not found", "selected": "not selected", "read": "cut from the prompt"}
_QUERIES = ("table", "tracks", "library")


@dataclass(frozen=True)
class Case:
    question: Question
    trace: Row
    answer: Row | None  # None if only the evidence is measured
    lost_at: str | None  # where the evidence was lost, whatever became of the answer
    missing: Sequence[str]  # the evidence that the prompt lacked
    is_traceable: bool
    outcome: str


def case_of(question: Question, trace: Row, answer: Row | None, metric: str) -> Case:
    """Judge an answer. Its outcome is the first that applies, so the earliest stage is blamed."""
    needs = needs_of(question, is_quotable=trace["is_quotable"])
    if answer is None and trace["is_of_a_table"] and not any(need.is_text for need in needs):
        needs = []  # a few of its rows are no evidence for a sum, and no query was written
    excerpts = {stage: [Excerpt(**each) for each in trace[stage]] for stage in _LOSS_BY_STAGE}
    missing = [need.label for need in needs if not need.is_met(excerpts["read"])]
    lost_at = _stage_that_lost(needs, excerpts) if missing else None
    has_declined = not trace["draft"] or REFUSAL in trace["draft"].lower()
    if answer is None:
        outcome = lost_at or ("in the prompt" if needs else "unknown")
    elif not question.answers:
        outcome = "rightly refused" if answer["abstained"] else "not refused"
    elif not answer["abstained"] and _is_right(metric, question, answer["answer"]):
        cited = "\n".join(claim["text"] for claim in answer["claims"] if claim["entailed"])
        has_marks = answer["basis"] == "documents" and not all(
            c["entailed"] for c in answer["claims"]
        )
        is_supported = not has_marks or _is_right(metric, question, cited, with_verdict=False)
        outcome = "right" if is_supported else "right but unsupported"
    elif _used_the_wrong_tool(trace, needs, excerpts):
        outcome = "wrong tool"
    elif trace["tool"] in _QUERIES:
        outcome = "written wrongly"
    elif lost_at or not needs:
        outcome = lost_at or "unknown"
    elif answer["abstained"] and (has_declined or _is_right(metric, question, trace["draft"])):
        outcome = "withheld"
    else:
        outcome = "written wrongly"
    return Case(question, trace, answer, lost_at, missing, bool(needs), outcome)


def funnel(cases: Sequence[Case]) -> dict[str, Any] | None:
    """Summarise them: each step's losses with their questions, and how far the evidence got."""
    answerable = [case for case in cases if case.question.answers != []]
    if not answerable:
        return None
    is_answered = answerable[0].answer is not None
    ids = {name: [c.question.id for c in answerable if c.outcome == name] for name in LOSSES}
    steps, left = [], len(answerable)
    for name in LOSSES if is_answered else (*_LOSS_BY_STAGE.values(), "unknown"):
        if name != "unknown" or ids[name]:
            left -= len(ids[name])
            steps.append({"step": name, "lost": len(ids[name]), "left": left, "ids": ids[name]})
    lost_at = [case.lost_at for case in answerable if case.is_traceable]
    order = [*_LOSS_BY_STAGE.values()]
    evidence = {
        stage: estimate([each not in order[: at + 1] for each in lost_at])
        for at, stage in enumerate(("found", "selected", "in the prompt"))
        if lost_at
    }
    outcomes = Counter(case.outcome for case in cases)
    return {
        "answerable": len(answerable),
        "steps": steps,
        "right": estimate([c.outcome == "right" for c in answerable]) if is_answered else None,
        "with_known_evidence": len(lost_at),
        "evidence": evidence,
        "unanswerable": outcomes["rightly refused"] + outcomes["not refused"],
        "not_refused": [case.question.id for case in cases if case.outcome == "not refused"],
    }


def _stage_that_lost(needs: Sequence[Need], excerpts: Mapping[str, list[Excerpt]]) -> str:
    """Name the first stage after which some evidence was gone. A later stage may add passages."""
    stages = [*_LOSS_BY_STAGE]
    for at, stage in enumerate(stages[:-1]):
        from_here = [excerpt for later in stages[at:] for excerpt in excerpts[later]]
        if not all(need.is_met(from_here) for need in needs):
            return _LOSS_BY_STAGE[stage]
    return _LOSS_BY_STAGE["read"]


def _used_the_wrong_tool(
    trace: Row, needs: Sequence[Need], excerpts: Mapping[str, list[Excerpt]]
) -> bool:
    quoted = [need for need in needs if need.is_text]
    if trace["tool"] == "search":
        return trace["is_of_a_table"] and not quoted
    if trace["tool"] in _QUERIES:
        is_in_the_text = quoted and all(need.is_met(excerpts["found"]) for need in quoted)
        files = (need for need in needs if not need.is_text)
        return bool(is_in_the_text) or not all(need.is_met(excerpts["read"]) for need in files)
    return not all(need.is_met(excerpts["read"]) for need in needs)


def _is_right(metric: str, question: Question, text: str, *, with_verdict: bool = True) -> bool:
    return metrics.score(metric, question, text, with_verdict=with_verdict) >= right_from(metric)
