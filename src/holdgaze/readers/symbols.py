"""The Symbol and Wingdings fonts, which draw µ for an m and a tick for a ü."""

from holdgaze.readers.marks import TICKED, UNTICKED

_PRIVATE = 0xF000  # where Office puts their characters, at other times
_SYMBOL = dict(zip("abgdezhqiklmnxoprstufcyw", "αβγδεζηθικλµνξοπρστυφχψω", strict=True))
_SYMBOL |= dict(zip("GDQLXPSFYW£³±°´¸¹»®·-¥Ö", "ΓΔΘΛΞΠΣΦΨΩ≤≥±°×÷≠≈→•−∞√", strict=True))
_WINGDINGS = dict.fromkeys("þýx", TICKED) | dict.fromkeys("¨oq", UNTICKED)
_WINGDINGS |= {"ü": "✓", "û": "✗"} | dict.fromkeys("§lnvØ", "•")
_BY_FONT = {
    font: {base + ord(key): sign for key, sign in signs.items() for base in (0, _PRIVATE)}
    for font, signs in {"symbol": _SYMBOL, "wingdings": _WINGDINGS}.items()
}
# Where the font is not known, a character that both have stays as it is.
_PRIVATE_USE = {
    _PRIVATE + ord(key): (_SYMBOL | _WINGDINGS)[key] for key in _SYMBOL.keys() ^ _WINGDINGS.keys()
}


def as_drawn(text: str, font: str | None = None) -> str:
    """It is as long as `text`."""
    signs = _PRIVATE_USE if font is None else _BY_FONT.get(font.lower())
    return text.translate(signs) if signs else text
