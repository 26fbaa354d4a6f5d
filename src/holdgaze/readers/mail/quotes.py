"""Leaving out of a reply what it quotes of earlier messages.

A quote is told by its words, so in any language and from any mail program. It goes only if the
earlier message lies beside the reply: a thread that was saved as its last message keeps it all.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from email.utils import parseaddr
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import regex

from holdgaze.core.records import Block
from holdgaze.readers.mail.message import Envelope

_PREFIXES = re.compile(r"(?:\s*\w{1,4}(?:\[\d+\])?\s?[:：])*\s*")  # such as Re:, AW: or 回复：
_WORD = regex.compile(r"[-−+]?\d[\d.,]*(?<=\d)|\w+|[%\p{Sc}]")
_LINK = re.compile(r"<(?:mailto|https?):[^<>\s]*>")  # which Outlook adds as it quotes
_NEAREST = 20  # earlier messages of the thread. They quote the ones before them
_GRAM = 3  # words
_SURELY_QUOTED = 30  # words in a row


class _Place(NamedTuple):
    time: float
    is_reply: bool
    name: str
    sender: str


def without_quotes(
    path: Path,
    envelope: Envelope,
    blocks: Sequence[Block],
    read_envelope: Callable[[Path], Envelope],
    read_blocks: Callable[[Path], list[Block]],
) -> tuple[list[Block], tuple[str, ...]]:
    """The blocks that stay, and the names of the files that hold the others."""
    kept, holders = list(blocks), []
    if not (place := _place(path, envelope)).is_reply:
        return kept, ()
    threads = _threads(path.parent, path.parent.stat().st_mtime_ns, read_envelope)
    thread = threads.get(_topic(envelope), [])
    for earlier in reversed(thread[max((end := bisect_left(thread, place)) - _NEAREST, 0) : end]):
        with suppress(Exception):  # its own report says what is wrong with it
            file = path.with_name(earlier.name)
            rest = [
                *_not_in(_phrases(file, file.stat().st_ctime_ns, read_blocks), earlier.sender, kept)
            ]
            holders += [earlier.name] * (len(rest) < len(kept))
            kept = rest
    return kept, tuple(holders)


def _not_in(
    earlier: tuple[set[tuple[str, ...]], int], sender: str, blocks: Sequence[Block]
) -> Iterator[Block]:
    """The writer's own words may happen to be in the earlier message.

    So a quote is marked with `>`, or is long and comes after its sender's name. A short one stays
    if an answer follows it, which would mean nothing alone.
    """
    phrases, length = earlier
    name, address = parseaddr(sender)
    names = set(_WORD.findall(f"{name} {address.partition('@')[0]}".casefold()))

    def kind(block: Block) -> tuple[bool, bool]:
        words = _words(block)
        is_held = not block.picture and phrases.issuperset(_grams(words, min(len(words), _GRAM)))
        return is_held, block.text.startswith(">")

    runs = [(*own, list(run)) for own, run in groupby(blocks, kind)]
    has_marks, is_introduced = any(is_marked for _, is_marked, _ in runs), False
    for at, (is_held, is_marked, run) in enumerate(runs):
        words = [word for block in run for word in _words(block)]
        is_long = len(words) >= min(0.7 * length, _SURELY_QUOTED)
        is_answered = any(not is_quoted for _, is_quoted, _ in runs[at + 1 : at + 2])
        is_quote = is_long or not is_answered if is_marked else is_long and is_introduced
        if not (is_held and is_quote and (is_marked or not has_marks)):
            yield from run
            is_introduced |= not names.isdisjoint(map(str.casefold, words))


@lru_cache(2 * _NEAREST)
def _phrases(
    file: Path, changed: int, read_blocks: Callable[[Path], list[Block]]
) -> tuple[set[tuple[str, ...]], int]:
    """Each run of up to three words, and how many words there are."""
    words = [word for block in read_blocks(file) for word in _words(block)]
    return {gram for size in range(_GRAM + 1) for gram in _grams(words, size)}, len(words)


@lru_cache(4)
def _threads(
    folder: Path, changed: int, read_envelope: Callable[[Path], Envelope]
) -> dict[str, list[_Place]]:
    threads: dict[str, list[_Place]] = {}
    for file in folder.iterdir():
        with suppress(Exception):
            if file.suffix.lower() in (".eml", ".msg") and file.name[0] != "." and file.is_file():
                envelope = read_envelope(file)
                threads.setdefault(_topic(envelope), []).append(_place(file, envelope))
    return {topic: sorted(places) for topic, places in threads.items()}


def _place(file: Path, envelope: Envelope) -> _Place:
    is_prefixed = len(_topic(envelope)) < len(envelope.subject.casefold().strip())
    return _Place(envelope.time or 0, envelope.is_reply or is_prefixed, file.name, envelope.sender)


def _topic(envelope: Envelope) -> str:
    return _PREFIXES.sub("", envelope.subject.casefold(), count=1).strip()


def _words(block: Block) -> list[str]:
    return list(_WORD.findall(_LINK.sub("", block.text)))


def _grams(words: Sequence[str], size: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(size)), strict=False)
