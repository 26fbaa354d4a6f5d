"""Which of an index's tables a question is about."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from heapq import nlargest
from threading import Lock
from typing import NamedTuple

import regex
from cachetools import LRUCache

from holdgaze.core.records import Hit
from holdgaze.core.tables import CELL_SEPARATOR, Table
from holdgaze.core.words import stems
from holdgaze.models.protocols import Embedder
from holdgaze.store import Vector
from holdgaze.tools.tables.schema import title

_EMBEDDED = 24  # tables a question: the best by their words and by search
_CARD_CHARACTERS = 400
_WORDS, _SEARCH = 0.15, 0.05  # beside the cosine of the question and the card
_REPEATED_HEADER = 150  # characters
_CLOSE = 0.02
_MOST = 3
_cards: LRUCache[tuple[str, str], Vector] = LRUCache(4096)
_lock = Lock()


class Choice(NamedTuple):
    tables: list[Table]  # the best, then any that a join or a union may need
    cosine: float  # of the best with the question


def is_of(hit: Hit, tables: Sequence[Table]) -> bool:
    """Whether the hit shows rows of one of these."""
    return any(_shows(hit.text, each) for each in tables if each.path == hit.path)


def _shows(text: str, table: Table) -> bool:
    """Each piece repeats the header, unless that is too long or missing. JSON names each value."""
    if 0 < len(table.header) < _REPEATED_HEADER and CELL_SEPARATOR in text:
        return table.header.strip() in text
    return CELL_SEPARATOR in text or f"{table.columns[-1].name}: " in text


def choose(
    question: str, tables: Sequence[Table], found: Sequence[Hit], embedder: Embedder
) -> Choice:
    asked = stems(question)
    held = [asked & _stems(_card(table)) for table in tables]
    holders = Counter(word for words in held for word in words)
    rarity = {word: math.log(1 + len(tables) / count) for word, count in holders.items()}
    paths = {hit.path for hit in found}

    def by_words_and_search(at: int) -> float:
        table = tables[at]
        hits = (hit.score for hit in found if table.path in paths and is_of(hit, [table]))
        share = sum(map(rarity.__getitem__, held[at])) / (sum(rarity.values()) or 1)
        return _WORDS * share + _SEARCH * min(max(hits, default=0), 1)

    likely = nlargest(_EMBEDDED, range(len(tables)), key=by_words_and_search)
    query, vectors = (
        embedder.query(question),
        _embedded([_card(tables[at]) for at in likely], embedder),
    )
    cosines = {at: float(query @ vector) for at, vector in zip(likely, vectors, strict=True)}
    scores = {at: cosines[at] + by_words_and_search(at) for at in likely}
    best, *others = sorted(likely, key=lambda at: -scores[at])

    def is_needed(at: int) -> bool:
        """It is as good, or it can be joined and has a word of the question that the best lacks."""
        adds = any(len(word) > 3 or not word.isascii() for word in held[at] - held[best])
        return scores[at] >= scores[best] - _CLOSE or (adds and _can_join(tables[best], tables[at]))

    chosen = [best, *filter(is_needed, others)][:_MOST]
    return Choice([tables[at] for at in chosen], cosines[best])


def _can_join(one: Table, other: Table) -> bool:
    """They share a column's name, or one has a column that is named after the other."""
    names, others = ({each.name.casefold() for each in table.columns} for table in (one, other))
    named_after = (
        stems(_spaced(title(table))) & stems(_spaced(" ".join(columns)))
        for table, columns in ((one, others), (other, names))
    )
    return bool(names & others - {""}) or any(named_after)


def _card(table: Table) -> str:
    """A table in a few words: its title, its columns, and the values of those that have few."""
    names = ", ".join(column.name for column in table.columns)
    values = (
        each for column in table.columns if column.type == "VARCHAR" for each in column.examples
    )
    return _spaced(f"{title(table)}\n{names}\n{', '.join(dict.fromkeys(values))}")


def _spaced(text: str) -> str:
    return str(regex.sub(r"[_-]|(?<=\p{Ll})(?=\p{Lu})", " ", text))


_stems = lru_cache(16384)(stems)


def _embedded(cards: Sequence[str], embedder: Embedder) -> list[Vector]:
    keys = [(embedder.name, card[:_CARD_CHARACTERS]) for card in cards]
    with _lock:
        known = {key: _cards[key] for key in keys if key in _cards}
        if new := [key for key in keys if key not in known]:
            known |= zip(new, embedder.passages([card for _, card in new]), strict=True)
        _cards.update(known)
    return [known[key] for key in keys]
