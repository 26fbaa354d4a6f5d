"""The entities that a passage names, found with no model: the graph's edges.

An index stores them, so a change to them needs a new format version.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath

import regex

from holdgaze.core.records import TITLE_SEPARATOR
from holdgaze.core.words import fold

_LONGEST = 8  # words
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]|[\p{L}\p{M}\p{N}]+")
_CAPITALISED = r"(?:\p{Lu}\.|\p{Lu}[\p{L}\p{M}\p{N}]*(?:[-'’&][\p{L}\p{N}]{2,})*)"
_JOINING = r"(?:of|the|and|for|in|on|at|to|a|de|la|le|du|del|da|di|van|von|der|den|y|&)"
_NAME = regex.compile(
    rf"(?<!\w)(?:\d+\w* )?{_CAPITALISED}(?:[,:]? (?:{_JOINING} ){{0,2}}{_CAPITALISED}| \d+\b)*"
)
_BETWEEN_CLAUSES = regex.compile(r"[,:]? (?:(?:and|in|on|at|to|for) (?:the |a )?)+|[,:] ")
_OPENS_A_SENTENCE = regex.compile(r"(?<=(?:^|[.!?:|•*-] )[\"“(]?)\p{Lu}\p{Ll}+$", regex.MULTILINE)
_BETWEEN_NAMES = regex.compile(rf"[,:]? (?:{_JOINING} )+|[,:] ")
_CODE = regex.compile(r"(?<![\w-])(?=[\w-]{0,20}\d)\p{Lu}+[\p{Lu}\d]*(?:-[\p{Lu}\d]+)*\b")
_QUOTED = regex.compile(r'"([^"\n]{2,80})"|[“«《「]([^”»》」\n]{2,80})[”»》」]')
_QUALIFIER = regex.compile(r"\s*[(（][^()]*[)）]$|^[\d.]+[.)] +|^\d+(?:\.\d+)+ +")
# They have a capital only because they start a sentence, or they name nothing in particular.
_COMMON = frozenset(
    "a an the it its he she his her they their this that these those there we you i in on at by "  # noqa: SIM905
    "for from with of to as after before during since when while if and but or is are was were do "
    "does did what which who where why how not no all some many also however".split()
)


def key(name: str) -> str:
    """One spelling for `The Old Mill`, `old mill` and `OLD-MILL`. It is empty for no name."""
    words = _WORD.findall(fold(name))
    while words and words[0] in _COMMON:
        words.pop(0)
    return "_".join(words) if len(words) <= _LONGEST and any(map(_is_telling, words)) else ""


def subject(title: str, path: str) -> str:
    """What a passage is about: its last heading or, with none, its file's name."""
    return str(_QUALIFIER.sub("", title.split(TITLE_SEPARATOR)[-1] or PurePosixPath(path).stem))


def names(text: str) -> Iterator[str]:
    """As written, and as often: runs of capitalised words and their parts, codes and quotations."""
    for run in _NAME.finditer(text):
        # Any first word has a capital. If it is a name, it will have one elsewhere too.
        if not _OPENS_A_SENTENCE.match(text, run.start(), run.end()):
            parts = [*_BETWEEN_CLAUSES.split(run[0]), *_BETWEEN_NAMES.split(run[0])]
            yield from dict.fromkeys([run[0], *parts])
    yield from _CODE.findall(text)
    yield from (straight or curly for straight, curly in _QUOTED.findall(text))


def phrases(text: str) -> dict[str, str]:
    """What could name a heading, by its key: a capitalised word, or any run of several."""
    words = list(_WORD.finditer(text))
    folded = [fold(word[0]) for word in words]
    return {
        "_".join(folded[start:end]): text[words[start].start() : words[end - 1].end()]
        for start in range(len(words))
        if folded[start] not in _COMMON
        for end in range(start + 1, min(start + _LONGEST, len(words)) + 1)
        if end > start + 1 or words[start][0].istitle()
    }


def _is_telling(word: str) -> bool:
    return not word.isdigit() and (len(word) > 1 or not word.isascii())
