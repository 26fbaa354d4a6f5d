"""XML, as `path: value` lines that know their place in the file. Records are kept apart."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lxml import etree

from holdgaze.core.errors import first_line
from holdgaze.core.records import Block, Document
from holdgaze.core.tables import Cells, typed_tables
from holdgaze.readers import limits
from holdgaze.readers.blocks import END_OF_SECTIONS, numbered
from holdgaze.readers.office.package import Element, tag
from holdgaze.readers.text import decode

_PATH_PARTS = 3


def read(path: Path) -> Document:
    # Only the file's own entities, which libxml2 keeps from multiplying.
    parser = etree.XMLParser(resolve_entities="internal", remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(path.read_bytes().lstrip(b" \r\n\t"), parser)
    except etree.XMLSyntaxError as error:
        remark = f"It was read as plain text, since it is not valid XML ({first_line(error)})."
        return Document([numbered(decode(path).text, 1)], remark=remark)
    blocks: list[Block] = []
    records: dict[str, list[dict[str, str]]] = {}
    for name, fields in _groups(root, ()):
        own = [(key, value, line) for key, value, line in fields if value]
        text = "\n".join(f"{key}: {value}" for key, value, _ in own)
        if text:
            blocks += [END_OF_SECTIONS, Block(text, lines=[line for _, _, line in own])]
        record = {key.removeprefix(f"{name}."): value for key, value, _ in own}
        if name and len(record) == len(own):
            records.setdefault(name, []).append(record)
        elif name:  # it has a list of its own, and a table of the others would be short of it
            records.setdefault(name, []).append({})
    tables = [_table(name, rows) for name, rows in records.items() if all(rows)]
    narrow = [each for each in tables if len(each.rows[0]) <= limits.COLUMNS]
    return replace(Document(blocks), tables=[*typed_tables(narrow)])


def _groups(
    element: Element, above: tuple[str, ...]
) -> Iterator[tuple[str, list[tuple[str, str, int]]]]:
    """Each outermost record under its tag, and what lies between them under no name."""
    counts = Counter(child.tag for child in element)
    if _is_text(element) or not any(len(child) or child.attrib for child in element):
        yield "", [*_fields(element, above)]
        return
    path, loose = (*above, tag(element)), [*_attributes(element, (*above, tag(element)))]
    for child in element:
        if _is_text(child) and not (child.attrib and counts[child.tag] > 1):
            loose += _fields(child, path)
            continue
        yield "", loose
        loose = []
        if counts[child.tag] > 1:
            yield tag(child), [*_fields(child, ())]
        else:
            yield from _groups(child, path)
    yield "", loose


def _fields(element: Element, above: tuple[str, ...]) -> Iterator[tuple[str, str, int]]:
    path = (*above, tag(element))
    yield from _attributes(element, path)
    if _is_text(element):
        text = " ".join(" ".join(element.itertext()).split())
        yield ".".join(path[-_PATH_PARTS:]), text, element.sourceline
    else:
        for child in element:
            yield from _fields(child, path)


def _attributes(element: Element, path: tuple[str, ...]) -> Iterator[tuple[str, str, int]]:
    for name, value in element.attrib.items():
        key = ".".join((*path, etree.QName(name).localname)[-_PATH_PARTS:])
        yield key, " ".join(value.split()), element.sourceline


def _is_text(element: Element) -> bool:
    """A value, or prose with tags inside it."""
    texts = (element.text, *(child.tail for child in element))
    return not len(element) or any(text and text.strip() for text in texts)


def _table(name: str, records: list[dict[str, str]]) -> Cells:
    keys = [*dict.fromkeys(key for record in records for key in record)][: limits.COLUMNS + 1]
    return Cells([keys, *([each.get(key, "") for key in keys] for each in records)], caption=name)
