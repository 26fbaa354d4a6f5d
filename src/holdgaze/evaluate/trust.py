"""What verification makes of a run's answers: abstention, faithfulness and citations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdgaze.answer.claims import Statement, without_marks
from holdgaze.answer.decide import Response
from holdgaze.answer.records import Plan, Query
from holdgaze.answer.support import SUPPORTED
from holdgaze.answer.verify import Checker
from holdgaze.core.quotes import quotes_in
from holdgaze.core.records import Answer, Citation, Claim
from holdgaze.evaluate.answers import computed_row, paths
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.intervals import estimate, interval, resampled
from holdgaze.methods import Method
from holdgaze.methods.auto import Auto
from holdgaze.methods.generation import Generation
from holdgaze.methods.writer import MethodDraft
from holdgaze.models.bundle import Models
from holdgaze.tools.evidence import Evidence

_CURVE_POINTS = 20
_LONGEST_REFERENCE = 12  # words, for it to be checked as one claim


def verified_row(
    generation: Generation,
    method: Method,
    evidence: Evidence,
    question: Question,
    threshold: float,
    extra_seconds: float,
) -> dict[str, Any]:
    """A row of answers.jsonl. `shown` is what `ask` prints, and `answer` what the model wrote."""
    generation.reading.start_clock()
    response = Response(
        generation.plan, evidence, [MethodDraft(generation, method)], generation.models, threshold
    )
    answer = response.finish("".join(response.pieces()), started=0)
    seconds = generation.reading.seconds() + extra_seconds
    read = {
        "answer": response.written,
        "passages": paths(response.read),
        "seconds": round(seconds, 3),
    }
    return _row(answer, generation.plan.query, question, response.checker) | read


def asked_row(answer: Answer, query: Query, question: Question, models: Models) -> dict[str, Any]:
    """Make the row of an answer from `ask`'s own path. It is scored as it was shown."""
    if answer.method != str(Auto()):
        return computed_row(answer, Auto(), verify=True)
    checker = Checker(Plan(query, answer.question), answer.passages, models)
    text = answer.trace.draft if answer.abstained else without_marks(answer.answer)
    read = {"answer": text, "passages": paths(answer.trace.read), "seconds": answer.seconds}
    return _row(answer, query, question, checker) | read


def _row(answer: Answer, query: Query, question: Question, checker: Checker) -> dict[str, Any]:
    reference = max(question.answers or [""], key=(question.answers or [""]).count)
    recalled = None
    if 0 < len(reference.split()) <= _LONGEST_REFERENCE and not question.bounds:
        meant = query.spelled_out(reference.partition("|")[0])
        recalled = bool(checker.check(Statement(meant, is_phrase=True)).citations)
    return {
        "method": answer.method,
        "ran": answer.ran,
        "shown": answer.answer,
        "abstained": answer.abstained,
        "model": answer.model,
        "notes": answer.notes,
        "basis": answer.basis,
        "missing": answer.missing,
        "confidence": answer.confidence,
        "claims": [_claim_fields(checker, claim) for claim in answer.claims],
        "reference_supported": recalled,
    }


def _claim_fields(checker: Checker, claim: Claim) -> dict[str, Any]:
    """As in ALCE, a citation is needed if it is enough alone, or the others aren't without it."""

    def are_enough(citations: Sequence[Citation]) -> bool:
        quotes = [quote for each in citations for quote in quotes_in(each)]
        return bool(quotes) and checker.support(Statement(claim.text), quotes) >= SUPPORTED

    def is_needed(citation: Citation) -> bool:
        others = [each for each in claim.citations if each is not citation]
        return not are_enough(others) or are_enough([citation])

    return {
        "text": claim.text,
        "support": round(claim.support, 4),
        "status": claim.status,
        "entailed": bool(claim.citations),
        "citations": [
            {
                "id": each.path,
                "quote": each.quote,
                "needed": claim.status != "stated" or is_needed(each),
            }
            for each in claim.citations
        ],
    }


def trust_summary(
    questions: Sequence[Question],
    rows: Sequence[Any],
    scores: NDArray[np.float64],
    right: NDArray[np.bool_],
) -> dict[str, Any]:
    """Each estimate is None where there is nothing to count."""
    answered = np.array([not row["abstained"] for row in rows])
    answerable = np.array([bool(question.answers) for question in questions])
    from_documents = [row for row in rows if row["basis"] == "documents"]
    cited = [claim for row in from_documents for claim in row["claims"]]
    balanced = None
    if answerable.any() and not answerable.all():
        refused = resampled(~answered[~answerable], seed=1)
        balanced = interval((resampled(answered[answerable]) + refused) / 2)
    shares = {
        "score": np.where(answered | ~answerable, scores, 0),
        "answered": answered,
        "wrong_if_answered": ~right[answered],
        "faithfulness": [
            np.mean([claim["support"] >= SUPPORTED for claim in row["claims"]])
            for row in rows
            if row["claims"]
        ],
        "context_recall": [
            row["reference_supported"] for row in rows if row["reference_supported"] is not None
        ],
        "citation_recall": [claim["entailed"] for claim in cited],
        "citation_precision": [each["needed"] for claim in cited for each in claim["citations"]],
    }
    return {name: estimate(own) if len(own) else None for name, own in shares.items()} | {
        "balanced_accuracy": balanced,
        "curve": error_by_coverage([row["confidence"] for row in rows], right & answerable),
    }


def error_by_coverage(
    confidences: Sequence[float], right: NDArray[np.bool_]
) -> list[dict[str, float]]:
    """In points, for thresholds from the highest down. Answers that tie are taken together."""
    confidence = np.array(confidences)
    thresholds = np.quantile(confidence, np.linspace(0, 1, _CURVE_POINTS + 1), method="lower")
    return [
        {
            "threshold": float(threshold),
            "coverage": round(100 * float(np.mean(confidence >= threshold)), 2),
            "error": round(100 * float(np.mean(~right[confidence >= threshold])), 2),
        }
        for threshold in np.unique(thresholds)[::-1]
    ]
