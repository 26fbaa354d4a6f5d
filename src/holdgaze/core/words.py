"""Words, in any script: for keyword search and for matching citations.

An index stores `terms`, so a change to them needs a new format version.
"""

import unicodedata
from itertools import pairwise

import regex

# Marks that people leave out when they type: Latin, Greek and Cyrillic accents, Hebrew points,
# Arabic vowel signs and tatweel, soft hyphens and joiners. Indic vowel signs are letters, and stay.
_OPTIONAL = regex.compile(
    r"[\u0300-\u036f\u0640\u0670\u00ad\u200c\u200d]|(?=\p{Mn})[\u0591-\u05c7\u064b-\u065f]"
)
# Letters whose stroke or ligature Unicode does not take apart.
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"}
)
# Scripts that put no spaces between words, and Korean, which joins particles to them.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+"
_WORD = regex.compile(rf"([{_UNSPACED}]+)|{_LETTERS}(?:[\p{{Pd}}_./,]{_LETTERS})*", regex.V1)
_DECIMAL_COMMA = regex.compile(r"(?<=\d),(?=\d)(?!\d{3}\b)")
_JOINER = regex.compile(r"[\p{Pd}_/,]|(?<!\d)\.|\.(?!\d)")
_PART = regex.compile(_LETTERS, regex.V1)
_STEM = 5  # letters: crude, but the same for every language
_NUMBERS = "zero one two three four five six seven eight nine ten"
DIGITS = {word: str(value) for value, word in enumerate(_NUMBERS.split())}
# What JSON escapes, faulty fonts and undecodable arguments leave. No tokenizer or store takes one.
LONE_SURROGATE = regex.compile("[\ud800-\udfff]")


def fold(text: str) -> str:
    """Without case, accents, ligatures or width: `ﬁnancial` is `financial`, `Éte` is `ete`."""
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)


def terms(text: str) -> list[str]:
    """The terms of `text`, in order.

    Unspaced scripts give each character and each pair. A code such as `XJ-4471-B` gives its parts
    and the whole, so that the exact code outranks its neighbours.
    """
    found: list[str] = []
    for word in _WORD.finditer(fold(text)):
        if run := word[1]:
            found += [*run, *(a + b for a, b in pairwise(run))]
            continue
        parts = _PART.findall(word[0])
        found += parts
        if len(parts) > 1 and any(character.isdigit() for character in word[0]):
            # 40,000 is 40000 and 1,5 is 1.5, which is not 15.
            whole = _DECIMAL_COMMA.sub(".", word[0])
            found.append(_JOINER.sub("", whole))
    return found


def stems(text: str) -> set[str]:
    """So that `refill` matches `refilling`. Numbers and codes stay whole."""
    return {each.removesuffix("s")[:_STEM] if each.isalpha() else each for each in terms(text)}


def has_phrase(text: str, phrase: str) -> bool:
    """Tell whether the text has the phrase's words in a row, whatever their case or punctuation."""
    return f" {' '.join(terms(phrase))} " in f" {' '.join(terms(text))} "


def new_stems(answer: str, question: str) -> set[str]:
    """Give an answer's stems that don't repeat the question, or all if it picked a choice."""
    return stems(answer) - stems(question) or stems(answer)


def say_the_same(question: str, one: str, other: str) -> bool:
    """Tell whether one short answer's words are among the other's."""
    first, second = new_stems(one, question), new_stems(other, question)
    return first <= second or second <= first if first and second else first == second


def player_time(seconds: float) -> str:
    """A place in a recording, as `1:05` or `2:00:30`."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def valid_unicode(text: str) -> str:
    return str(LONE_SURROGATE.sub("\ufffd", text))
