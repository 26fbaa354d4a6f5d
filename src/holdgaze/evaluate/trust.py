"""What verification makes of a run's answers: abstention, faithfulness and citations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from holdgaze.answer.claims import Statement
from holdgaze.answer.inquiry import Fitted, Inquiry
from holdgaze.answer.quotes import Quote
from holdgaze.answer.verdict import Verdict
from holdgaze.answer.verification import SUPPORTED, Checker
from holdgaze.evaluate.datasets import Question
from holdgaze.evaluate.intervals import estimate, interval, resampled
from holdgaze.records import Claim

_CURVE_POINTS = 20


def verdict_fields(
    inquiry: Inquiry,
    fitted: Fitted,
    question: Question,
    answer: str,
    threshold: float,
) -> dict[str, Any]:
    """For a row of answers.jsonl."""
    verdict = Verdict.on(inquiry, fitted, _spelled_out(question, answer), threshold)
    reference = max(question.answers or [""], key=(question.answers or [""]).count)
    recalled = None
    if reference and not question.bounds:
        claim = verdict.checker.check(Statement(_spelled_out(question, reference), is_phrase=True))
        recalled = bool(claim.citations)
    return {
        "abstained": not verdict.passes,
        "basis": verdict.basis if verdict.passes else "none",
        "confidence": round(verdict.confidence, 4),
        "claims": [_claim_fields(verdict.checker, claim) for claim in verdict.claims],
        "reference_supported": recalled,
    }


def _spelled_out(question: Question, answer: str) -> str:
    """A choice's letter claims what the choice says."""
    letter = answer.strip(" .()")
    at = ord(letter) - ord("A") if len(letter) == 1 else -1
    return question.choices[at] if 0 <= at < len(question.choices) else answer


def _claim_fields(checker: Checker, claim: Claim) -> dict[str, Any]:
    """A claim passes on a whole passage. As in ALCE, its citations are judged on their quotes."""
    quotes = [Quote.of(citation) for citation in claim.citations]

    def entail(some: Sequence[Quote]) -> bool:
        evidence = "\n".join(quote.under_its_heading for quote in some)
        statement = Statement(claim.text, is_phrase=True)
        return bool(some) and checker.support(statement, evidence, some) >= SUPPORTED

    entailed = entail(quotes)
    return {
        "text": claim.text,
        "support": round(claim.support, 4),
        "entailed": entailed,
        "citations": [
            {
                "id": quote.hit.path,
                "quote": quote.text,
                "needed": entailed
                and (entail([quote]) or not entail([each for each in quotes if each is not quote])),
            }
            for quote in quotes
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
