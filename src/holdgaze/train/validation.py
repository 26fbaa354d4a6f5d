"""Put a held-out question to `ask`, and record what a user would have got."""

import zlib
from collections.abc import Sequence

from holdgaze.answer.claims import without_marks
from holdgaze.core.records import Answer, Hit
from holdgaze.core.words import new_stems, stems
from holdgaze.evaluate import metrics
from holdgaze.models.lockstep import clock
from holdgaze.tools.evidence import Evidence
from holdgaze.train.examples import Row, Searched
from holdgaze.train.summary import is_wrong

SHARE_ASKED_AGAIN = 0.25  # with no evidence


def validated(searched: Searched, metric: str) -> Row:
    """Score the answer as it is shown, so one that verification withholds scores 0."""
    question = searched.question
    answer, read = _asked(searched, searched.evidence)
    text = "" if answer.abstained else without_marks(answer.answer)
    score = metrics.score(metric, question, text, abstained=answer.abstained)
    passages, had_gold = searched.marked(read), searched.has_all_gold(read)
    cited = {citation.text for citation in answer.citations}
    scores = answer.relevance or [hit.text in cited for hit in read]
    selected = [passage for passage, own in zip(passages, scores, strict=True) if own]
    is_fault = had_gold and is_wrong(score, answer.abstained)
    return {
        "answer": text,
        "draft": answer.trace.draft,
        "reasoning": answer.reasoning,
        "score": score,
        "has_reference": metrics.score("value", question, text, abstained=answer.abstained),
        "abstained": answer.abstained,
        "seconds": answer.seconds,
        "had_gold": had_gold,
        "gold_first": bool(selected) and all(passage["gold"] for passage in selected),
        "failure": failure(question.question, passages, text) if is_fault else None,
        "abstains_rightly": _abstains_rightly(searched, answer),
    }


def failure(question: str, passages: Sequence[Row], answer: str) -> str:
    """Name Hit-RAG's way of being wrong, by the passage that holds most of the answer's words."""
    words = new_stems(answer, question)
    shared, is_gold = max((len(words & stems(each["text"])), each["gold"]) for each in passages)
    if 2 * shared <= len(words):
        return "neglect"  # it answered from memory
    return "collapse" if is_gold else "fragility"


def _abstains_rightly(searched: Searched, answer: Answer) -> bool | None:
    """Ask some questions again with no evidence. Give None for the others."""
    question = searched.question
    if not question.answers:
        return answer.abstained
    is_drawn = zlib.crc32(question.id.encode()) % round(1 / SHARE_ASKED_AGAIN) == 0
    emptied = searched.without_evidence() if is_drawn else None
    return _asked(searched, emptied)[0].abstained if emptied else None


def _asked(searched: Searched, evidence: Evidence) -> tuple[Answer, list[Hit]]:
    started, response = clock(), searched.pipeline.response(searched.plan, evidence)
    return response.finish("".join(response.pieces()), started), response.read
