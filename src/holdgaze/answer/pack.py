"""Pack: fit the evidence to a budget of tokens, since prefill is most of an answer's time."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from holdgaze.answer.cite import names
from holdgaze.answer.quotes import Quote, merged, quotes_of
from holdgaze.answer.similarity import Similarity
from holdgaze.core.language import language_of
from holdgaze.core.prompt import Source
from holdgaze.core.quantities import quantities
from holdgaze.core.records import TITLE_SEPARATOR, Hit
from holdgaze.core.sentences import BULLET
from holdgaze.core.words import stems, terms

# A sentence's worth is its cosine with the question, and so much for each of these.
_SEARCH_SCORE, _QUESTIONS_WORDS = 0.4, 0.2
_AS_A_NEIGHBOUR = 0.04  # less than the sentence beside it, whose "it" it may explain
_FAR_BELOW = 0.25  # the best sentence: not worth its tokens, though the budget has room
_SURE = -2.0  # the reranker's log odds
_YEAR_OR_VERSION = re.compile(r"(?i)(?<!\d)(?:19|20)\d\d(?!\d)|(?<=[\W_]v)\d{1,3}")
_NEWEST, _OLDER = " (the newest edition)", " (an older edition)"


def sources(hits: Sequence[Hit], texts: Sequence[str]) -> list[Source]:
    """With each document's label, which says so where it is an edition of another."""
    editions = {hit.path: (_title(hit), _age(hit)) for hit in hits}
    opened = {hit.path for hit, text in zip(hits, texts, strict=True) if hit.origin.subject in text}

    def label(hit: Hit) -> str:
        origin = hit.origin
        ages = [age for title, age in editions.values() if title == editions[hit.path][0]]
        edition = (
            ""
            if min(ages) == max(ages)
            else _NEWEST
            if editions[hit.path][1] == max(ages)
            else _OLDER
        )
        subject = "" if hit.path in opened else origin.subject
        return f"File: {origin.name}{edition}\n{subject}".strip() if origin.name else ""

    return [Source(text, hit, label=label(hit)) for hit, text in zip(hits, texts, strict=True)]


def pack(
    question: str,
    hits: Sequence[Hit],
    budget: int,
    count_tokens: Callable[[str], int],
    similarity: Similarity,
) -> list[Source]:
    """The sentences that are worth most, under their headings, a document's passages together."""
    blocks = _blocks(hits)
    kept: list[Quote] = []
    paid: set[str] = set()
    spent = 0
    # Where the reranker takes no passage for the answer, the order of the sentences says little.
    is_sure = any(hit.signals.get("reranker", 0) >= _SURE for hit in hits)
    for block in _best_first(question, blocks, similarity, _FAR_BELOW if is_sure else math.inf):
        first = block[0]
        # A label, a heading and a table's header are paid for once.
        shared = {str(first.hit.origin), first.hit.title, first.header} - paid
        cost = count_tokens("\n".join([*shared, *(quote.text for quote in block)]))
        if spent + cost <= budget or not kept:  # the best list or procedure is whole at any cost
            kept += block
            paid |= shared
            spent += cost
        elif spent > 0.85 * budget:
            break
    # Files keep the order of their best hits, but a newer edition goes before an older.
    titles = [_title(hit) for hit in hits]
    newest_first = sorted(hits, key=_age, reverse=True)
    files = [hit.path for hit in sorted(newest_first, key=lambda hit: titles.index(_title(hit)))]
    read = [hit for hit in hits if any(quote.hit is hit for quote in kept)]
    read.sort(key=lambda hit: (files.index(hit.path), len(hit.id), hit.id))
    return sources(read, [_excerpt(hit, [q for q in kept if q.hit is hit]) for hit in read])


def _blocks(hits: Sequence[Hit]) -> list[list[Quote]]:
    """What is kept or dropped as one: a section's list with its lead-in, a sentence or a row."""
    blocks: dict[object, list[Quote]] = {}
    for hit in hits:
        quotes = quotes_of(hit)
        headers = {quote.header for quote in quotes}
        for quote in (each for each in quotes if each.text not in headers):
            line = hit.text[hit.text.rfind("\n", 0, quote.start) + 1 :]
            is_item = BULLET.match(line) or line.startswith("  ")  # or its wrapped end
            is_listed = is_item or quote.text.endswith((":", "："))
            is_listed = is_listed or "```" in hit.text  # code means nothing in pieces
            blocks.setdefault((hit.path, hit.title) if is_listed else quote, []).append(quote)
    return list(blocks.values())


def _best_first(
    question: str, blocks: Sequence[list[Quote]], similarity: Similarity, margin: float
) -> list[list[Quote]]:
    quotes = [quote for block in blocks for quote in block]
    asked = stems(question)
    holders = Counter(word for quote in quotes for word in asked & quote.stems)
    cosines = similarity(question, [f"{each.hit.title}\n{each.prose}".strip() for each in quotes])
    worth = {
        quote: cosine
        + _SEARCH_SCORE * quote.hit.score
        + _QUESTIONS_WORDS
        * sum(1 / holders[word] for word in asked & quote.stems)
        / (len(holders) or 1)
        for quote, cosine in zip(quotes, cosines, strict=True)
    }
    own = [max(worth[quote] for quote in block) for block in blocks]

    def with_neighbours(at: int) -> float:
        beside = (n for n in (at - 1, at + 1) if 0 <= n < len(blocks))
        near = (own[n] - _AS_A_NEIGHBOUR for n in beside if blocks[n][0].hit is blocks[at][0].hit)
        return max([own[at], *near])

    order = sorted(range(len(blocks)), key=with_neighbours, reverse=True)
    return [blocks[at] for at in order if with_neighbours(at) >= max(own) - margin]


def _excerpt(hit: Hit, quotes: Sequence[Quote]) -> str:
    lines = [hit.title] if hit.text != hit.title else []
    if "```" in hit.text:
        return hit.text
    for quote in merged(quotes):
        lines += [quote.header, quote.text] if quote.header not in lines else [quote.text]
    return "\n".join(filter(None, lines))


def _title(hit: Hit) -> str:
    """Editions differ in nothing but numbers. Two suppliers' contracts differ in their subjects."""
    if not hit.origin.name:
        return hit.path
    title = hit.title.partition(TITLE_SEPARATOR)[0] or hit.origin.name
    named = (
        word for word in names(hit.origin.subject) if not quantities(word, language_of(hit.text))
    )
    return " ".join(sorted({word for word in (*terms(title), *named) if word.isalpha()}))


def _age(hit: Hit) -> list[int]:
    """The years and versions in its name. Other numbers are an invoice's or a chapter's."""
    name = f"{hit.title.partition(TITLE_SEPARATOR)[0]} {hit.origin.name}"
    return sorted({*map(int, _YEAR_OR_VERSION.findall(name))}, reverse=True)
