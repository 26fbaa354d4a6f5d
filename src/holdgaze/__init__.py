"""Cited answers about your documents, photos and video, from a local model.

Only the names in `__all__` are public. Each is imported on first use, so that importing the
package loads no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from holdgaze.answer.stream import AnswerStream
    from holdgaze.api import Assistant, Index
    from holdgaze.core.errors import HoldgazeError, InputError
    from holdgaze.core.records import Answer, Citation, Claim, FileReport, Hit, IndexStatus, Step
    from holdgaze.core.settings import Settings
    from holdgaze.evaluate.explanation import Explanation
    from holdgaze.methods.mad import dual_question_inputs
    from holdgaze.models.attention import mix_attention
    from holdgaze.models.protocols import LLM, Embedder, Reranker, Verifier

__all__ = [
    "LLM",
    "Answer",
    "AnswerStream",
    "Assistant",
    "Citation",
    "Claim",
    "Embedder",
    "Explanation",
    "FileReport",
    "Hit",
    "HoldgazeError",
    "Index",
    "IndexStatus",
    "InputError",
    "Reranker",
    "Settings",
    "Step",
    "Verifier",
    "dual_question_inputs",
    "mix_attention",
]

# Lightest first: the search stops at the first module that has the name.
_MODULES = (
    "core.errors",
    "core.records",
    "core.settings",
    "models.protocols",
    "methods.mad",
    "answer.stream",
    "api",
    "evaluate.explanation",
    "models.attention",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in _MODULES:
            if value := getattr(import_module(f"{__name__}.{module}"), name, None):
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
