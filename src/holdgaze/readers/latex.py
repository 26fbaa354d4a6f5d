"""LaTeX, as it would be typeset, without its comments. Formulas and unknown commands stay."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pylatexenc import latex2text, latexwalker, macrospec

from holdgaze.core.records import Block, BlockKind, Document
from holdgaze.readers.blocks import table_blocks
from holdgaze.readers.marks import LOWERED, RAISED, STRUCK, marked, resolved
from holdgaze.readers.text import decode

_LEVELS = ("title", "part", "chapter", "section", "subsection", "subsubsection", "paragraph")
_TABLES = ("tabular", "tabular*", "tabularx", "longtable")
_VERBATIM = r"(equation|align|gather|multline|eqnarray|verbatim|lstlisting)\*?"
_COMMAND_END = re.compile(r"(\\[a-zA-Z]+\*?|[}\]])\Z")
_MARKS = {"textsuperscript": RAISED, "textsubscript": LOWERED, "sout": STRUCK, "st": STRUCK}
_WITH_TEXT = ("caption", "author", "date", "texttt", "textsf", "mbox", "multicolumn", "multirow")
_NO_TEXT = "documentclass usepackage label includegraphics maketitle centering hline cline toprule "
_NO_TEXT += "midrule bottomrule tableofcontents newpage clearpage noindent newcommand "
_NO_TEXT += "renewcommand pagestyle setlength bibliographystyle vspace hspace"
_ARGUMENTS = {"multicolumn": "{{{", "multirow": "{{{", "caption": "[{", "href": "{{", "cline": "{"}
_ARGUMENTS |= dict.fromkeys([*_MARKS, "pagestyle", "bibliographystyle"], "{")
_ARGUMENTS |= {"part": "*[{", "paragraph": "*[{", "title": "[{"}


def read(path: Path) -> Document:
    source, remark = decode(path)
    return Document([*_Typesetter(_parsable(source)).blocks()], remark=remark)


def _parsable(source: str) -> str:
    """In an address, % starts no comment. A rule's arguments are in brackets of another kind."""
    source = re.sub(r"\\cmidrule(\[[^\]\n]*\])?(\(\w*\))?\{[^}\n]*\}", "", source)
    return re.sub(
        r"\\(url|href)\{[^}\n]*\}", lambda url: re.sub(r"(?<!\\)%", r"\\%", url[0]), source
    )


class _Typesetter:
    def __init__(self, source: str) -> None:
        known = latexwalker.get_default_latex_context_db()
        known.add_context_category(
            "holdgaze",
            macros=[macrospec.MacroSpec(name, kinds) for name, kinds in _ARGUMENTS.items()],
            environments=[macrospec.EnvironmentSpec("longtable", "[{")],
            prepend=True,
        )
        self._walker = latexwalker.LatexWalker(source, known, tolerant_parsing=True)
        self._converter = latex2text.LatexNodes2Text(math_mode="verbatim")
        self._defined: dict[str, str] = {}  # the document's own commands that take no argument

    def blocks(self) -> Iterator[Block]:
        return self._flow(self._walker.get_latex_nodes()[0])

    def _flow(self, nodes: Sequence[Any], *, is_numbered: bool = False) -> Iterator[Block]:
        pieces: list[tuple[str, int]] = []  # each text, and where it starts
        items = 0
        for node in nodes:
            command, environment = (
                getattr(node, f"{each}name", "") for each in ("macro", "environment")
            )
            is_block = environment and not re.fullmatch(_VERBATIM, environment)
            if is_block or command in (*_LEVELS, "item"):
                yield self._paragraphs(pieces)
                pieces = []
            if command in _LEVELS:
                title = " ".join(self._last_argument(node).split())
                yield Block(title, BlockKind.HEADING, _LEVELS.index(command) + 1)
            elif command == "item":
                items += 1
                marker = self._last_argument(node) or (f"{items}." if is_numbered else "-")
                pieces.append((f"{marker} ", node.pos))
            elif environment in _TABLES:
                yield from table_blocks(self._rows(node.nodelist))
            elif is_block:
                yield from self._flow(node.nodelist, is_numbered=environment == "enumerate")
            else:
                pieces.append((self._text(node), node.pos))
        yield self._paragraphs(pieces)

    def _paragraphs(self, pieces: Sequence[tuple[str, int]]) -> Block:
        """Lines stay as in the source, and each is numbered by where its first word is."""
        lines: list[tuple[str, int]] = [("", 0)]
        for text, start in pieces:
            for down, part in enumerate(text.split("\n")):
                before, number = ("", 0) if down else lines.pop()
                number = (
                    number if before.strip() else self._walker.pos_to_lineno_colno(start)[0] + down
                )
                lines.append((before + part, number))
        filled = [at for at, (text, _) in enumerate(lines) if text.strip()] or [0]
        kept = lines[filled[0] : filled[-1] + 1]
        text = "\n".join(" ".join(resolved(text).split()) for text, _ in kept)
        return Block(text, lines=[number for _, number in kept])

    def _rows(self, nodes: Sequence[Any]) -> list[list[str]]:
        rows = [[""]]
        for node in nodes:
            if getattr(node, "macroname", "") in ("\\", "tabularnewline"):
                rows.append([""])
            elif getattr(node, "specials_chars", "") == "&":
                rows[-1].append("")
            else:
                rows[-1][-1] += self._text(node)
                if getattr(node, "macroname", "") == "multicolumn":
                    span = self._text(node.nodeargd.argnlist[0], is_argument=True)
                    rows[-1] += rows[-1][-1:] * (int(span[:2]) - 1 if span.isdecimal() else 0)
        return [[resolved(cell).strip() for cell in row] for row in rows]

    def _text(self, node: Any, *, is_argument: bool = False) -> str:
        if isinstance(node, latexwalker.LatexGroupNode):
            text = "".join(map(self._text, node.nodelist))
            # Straight after a command, it is an argument of one that is not known.
            before = self._walker.s[max(node.pos - 40, 0) : node.pos]
            return (
                f"{{{text}}}" if text and not is_argument and _COMMAND_END.search(before) else text
            )
        if isinstance(node, latexwalker.LatexCharsNode | latexwalker.LatexEnvironmentNode):
            return str(node.latex_verbatim())
        if not isinstance(node, latexwalker.LatexMacroNode):
            return str(self._converter.node_to_text(node))
        name, arguments = node.macroname, (node.nodeargd and node.nodeargd.argnlist) or []
        space = node.macro_post_space
        if name in ("newcommand", "renewcommand") and len(arguments) == 5 and not arguments[2]:
            self._defined[arguments[1].latex_verbatim().strip("{\\} ")] = self._last_argument(node)
        if name in self._defined:
            return self._defined[name] + str(space)
        if name in _NO_TEXT.split():
            return ""
        if name in (*_MARKS, *_WITH_TEXT, "href", "textbf", "textit", "emph", "underline"):
            return marked(self._last_argument(node), _MARKS.get(name, ""))
        if name == "footnote":
            return f" ({self._last_argument(node)})"
        if name in ("ref", "cite", "eqref") or not self._converter.latex_context.get_macro_spec(
            name
        ):
            return str(node.latex_verbatim())
        return str(self._converter.node_to_text(node))

    def _last_argument(self, node: Any) -> str:
        given = [each for each in (node.nodeargd and node.nodeargd.argnlist) or () if each]
        return self._text(given[-1], is_argument=True) if given else ""
