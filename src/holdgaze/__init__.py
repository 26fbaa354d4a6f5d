"""Cited answers about your documents, photos and video, from a local model.

Only the names in `__all__` are public. Each is imported on first use, so that importing the
package loads no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holdgaze.api.assistant import Assistant
    from holdgaze.api.index import Index
    from holdgaze.core.errors import HoldgazeError, InputError
    from holdgaze.core.records import Answer, Citation, Claim, FileReport, Hit, IndexStatus, Step
    from holdgaze.core.settings import Settings
    from holdgaze.core.stream import AnswerStream
    from holdgaze.evaluate.explanation import Explanation
    from holdgaze.methods.mad import dual_question_inputs
    from holdgaze.models.attention import mix_attention
    from holdgaze.models.protocols import LLM, Embedder, Reranker, Verifier
    from holdgaze.review.records import Cell, Check, Extraction, Row

__all__ = [
    "LLM",
    "Answer",
    "AnswerStream",
    "Assistant",
    "Cell",
    "Check",
    "Citation",
    "Claim",
    "Embedder",
    "Explanation",
    "Extraction",
    "FileReport",
    "Hit",
    "HoldgazeError",
    "Index",
    "IndexStatus",
    "InputError",
    "Reranker",
    "Row",
    "Settings",
    "Step",
    "Verifier",
    "dual_question_inputs",
    "mix_attention",
]

_MODULES = {
    "api.assistant": ["Assistant"],
    "api.index": ["Index"],
    "core.errors": ["HoldgazeError", "InputError"],
    "core.records": ["Answer", "Citation", "Claim", "FileReport", "Hit", "IndexStatus", "Step"],
    "core.settings": ["Settings"],
    "core.stream": ["AnswerStream"],
    "evaluate.explanation": ["Explanation"],
    "methods.mad": ["dual_question_inputs"],
    "models.attention": ["mix_attention"],
    "models.protocols": ["LLM", "Embedder", "Reranker", "Verifier"],
    "review.records": ["Cell", "Check", "Extraction", "Row"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
