"""DrawingML, in which all of Office keeps shapes, pictures, charts and SmartArt."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from holdgaze.core.records import Block
from holdgaze.readers.blocks import table_blocks, unread
from holdgaze.readers.embedded import embedded, figure
from holdgaze.readers.marks import LOWERED, RAISED, STRUCK, list_number, marked, resolved
from holdgaze.readers.number_formats import displayed
from holdgaze.readers.office.package import Element, Link, Package, attribute, tag
from holdgaze.readers.spans import COVERED
from holdgaze.readers.symbols import as_drawn

_NUMBER_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_EQUATION_PARTS = {"sup": "^({})", "sub": "_({})", "num": "({})/", "den": "({})", "rad": "√({})"}
_EQUATION_PARTS |= {"d": "({})"}
_EXTRA_SERIES = ("yVal", "val", "bubbleSize")


def contents(shape: Element, package: Package, links: dict[str, Link]) -> Iterator[Block]:
    """What one shape shows. `links` are those of the part that it is in."""
    if (table := shape.find(".//{*}tbl")) is not None:
        yield from table_blocks(_rows(table))
    elif text := text_of(shape):
        yield Block(text)
    for each in shape.iter("{*}chart", "{*}relIds", "{*}oleObj", "{*}blip"):
        id = attribute(each, "id") or attribute(each, "dm") or attribute(each, "embed")
        yield from linked_contents(links[id], package) if id in links else ()


def linked_contents(link: Link, package: Package) -> Iterator[Block]:
    match link.kind:
        case "chart":
            yield from _chart(package.xml(link.part))
        case "chartEx":
            yield from _new_chart(package.xml(link.part))
        case "diagramData":
            yield Block(text_of(package.xml(link.part)))
        case "image":
            yield from figure(package.data(link.part))
        case "oleObject":
            yield unread("An object from another program is embedded in it, and was not read.")
        case _:
            yield from embedded(link.part, package.data(link.part))


def text_of(element: Element) -> str:
    """A line for each paragraph."""
    lines = []
    counts: Counter[int] = Counter()
    for paragraph in element.iter("{*}p"):
        if not (text := resolved("".join(map(_run, paragraph))).strip()):
            continue
        level = int(attribute(paragraph.find("{*}pPr"), "lvl") or 0)
        numbering = paragraph.find("{*}pPr/{*}buAutoNum")
        counts = Counter({above: count for above, count in counts.items() if above <= level})
        counts[level] = 0 if numbering is None else counts[level] + 1
        if numbering is not None:
            number = int(numbering.get("startAt", 1)) + counts[level] - 1
            style = _NUMBER_STYLES.get(numbering.get("type", "")[:7], "1")
            text = f"{list_number(number, style)}. {text}"
        lines.append(text)
    return "\n".join(lines)


def _run(run: Element) -> str:
    if tag(run) == "br":
        return "\n"
    if run.get("type") == "slidenum":
        return ""
    if tag(run) not in ("r", "fld"):
        return _equation(run)
    text, style = run.findtext("{*}t", ""), run.find("{*}rPr")
    text = as_drawn(text, attribute(run.find("{*}rPr/{*}latin"), "typeface"))
    if rise := float(attribute(style, "baseline").rstrip("%") or 0):
        text = marked(text, RAISED if rise > 0 else LOWERED)
    return marked(text, STRUCK if attribute(style, "strike") in ("sngStrike", "dblStrike") else "")


def _equation(part: Element) -> str:
    text = part.text or "" if tag(part) == "t" else "".join(map(_equation, part))
    return _EQUATION_PARTS.get(tag(part), "{}").format(text) if text else ""


def _rows(table: Element) -> Iterator[list[str]]:
    """Yield each row's cells. One that is merged downwards stands in each of its rows."""
    above: list[str] = []
    for row in table.iterfind("{*}tr"):
        cells: list[str] = []
        for at, cell in enumerate(row.iterfind("{*}tc")):
            if cell.get("vMerge") in ("1", "true") and at < len(above):
                cells.append(above[at])
            elif cell.get("hMerge") in ("1", "true") and cells:
                cells.append(COVERED)
            else:
                cells.append(text_of(cell))
        yield (above := cells)


def _chart(chart: Element) -> Iterator[Block]:
    """Its titles, and the data that was saved with it: a table for each set of categories."""
    yield Block(text_of(chart))
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for series in chart.iter("{*}ser"):
        name = " ".join(each.text or "" for each in series.iterfind("{*}tx//{*}v"))
        across = next(series.iterchildren("{*}cat", "{*}xVal"), None)
        columns = tables.setdefault(() if across is None else tuple(_points(across)), [])
        for values in series.iterchildren(*(f"{{*}}{each}" for each in _EXTRA_SERIES)):
            columns.append([f"{name} size" if tag(values) == "bubbleSize" else name])
            columns[-1] += _points(values)
    for categories, columns in tables.items():
        yield from table_blocks(zip_longest(["", *categories], *columns, fillvalue=""))


def _new_chart(chart: Element) -> Iterator[Block]:
    """A waterfall, a funnel or a treemap."""
    yield Block(text_of(chart))
    for data in chart.iter("{*}data"):
        columns = (["", *(point.text or "" for point in level)] for level in data.iter("{*}lvl"))
        yield from table_blocks(zip_longest(*columns, fillvalue=""))


def _points(data: Element) -> list[str]:
    """Empty points are left out of the file, and categories may have several levels."""
    written: dict[int, list[str]] = {}
    for point in data.iter("{*}pt"):
        written.setdefault(int(point.get("idx", 0)), []).insert(0, point.findtext("{*}v", ""))
    count = min(max(written, default=-1) + 1, 100 * len(written))
    texts = [" ".join(written.get(at, ())) for at in range(count)]
    if not (format := data.findtext(".//{*}formatCode")):
        return texts
    try:
        return displayed([(float(text) if text else None, format) for text in texts])
    except ValueError:  # such as #N/A
        return texts
