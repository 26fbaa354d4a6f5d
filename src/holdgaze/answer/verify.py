"""Verify: check a claim against the evidence with an NLI model. Only one that passes is cited."""

import math
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import combinations, groupby

import regex

from holdgaze.answer.cite import Quotable, figures_in, names
from holdgaze.answer.claims import Statement
from holdgaze.answer.quotes import Quote, best_quote, merged
from holdgaze.answer.similarity import Similarity, news
from holdgaze.core.language import ENGLISH, language_of
from holdgaze.core.quantities import Quantity, quantities, with_digits
from holdgaze.core.records import Claim, Hit, values_of
from holdgaze.core.selection import with_odds_times
from holdgaze.core.sentences import BULLET
from holdgaze.core.words import stems, terms
from holdgaze.models.protocols import Verifier

SUPPORTED = 0.5
_LEAST_OVERLAP = 0.6  # of a claim's words, where there is no NLI model
_NAME = regex.compile(r"(?<=[\p{L}\p{N},] )\p{Lu}\p{Ll}{2,}")
_FIRST_NAME = regex.compile(r"^\p{Lu}\p{Ll}{3,}(?= \p{Lu})")
_NOT_COPIED = 0.2
_UNKNOWN_NAME = 0.02  # a factor on the odds: NLI models overlook a changed name
# Without it, a claim that starts "According to the text" is about a text that nobody mentioned.
_ATTRIBUTION = "According to the text of the provided documents:"
_CLAUSE_END = regex.compile(r"[,;] |[，；]")
_NEAR_COPY = 0.6  # of a quote's words, in the claim and in order
_LEAST_DOUBT = 0.2
_REWORDED, _WHOLE_SENTENCE = 0.6, 5  # the share of a quote's words in the claim; its fewest words
_GAP, _SURELY = "Something is not mentioned.", 0.8


class Checker:
    """For the claims of one answer. `passages` grows by any other passage that gets cited."""

    def __init__(
        self,
        question: str,
        passages: Sequence[Hit],
        verifier: Verifier | None,
        similarity: Similarity | None = None,
        language: str = ENGLISH,
        captions: Sequence[str] = (),
    ) -> None:
        self.passages = list(passages)
        self._question, self._verifier, self._language = question, verifier, language
        self._similarity, self._captions = similarity, captions
        self.look_in(passages)

    def look_in(self, hits: Sequence[Hit]) -> None:
        """From now on. A document's opening can be cited too, since its label is read with it."""
        openings = (
            Hit(**values_of(hit.origin.opening), score=0, origin=hit.origin, metadata=hit.metadata)
            for hit in hits
            if hit.origin.opening and hit.origin.subject
        )
        unread = {each.id: each for each in openings if all(each.id != hit.id for hit in hits)}
        self._quotable = Quotable([*hits, *unread.values()], self._similarity)

    def check(self, statement: Statement) -> Claim:
        claim, best = statement.hypothesis, 0.0
        searched = f"{self._question} {claim}" if terms(claim) in (["yes"], ["no"]) else claim
        tried: list[set[Quote]] = []
        for quotes in self._quotable.attempts(searched, self._figures(claim), self._question):
            if set(quotes) not in tried and not (statement.is_phrase and len(quotes) > 1):
                tried.append(set(quotes))
                if (support := self.support(statement, quotes)) >= SUPPORTED:
                    cited = [
                        q.citation(self.number(q.hit), support) for q in self._whole(claim, quotes)
                    ]
                    return Claim(statement.text, support, cited)
                best = max(best, support)
        return Claim(statement.text, best, [])

    def _whole(self, claim: str, quotes: Sequence[Quote]) -> list[Quote]:
        """With a document's opening, where nothing else that is shown says whose it is."""
        shown = terms(" ".join(f"{q.hit.origin.name} {q.hit.title} {q.text}" for q in quotes))
        unshown = names(claim).difference(shown)
        origins = [each.hit.origin for each in quotes if unshown & each.hit.origin.terms]
        origins = [each for each in origins if names(claim).isdisjoint(terms(each.name))]
        openings = (
            best_quote(origin.subject, "", Hit(**values_of(origin.opening), score=0, origin=origin))
            for origin in {each.name: each for each in origins}.values()
            if origin.opening
        )
        return [*merged(quotes), *filter(None, openings)]

    def support(self, statement: Statement, quotes: Sequence[Quote]) -> float:
        """The probability that the quotes, under their documents' names, entail the statement."""
        claim, premise = statement.hypothesis, _premise(quotes)
        if statement.is_code:
            return float(any(claim in each.hit.text for each in quotes))
        if (arithmetic := self._arithmetic(claim, quotes)) is None:
            return 0.0
        if any(_plain(each.prose) == _plain(claim) for each in quotes):
            return 1.0
        about = stems(" ".join(each.hit.with_origin for each in quotes))
        if statement.is_phrase:
            return self._phrase_support(claim, premise)
        if not self._verifier:
            said = {word for word in news(claim, self._question) if word.isalpha()}
            overlap = len(said & stems(premise)) / (len(said) or 1)
            is_named = stems(" ".join(_NAME.findall(claim) + _FIRST_NAME.findall(claim))) <= about
            return overlap if overlap >= _LEAST_OVERLAP and is_named else 0.0
        if _swaps_a_name(claim, quotes):
            return 0.0
        premise = " ".join([_ATTRIBUTION, *self._captions, premise, *arithmetic])
        entailed, contradicted = self._verifier.infer(premise, claim)
        # It calls much that is right "neutral", such as a claim from two quotes. That counts for
        # less the more of the claim's words are in them.
        unquoted = len(stems(claim) - stems(premise)) / len(stems(claim) or "_")
        neutral = (1 - entailed - contradicted) * min(_LEAST_DOUBT + 2 * unquoted, 1)
        entailed /= entailed + contradicted + neutral
        language = language_of(claim, self._language)
        # German's nouns all have capitals, and another language spells names its own way.
        if language != "de" and language == language_of(quotes[0].hit.text, language):
            entailed = with_odds_times(
                entailed, _UNKNOWN_NAME ** len(stems(" ".join(_NAME.findall(claim))) - about)
            )
        return entailed

    def _phrase_support(self, phrase: str, premise: str) -> float:
        """A question and a phrase make a poor hypothesis, so copied words stand unless denied."""
        verifier, question = self._verifier, self._question
        if terms(phrase) in (["yes"], ["no"]):  # Flan-T5's. "Is it red?" is checked as "it red."
            hypothesis = question.strip(" ?").partition(" ")[2] + "."
            if not verifier:
                return len(stems(hypothesis) & stems(premise)) / len(stems(hypothesis) or "_")
            return verifier.infer(premise, hypothesis)[terms(phrase) == ["no"]]
        said, quoted = (
            " ".join(word for word in terms(with_digits(each)) if word.isalpha())
            for each in (phrase, premise)
        )
        is_figure = len(said.split()) <= 1 and self._figures(phrase)  # which was compared by value
        is_copied = bool(is_figure) or f" {said} " in f" {quoted} "
        if not verifier:
            return float(is_copied)
        entailed, contradicted = verifier.infer(premise, f'The answer to "{question}" is {phrase}.')
        return 1 - contradicted if is_copied else with_odds_times(entailed, _NOT_COPIED)

    def check_or_gap(self, statement: Statement) -> tuple[Claim | None, bool]:
        """Its claim, and whether it says what the documents lack, which is no claim.

        One sentence may do both: "The rent is $900, but no deposit is given."
        """
        claim = self.check(statement)
        if claim.citations or statement.is_phrase or not self._is_gap(statement.text):
            return claim, False
        for comma in _CLAUSE_END.finditer(statement.text):
            head, tail = statement.text[: comma.start()], statement.text[comma.end() :]
            if len(terms(head)) > 4 and not self._is_gap(head) and self._is_gap(tail):
                return replace(self.check(replace(statement, written=head)), text=claim.text), True
        asked = quantities(self._question, self._language)
        if any(not any(map(each.matches, asked)) for each in self._figures(statement.text)):
            return claim, False
        return None, True

    def original(self, statement: Statement, cited: Sequence[Claim]) -> str | None:
        """The document's sentence that this one rewords, if that can stand in its place.

        A small LLM garbles what it rewords, and the NLI model doubts much that it gets right.
        """
        said = statement.text
        if not (quote := self.nearest(statement)):
            return None
        is_reworded = len(stems(said) & quote.stems) >= _REWORDED * len(quote.stems)
        # Under "the Supplier must pay", the reader could not tell which supplier is meant.
        keeps_names = (names(said) & quote.hit.origin.terms).issubset(terms(quote.text))
        is_new = all(quote.text not in each.quote for claim in cited for each in claim.citations)
        return Statement(quote.text).text if is_reworded and keeps_names and is_new else None

    def nearest(self, statement: Statement) -> Quote | None:
        """The sentence of the documents that is most like it, if both are whole sentences."""
        if statement.header or statement.is_code:
            return None
        said = statement.text
        quote = next(self._quotable.attempts(said, self._figures(said), self._question), [None])[0]
        return quote if quote and not quote.header and len(quote.stems) >= _WHOLE_SENTENCE else None

    def _is_gap(self, text: str) -> bool:
        return bool(self._verifier and self._verifier.infer(text, _GAP)[0] >= _SURELY)

    def number(self, hit: Hit) -> int:
        """Of its passage, from 1."""
        for n, passage in enumerate(self.passages, 1):
            if (passage.id, passage.text) == (hit.id, hit.text):
                return n
        self.passages.append(hit)
        return len(self.passages)

    def _figures(self, claim: str) -> list[Quantity]:
        """A number in words is one only with a unit."""
        found = quantities(claim, language_of(claim, self._language))
        return [each for each in found if each.units or not each.is_word]

    def _arithmetic(self, claim: str, quotes: Sequence[Quote]) -> list[str] | None:
        """The sums and differences that give the claim's figures. None if one has no source.

        NLI models overlook a changed number or unit, and can't add.
        """
        quoted = [figure for quote in quotes for figure in figures_in(quote)]
        labels = " ".join(f"{each.hit.origin} {each.hit.title}" for each in quotes)
        labelled = quantities(labels, language_of(quotes[0].hit.text))
        worked = []
        for figure in self._figures(claim):
            if any(
                map(
                    figure.matches,
                    [*quoted, *(labelled if figure.value > 31 or not figure.units else ())],
                )
            ):
                continue
            is_bare = not figure.units and len(quotes) > 1 and all(each.header for each in quotes)
            alike = [each.value for each in quoted if each.units & figure.units or is_bare]
            alike += [100] * ("concentr-percent" in figure.units)  # "the rest"
            if figure.is_word and figure.value == 1 and not alike:
                continue  # in most languages it is also "a"
            for high, low in combinations(sorted(alike, reverse=True), 2):
                if math.isclose(high + low, figure.value):
                    worked.append(f"{high:g} and {low:g} make a total of {figure.value:g}.")
                    break
                if math.isclose(high - low, figure.value):
                    worked.append(f"{high:g} is {figure.value:g} more than {low:g}.")
                    break
            else:
                return None
        return worked


def _plain(sentence: str) -> list[str]:
    bullet = BULLET.match(sentence)
    return sentence[bullet.end() if bullet else 0 :].casefold().rstrip(".。").split()


def _swaps_a_name(claim: str, quotes: Sequence[Quote]) -> bool:
    """Whether it copies a quote but for one name, which NLI models overlook in a long sentence.

    It may put the name in the document's label for "the Supplier".
    """
    said = regex.findall(r"\w+", claim)
    for quote in quotes:
        quoted, label = (
            regex.findall(r"\w+", quote.text),
            stems(f"{quote.hit.origin} {quote.hit.title}"),
        )
        alignment = SequenceMatcher(None, quoted, said, autojunk=False)
        if sum(block.size for block in alignment.get_matching_blocks()) < _NEAR_COPY * len(quoted):
            continue
        for change, start, end, at, until in alignment.get_opcodes():
            if change == "replace" and start and end - start == until - at == 1:
                old, new = quoted[start], said[at]
                is_name = old.istitle() and new.istitle() and stems(old) != stems(new)
                if is_name and not (stems(new) <= label and stems(old) <= label):
                    return True
    return False


def _premise(quotes: Sequence[Quote]) -> str:
    """Each passage's quotes, after its document's label and its headings."""
    parts = []
    for _, run in groupby(merged(quotes), lambda quote: id(quote.hit)):
        own = list(run)
        hit, text = own[0].hit, " ".join(each.prose for each in own)
        name = regex.sub(r"[-_]", " ", hit.origin.name.rpartition(".")[0])
        subject = "" if hit.origin.subject in text else hit.origin.subject
        heading = ", ".join(filter(None, [name, hit.title.replace(" > ", ", ")]))
        parts.append(" ".join(filter(None, [subject, heading and f"{heading}:", text])))
    return "\n".join(part if part.endswith((".", "。")) else f"{part}." for part in parts)
