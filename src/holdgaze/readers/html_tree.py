"""From HTML to blocks, for pages, books and mail.

Folded answers and other tabs are read, since a click shows them.
"""

import re
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from lxml import etree

from holdgaze.core.errors import TooLargeError
from holdgaze.core.records import Block, BlockKind
from holdgaze.readers import limits, marks
from holdgaze.readers.blocks import table_blocks
from holdgaze.readers.embedded import figure
from holdgaze.readers.marks import list_number, marked, resolved, tick_box
from holdgaze.readers.spans import COVERED, WIDEST_SPAN
from holdgaze.readers.text import decoded

Element: TypeAlias = Any  # lxml's
Load: TypeAlias = Callable[[str], bytes | None]  # from a picture's link to its file's bytes

_INLINE = {"a", "abbr", "b", "bdi", "bdo", "big", "br", "cite", "code", "data", "del", "dfn", "em"}
_INLINE |= {"font", "i", "ins", "kbd", "mark", "nobr", "o:p", "q", "ruby", "s", "samp", "small"}
_INLINE |= {"span", "strike", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {"address", "article", "aside", "blockquote", "body", "caption", "center", "dd"}
_BLOCKS |= {"dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "hr"}
_BLOCKS |= {"header", "legend", "li", "main", "ol", "p", "pre", "section", "summary", "table", "tr"}
_BLOCKS |= {"text", "textarea", "ul", "details", *_HEADINGS}
# Menus repeat on every page of a site.
_NOT_TEXT = {"script", "style", "template", "nav", "title", "desc", "datalist", "rp", "xml"}
KNOWN_TAGS = _INLINE | _BLOCKS | {"img", "td", "th", "thead", "tbody", "button"}
_MARKS = {"sup": marks.RAISED, "sub": marks.LOWERED}
_MARKS |= dict.fromkeys(("s", "del", "strike"), marks.STRUCK)
_STYLES = {r"line-through": marks.STRUCK, r"vertical-align: *super": marks.RAISED}
_HIDDEN = re.compile(r"display: *none|visibility: *hidden|mso-hide: *all", re.IGNORECASE)
_SET_APART = re.compile(r"display: *(block|flex|grid|table|inline-)|float: *[lr]", re.IGNORECASE)
_FORMULAS = {"mfrac": "({})/({})", "msup": "{}^({})", "msub": "{}_({})", "mroot": "({})^(1/{})"}


def html_blocks(source: bytes | str, load: Load, *, unfolds: bool = True) -> list[Block]:
    """Read it. Without `unfolds`, as in a mail, no script could show what is hidden."""
    if isinstance(source, bytes):
        source = decoded(source, is_html=True)
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True)
    root = etree.fromstring(source.encode(errors="replace"), parser)
    if any(error.level == etree.ErrorLevels.FATAL for error in parser.error_log):
        raise TooLargeError(f"Its tags nest over {limits.MARKUP_NESTING:,} deep. Save it as text.")
    if root is None:
        return []
    for element in () if unfolds else root.xpath("body//*[@style or @hidden]"):
        if element.get("hidden") is not None or _HIDDEN.search(element.get("style", "")):
            element.clear(keep_tail=True)
    blocks = _Flow(load).of(root)
    title = " ".join(root.findtext("head/title", "").split())
    is_repeated = any(block.level == 1 and block.text == title for block in blocks)
    return [Block(title, BlockKind.HEADING, 1), *blocks] if title and not is_repeated else blocks


class _Flow:
    def __init__(self, load: Load) -> None:
        self._load = load
        self._blocks: list[Block] = []
        self._pieces: list[str] = []  # of the paragraph that is being read
        self._marker = ""  # of a list's item, until it has text
        self._level = 0  # inside a heading
        self._open: list[tuple[Element, str]] = []  # the elements that mark their text
        self._numbers: dict[Element, int] = {}  # of each list's last item
        self._preformatted = 0
        self._quoting = ""

    def of(self, root: Element) -> list[Block]:
        # Not by recursion: old pages leave hundreds of tags open.
        walk = etree.iterwalk(root, events=("start", "end"))
        for event, element in walk:
            if event == "end":
                self._leave(element)
                self._write(None if element is root else element.tail)
            elif self._enter(element):
                self._write(element.text)
            else:
                walk.skip_subtree()
        self._end_paragraph()
        return self._blocks

    def _enter(self, element: Element) -> bool:
        """Whether its content is still to be read."""
        name, style = str(element.tag), element.get("style", "")
        self._part(element)
        if name in _NOT_TEXT or element.get("role") == "navigation":
            return False
        if name in _INLINE and _HIDDEN.search(style) and element.find(".//p") is None:
            return False  # such as a sort key before a number
        styled = (mark for pattern, mark in _STYLES.items() if style and re.search(pattern, style))
        if mark := _MARKS.get(name) or next(styled, None):
            self._open.append((element, mark))
        match name:
            case "br":
                self._pieces.append("\n")
            case "pre":
                self._preformatted += 1
            case "blockquote":
                self._quoting += "> "
            case "li":
                self._marker = "  " * len([*element.iterancestors("li")]) + self._marker_of(element)
            case "span" | "a" if (before := element.getprevious()) is not None and not before.tail:
                is_apart = name == "a" or before.get("class") != element.get("class")
                self._pieces.append(marks.SEAM * is_apart)
            case "img" | "image":
                self._picture(element.get("src") or element.get("xlink:href", ""))
            case "input" | "select":
                self._write(_filled_in(element))
                return False
            case "math":
                self._write(element.get("alttext") or _formula(element))
                return False
            case "table" if _holds_data(element):
                self._table(element)
                return False
        self._level = _HEADINGS.get(name, self._level)
        return True

    def _leave(self, element: Element) -> None:
        if self._open and self._open[-1][0] is element:
            self._open.pop()
        self._part(element)
        if element.tag in _HEADINGS:
            self._end_paragraph()
            self._level = 0
        self._marker = "" if element.tag == "li" else self._marker
        self._preformatted -= element.tag == "pre"
        self._quoting = self._quoting[2:] if element.tag == "blockquote" else self._quoting

    def _part(self, element: Element) -> None:
        """At each end of an element. A tag that is not known to be either kind gets a space."""
        if element.tag in _BLOCKS and not self._level:
            self._end_paragraph()
        elif element.tag not in _INLINE or _SET_APART.search(element.get("style", "")):
            self._pieces.append(" " * (not self._preformatted))

    def _write(self, text: str | None) -> None:
        if text:
            text = text if self._preformatted else re.sub(r"\s+", " ", text)
            for mark in {mark for _, mark in self._open}:
                text = marked(text, mark)
            self._pieces.append(text)

    def _end_paragraph(self) -> None:
        text, self._pieces = resolved("".join(self._pieces)), []
        if not text.strip():
            return
        if self._level:
            self._blocks.append(Block(" ".join(text.split()), BlockKind.HEADING, self._level))
        else:
            lines = (
                line if self._preformatted else " ".join(line.split()) for line in text.split("\n")
            )
            self._blocks.append(Block(self._quoting + self._marker + "\n".join(lines).strip("\n")))
        self._marker = ""

    def _marker_of(self, item: Element) -> str:
        if (items := item.getparent()) is None or items.tag != "ol":
            return "- "
        step = 1 if items.get("reversed") is None else -1
        if items not in self._numbers:
            self._numbers[items] = _number(items.get("start"), 1 if step > 0 else len(items)) - step
        self._numbers[items] = _number(item.get("value"), self._numbers[items] + step)
        return f"{list_number(self._numbers[items], items.get('type', '1'))}. "

    def _picture(self, link: str) -> None:
        with suppress(ValueError):
            is_inline = re.match(r"data:image/(?!svg)[^,]*;base64,", link)
            data = b64decode(link.partition(",")[2]) if is_inline else self._load(link)
            self._blocks += figure(data) if data else ()

    def _table(self, table: Element) -> None:
        others: list[Block] = []  # pictures and inner tables

        def text_of(cell: Element) -> str:
            own = _Flow(self._load).of(cell)
            is_text = (BlockKind.TEXT, BlockKind.HEADING)
            others.extend(each for each in own if each.kind not in is_text)
            text = " ".join(each.text for each in own if each.kind in is_text)
            return text or " ".join(cell.xpath(".//img/@alt"))  # such as a tick

        self._blocks += (Block(text_of(caption)) for caption in table.iterfind("caption"))
        self._blocks.extend(table_blocks(_grid(_rows(table), text_of)))
        self._blocks += others
        etree.strip_elements(table, "caption", "tr", with_tail=False)
        self._blocks.append(Block(" ".join(" ".join(table.itertext()).split())))  # in no cell


def _formula(part: Element) -> str:
    """Of MathML."""
    parts = [_formula(each) for each in part if each.tag != "annotation"]
    if part.tag in _FORMULAS and len(parts) == 2:
        return _FORMULAS[part.tag].format(*parts)
    text = " ".join(filter(None, [(part.text or "").strip(), *parts]))
    return f"√({text})" if part.tag == "msqrt" else text


def _filled_in(control: Element) -> str:
    if control.tag == "select":
        options = control.findall(".//option")
        chosen = [each for each in options if each.get("selected") is not None] or options[:1]
        return ", ".join("".join(each.itertext()).strip() for each in chosen)
    kind = control.get("type", "text").lower()
    if kind in ("checkbox", "radio"):
        return tick_box(control.get("checked") is not None)
    return "" if kind in ("hidden", "password", "submit") else str(control.get("value", ""))


def _rows(table: Element) -> list[list[Element]]:
    rows = table.xpath("tr | */tr")
    rows.sort(key=lambda row: {"thead": -1, "tfoot": 1}.get(row.getparent().tag, 0))
    return [row.xpath("td | th") for row in rows]


def _holds_data(table: Element) -> bool:
    """Mail and old pages are laid out with tables."""
    rows = _rows(table)
    if table.get("role") == "presentation" or max(map(len, rows), default=0) < 2:
        return False
    has_header = any(cell.tag == "th" for cell in rows[0])
    is_plain = next(table.iterdescendants("table", *_HEADINGS), None) is None
    return has_header or (is_plain and len(rows) > 1)


def _grid(rows: Iterable[list[Element]], text_of: Callable[[Element], str]) -> Iterator[list[str]]:
    """Yield each row's cells. One that is merged downwards stands in each of its rows."""
    from_above: dict[int, tuple[int, str]] = {}  # by column: the row after its last, and its text
    for number, cells in enumerate(rows):
        row = {at: text for at, (end, text) in from_above.items() if end > number}
        at = 0
        for cell in cells:
            text = text_of(cell)
            for _ in range(min(max(_number(cell.get("colspan"), 1), 1), WIDEST_SPAN)):
                while at in row:
                    at += 1
                row[at], from_above[at] = text, (number + _number(cell.get("rowspan"), 1), text)
                text = text and COVERED
        yield [row.get(at, "") for at in range(max(row, default=-1) + 1)]


def _number(written: str | None, default: int) -> int:
    found = re.match(r"\s*-?\d{1,9}", written or "")
    return int(found[0]) if found else default
