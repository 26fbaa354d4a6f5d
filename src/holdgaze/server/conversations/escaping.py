"""Users' and models' text as Markdown in which nothing can load, link or run."""

import re

from markdown_it import MarkdownIt

_ACTIVE = re.compile(r"[<\\]|(?<=\])[(:]|!(?=\[)")  # which start HTML, a link or a picture
_SPECIAL = re.compile(r"[*_`#\[\]|~]")
_CODE_SPAN = re.compile(r"(?<![`\\])(`+)(?!`).+?(?<!`)\1(?!`)")
_ACTIVE_TOKENS = ("html_block", "html_inline", "link_open", "image")
_PARSERS = MarkdownIt(), MarkdownIt().enable("table")  # a table's cells cut through code


def literal(text: str) -> str:
    """Put it on one line, with no formatting."""
    return _SPECIAL.sub(r"\\\g<0>", _escaped(" ".join(text.split())))


def inert_markdown(text: str) -> str:
    """Keep its formatting, and its code as it is written."""
    blocks = (each.map for each in _PARSERS[0].parse(text) if each.tag == "code" and each.map)
    code = {number for span in blocks for number in range(*span)}
    lines = enumerate(text.split("\n"))
    kept = "\n".join(line if at in code else _outside_code(line) for at, line in lines)
    # Stray backticks can make a reader take for text what was taken here for code.
    tokens = (token for parser in _PARSERS for token in parser.parse(kept))
    parts = (part for token in tokens for part in (token, *(token.children or ())))
    return _escaped(text) if any(part.type in _ACTIVE_TOKENS for part in parts) else kept


def _outside_code(line: str) -> str:
    parts, end = [], 0
    for span in _CODE_SPAN.finditer(line):
        parts += [_escaped(line[end : span.start()]), span[0]]
        end = span.end()
    return "".join(parts) + _escaped(line[end:])


def _escaped(text: str) -> str:
    return _ACTIVE.sub(r"\\\g<0>", text)
