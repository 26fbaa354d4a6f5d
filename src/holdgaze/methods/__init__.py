"""Ways to answer from a picture, a question and passages: one file each."""

from holdgaze.errors import InputError
from holdgaze.methods.closed import CLOSED
from holdgaze.methods.dual import DUAL
from holdgaze.methods.mad import MAD
from holdgaze.methods.method import Method
from holdgaze.methods.rag import RAG
from holdgaze.methods.swap import SWAP
from holdgaze.models.generator import Generator

__all__ = ["CLOSED", "METHODS", "Method", "default_method", "find_method", "require_support"]

# A method listed here gets the command line, `eval` and the tests that every method must pass.
METHODS = {method.name: method for method in (CLOSED, RAG, SWAP, DUAL, MAD)}


def find_method(name: str) -> Method:
    try:
        return METHODS[name.strip().lower()]
    except KeyError:
        raise InputError(f"Unknown method {name!r}. Choose from {', '.join(METHODS)}.") from None


def default_method(*, pictures: bool) -> Method:
    return MAD if pictures else SWAP


def require_support(method: Method, generator: Generator) -> None:
    if method.needs > generator.access:
        usable = [name for name, other in METHODS.items() if other.needs <= generator.access]
        needed = method.needs.name.lower().replace("_", " ")
        raise InputError(
            f"The method {method.name} needs a decoder's {needed}, which {generator.name} can't "
            f"offer. Choose another model, or one of {', '.join(usable)}."
        )
