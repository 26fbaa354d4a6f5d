"""Ways to answer from a picture, a question and passages: one file each."""

from pydantic import ValidationError

from holdgaze.core.errors import InputError
from holdgaze.methods.adacad import AdaCad
from holdgaze.methods.alfar import Alfar
from holdgaze.methods.auto import Auto
from holdgaze.methods.cad import Cad
from holdgaze.methods.closed import Closed
from holdgaze.methods.dola import Dola
from holdgaze.methods.dual import Dual
from holdgaze.methods.mad import Mad
from holdgaze.methods.method import Method
from holdgaze.methods.opera import Opera
from holdgaze.methods.rag import Rag
from holdgaze.methods.rag_sequence import RagSequence
from holdgaze.methods.rag_token import RagToken
from holdgaze.methods.swap import Swap
from holdgaze.methods.vcd import Vcd
from holdgaze.models.generator import Access, Generator

__all__ = [
    "METHODS",
    "Method",
    "find_method",
    "require_picture",
    "require_support",
    "usable_methods",
]

# A method listed here gets the command line, `eval` and the tests that every method must pass.
_KINDS: tuple[type[Method], ...] = (
    Closed, Rag, Swap, Dual, Mad, Auto,
    Cad, AdaCad, Vcd, Dola, Opera, Alfar, RagToken, RagSequence,
)  # fmt: skip
METHODS = {kind.name: kind() for kind in _KINDS}


def find_method(written: str) -> Method:
    """From a name and any options, as in `vcd:strength=0.5:noise=300` or `rag-sequence:fast`."""
    name, *options = (part.strip() for part in written.lower().split(":"))
    if (name := name.replace("_", "-")) not in METHODS:
        raise InputError(f"Unknown method {name!r}. Choose from {', '.join(METHODS)}.")
    kind = type(METHODS[name])
    pairs = (option.partition("=") for option in options)
    try:
        return kind(
            **{key.strip(): value.strip() if sign else "true" for key, sign, value in pairs}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        cause = "there is no such option" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise InputError(
            f"Bad option {fault['loc'][0]!r} in {written}: {cause}. "
            f"{name} takes {', '.join(kind.model_fields) or 'no options'}."
        ) from error


def usable_methods(generator: Generator, *, pictures: bool) -> list[Method]:
    return [
        method
        for method in METHODS.values()
        if method.needs <= generator.access and (pictures or not method.needs_picture)
    ]


def require_picture(method: Method, *, pictures: bool) -> None:
    if method.needs_picture and not pictures:
        usable = ", ".join(name for name, other in METHODS.items() if not other.needs_picture)
        raise InputError(
            f"The method {method.name} needs a picture. Give one, or choose one of {usable}."
        )


def require_support(method: Method, generator: Generator, *, pictures: bool) -> None:
    if method.needs > generator.access:
        usable = ", ".join(map(str, usable_methods(generator, pictures=pictures)))
        needed = method.needs.name.lower().replace("_", " ")
        if generator.access is Access.TEXT:
            raise InputError(
                f"The method {method.name} works on a model's {needed}, so it needs local weights "
                f"in safetensors, and {generator.name} gives only text. Leave out the base URL "
                f"and the model, or choose one of {usable}."
            )
        raise InputError(
            f"The method {method.name} needs a decoder's {needed}, which {generator.name} can't "
            f"offer. Choose another model, or one of {usable}."
        )
