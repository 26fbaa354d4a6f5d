"""How likely quotes are to support a claim: a logistic fit over an NLI model and word overlap."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import regex

from holdgaze.core.language import language_of
from holdgaze.core.quantities import quantities
from holdgaze.core.quotes import Quote, merged
from holdgaze.core.selection import logit, probability
from holdgaze.core.words import stems, terms
from holdgaze.models.protocols import Verifier

SUPPORTED = 0.5
# Without it, a claim that starts "According to the text" is about a text that nobody mentioned.
_ATTRIBUTION = "According to the text of the provided documents:"
_NAME = regex.compile(r"(?<=[\p{L}\p{N},] )\p{Lu}\p{Ll}{2,}|^\p{Lu}\p{Ll}{3,}(?= \p{Lu})")


class Signals(NamedTuple):
    entailment: float  # in log odds
    contradiction: float
    unquoted: float  # the share of the claim's words that the premise lacks


# From benchmarks/verifier.py, on RAGTruth and WiCE.
WEIGHTS, BIAS = Signals(entailment=0.18, contradiction=-0.11, unquoted=-2.95), 0.62
TRANSLATION_UNQUOTED = 0.25  # it shares no words, so it counts as a paraphrase
MAX_UNQUOTED = 0.4  # where there is no NLI model


def support(claim: str, premise: str, verifier: Verifier | None) -> float:
    if not verifier:
        unquoted = unquoted_share(claim, premise)
        return 1 - unquoted if unquoted <= MAX_UNQUOTED else 0.0
    own = signals(claim, premise, verifier)
    fitted = probability(BIAS + sum(map(math.prod, zip(WEIGHTS, own, strict=True))))
    # "Not" is one word, and few claims in those sets differ from their source by so little.
    return min(fitted, probability(-own.contradiction))


def signals(claim: str, premise: str, verifier: Verifier) -> Signals:
    entailed, contradicted = verifier.infer(f"{_ATTRIBUTION} {premise}", claim)
    is_translated = _is_translated(claim, premise)
    unquoted = TRANSLATION_UNQUOTED if is_translated else unquoted_share(claim, premise)
    return Signals(logit(entailed), logit(contradicted), unquoted)


def infer(premise: str, hypothesis: str, verifier: Verifier | None) -> tuple[float, float]:
    """Give the probabilities of entailment and of contradiction, or zeros with no NLI model."""
    return verifier.infer(premise, hypothesis) if verifier else (0.0, 0.0)


def as_hypothesis(question: str, phrase: str) -> str:
    return f'The answer to "{question}" is {phrase}.'


def premise_of(quotes: Sequence[Quote]) -> str:
    """Join each passage's quotes, after its document's label and its headings."""
    parts = []
    for _, run in groupby(merged(quotes), lambda quote: id(quote.hit)):
        own = list(run)
        hit, text = own[0].hit, " ".join(each.prose for each in own)
        name = regex.sub(r"[-_]", " ", hit.origin.name.rpartition(".")[0])
        subject = "" if hit.origin.subject in text else hit.origin.subject
        heading = ", ".join(filter(None, [name, hit.title.replace(" > ", ", ")]))
        parts.append(" ".join(filter(None, [subject, heading and f"{heading}:", text])))
    return "\n".join(part if part.endswith((".", "。")) else f"{part}." for part in parts)


def has_unknown_name(claim: str, known: str) -> bool:
    """Tell whether it has a name that the known text lacks, which NLI models overlook."""
    language = language_of(claim, own := language_of(known))
    # German's nouns all have capitals, and another language spells names its own way.
    if language != own or language == "de":
        return False
    # "Indian" is a form of "India", but "Australia" is none of "Austria".
    words = set(terms(known))
    names = [
        name for name in terms(" ".join(_NAME.findall(claim))) if not quantities(name, language)
    ]
    return any(
        not any(word.startswith(name[: max(len(name) - 2, 4)].removesuffix("s")) for word in words)
        for name in names
    )


def unquoted_share(claim: str, premise: str) -> float:
    return len(stems(claim) - stems(premise)) / (len(stems(claim)) or 1)


def adds_little(claim: str, known: str) -> bool:
    """Tell whether it has few words of its own, as a conclusion or the result of a sum has."""
    new = {word for word in stems(claim) - stems(known) if word.isalpha() and len(word) > 3}
    return len(new) <= max(2, len(stems(claim)) // 5) or _is_translated(claim, known)


def _is_translated(claim: str, source: str) -> bool:
    return language_of(claim, language := language_of(source)) != language
