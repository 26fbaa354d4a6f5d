"""Plain text, and the decoding that every text format shares."""

import re
from pathlib import Path
from typing import NamedTuple

import webencodings
from bs4.dammit import EncodingDetector, UnicodeDammit

from holdgaze.core.errors import InputError
from holdgaze.core.records import Block, Document


class Decoded(NamedTuple):
    text: str  # with "\n" as the line end
    remark: str | None  # says so if the encoding was a guess


def decode(path: Path) -> Decoded:
    # A byte-order mark, then UTF-8, then chardet. Guessers alone garble valid UTF-8 with emoji.
    found = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8"])
    text, encoding = found.unicode_markup or "", found.original_encoding or "utf-8"
    if text[:1000].count("\0") > 1:
        raise InputError(f"{path} is not text, or is UTF-16 with no mark. Save it as UTF-8.")
    remark = f"Its encoding was guessed as {encoding}. If letters look wrong, save it as UTF-8."
    return Decoded(re.sub(r"\r\n?", "\n", text), None if encoding.startswith("utf") else remark)


def decoded(data: bytes, charset: str | None = None, *, is_html: bool = False) -> str:
    """Decode it as a browser does by a declared charset, in which Latin-1 is Windows-1252."""
    encoding, is_ascii = webencodings.lookup(charset or ""), "ascii" in (charset or "")
    if encoding and encoding.name != "replacement" and not is_ascii:
        return str(webencodings.decode(data, encoding)[0])
    # Programs call any text ASCII, and editors save a page as UTF-8 whatever it declares.
    in_the_page = is_html and EncodingDetector.find_declared_encoding(data, is_html=True)
    stated = encoding if is_ascii else webencodings.lookup(in_the_page or "")
    likely = [*filter(None, [charset, "utf-8", stated and stated.codec_info.name])]
    return (UnicodeDammit(data, user_encodings=likely).unicode_markup or "") if data else ""


def unfenced(text: str) -> str:
    """Data that was copied from a chat comes in a Markdown fence. Its lines keep their numbers."""
    return re.sub(r"(?s)\A```\w*(\n.*)\n```\s*\Z", r"\1", text)


def read(path: Path) -> Document:
    text, remark = decode(path)
    return Document([Block(text, offset=0)], remark=remark)
