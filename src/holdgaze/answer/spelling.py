"""Text for a model with a small alphabet: `Muñoz` goes in as `Munoz`, and comes out as `Muñoz`."""

from collections.abc import Iterable, Iterator

import regex
from anyascii import anyascii

from holdgaze.words import fold

# With more than this share of a text outside a model's alphabet, it is in a language it can't read.
_MOST_FOREIGN = 0.1
_PUNCTUATION = {"¿": " ", "¡": " ", "−": "-", "‐": "-", "―": "-", "×": "x", "⁄": "/", "`": "'"}
_SIGNS = {"<": "under", "≤": "at most", "≥": "at least", "~": "about", "≈": "about", "≠": "not"}
_BEFORE_A_FIGURE = regex.compile(r"[<≤≥~≈≠](?= ?[$€£]?-?\d)")
_RANGE = regex.compile(r"(?<=\d) ?~ ?(?=\d)")
_READABLE = regex.compile(r"[\w/+=.,:;'()-]+")
_WORD = regex.compile(r"\w+")
_UNFINISHED_WORD = regex.compile(r"\w*\Z")


class Respelling:
    """Of `text`, for a tokenizer that has no tokens for the characters `unknown`."""

    def __init__(self, text: str, unknown: set[str]) -> None:
        plain = {character: _plain(character) for character in unknown}
        self._foreign = {character for character, form in plain.items() if not form}
        forms = {character: plain[character] or _spelled_out(character) for character in unknown}
        # These have no form at all, and become spaces.
        left = _BEFORE_A_FIGURE.sub("", text)
        self.lost = {
            character for character, form in forms.items() if not form and character in left
        }
        self._table = {ord(character): form or " " for character, form in forms.items()}
        words = set(_WORD.findall(text))
        self._originals = {
            self.apply(word): word for word in sorted(words) if self.apply(word) not in words
        }

    def garbles(self, text: str) -> bool:
        return sum(character in self._foreign for character in text) > _MOST_FOREIGN * len(text)

    def apply(self, text: str) -> str:
        def spelled(sign: regex.Match) -> str:
            return f" {_SIGNS[sign[0]]} " if ord(sign[0]) in self._table else str(sign[0])

        ranged = _RANGE.sub(" to ", text) if ord("~") in self._table else text
        return str(_BEFORE_A_FIGURE.sub(spelled, ranged)).translate(self._table)

    def restore(self, pieces: Iterable[str]) -> Iterator[str]:
        """A streamed reply with the text's own spelling. A word is held back until it is whole."""
        if not self._originals:
            yield from pieces
            return
        held = ""
        for piece in pieces:
            held += piece
            if whole := _UNFINISHED_WORD.sub("", held):
                yield self._restored(whole)
                held = held[len(whole) :]
        if held:
            yield self._restored(held)

    def _restored(self, text: str) -> str:
        return str(_WORD.sub(lambda word: self._originals.get(word[0], word[0]), text))


def _spelled_out(character: str) -> str | None:
    """`Σοφία` is `Sofia`, and `½` is `1/2`."""
    form = anyascii(character).replace("{", "(").replace("}", ")")
    # Or `6½` would be `61/2`.
    return " " * ("/" in form) + form if _READABLE.fullmatch(form) else None


def _plain(character: str) -> str | None:
    bare = fold(character)
    if character.isalpha() and not character.isascii() and bare.isascii():
        return bare.upper() if character.isupper() else bare
    return _PUNCTUATION.get(character)
