"""What anydoc misreads or passes over in any OpenDocument file."""

from collections.abc import Iterator, Mapping

from lxml import etree
from openpyxl.utils.datetime import from_excel

from holdgaze.core.errors import InputError
from holdgaze.core.records import Block
from holdgaze.readers.blocks import comment, table_blocks, unread
from holdgaze.readers.marks import LOWERED, RAISED, STRUCK, marked, resolved, tick_box
from holdgaze.readers.office.package import Element, Package, attribute, beside, tag
from holdgaze.readers.office.tree import LOCKED

_HIDDEN = "hidden"


def namespace(name: str) -> str:
    return f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"


def require_unlocked(package: Package) -> None:
    listing = "META-INF/manifest.xml"
    if listing in package and b"encryption-data" in package.data(listing):
        raise InputError(LOCKED)


def marks_of(styles: Element, package: Package) -> dict[str, str]:
    """By the name of each style that raises, lowers, strikes out or hides its text."""
    marks: dict[str, str] = {}
    named = (
        package.xml("styles.xml").findall("{*}styles/{*}style") if "styles.xml" in package else []
    )
    for each in (*named, *styles.iterfind("{*}style")):
        name, style = attribute(each, "name"), each.find("{*}text-properties")
        position = attribute(style, "text-position")
        marks[name] = marks.get(attribute(each, "parent-style-name"), "")
        if attribute(style, "display") == "none":
            marks[name] = _HIDDEN
        elif position and not position.startswith("0"):
            marks[name] = LOWERED if position.startswith(("sub", "-")) else RAISED
        elif attribute(style, "text-line-through-style") not in ("", "none"):
            marks[name] = STRUCK
    return marks


def mark(root: Element, marks: Mapping[str, str]) -> None:
    for span in [*root.iter("{*}span")]:
        if (own := marks.get(attribute(span, "style-name"), "")) == _HIDDEN:
            replace_with_text(span, "")
        else:
            span.text = marked(span.text or "", own)


def content(package: Package) -> Element:
    """With raised and lowered text marked, and what was chosen in forms written out."""
    require_unlocked(package)
    root = package.xml("content.xml")
    for styles in root.iterfind("{*}automatic-styles"):
        mark(root, marks_of(styles, package))
    controls = {attribute(each, "id"): each for each in root.iterfind(".//{*}form/*")}
    for control in [*root.iter("{*}control")]:
        replace_with_text(control, _chosen(controls.get(attribute(control, "control"))))
    for field in [*root.iter("{*}fieldmark")]:
        replace_with_text(field, _chosen_in_words_field(field))
    for number in [*root.iter("{*}page-number")]:
        replace_with_text(number, "")
    return root


def _chosen(control: Element | None) -> str:
    if control is None:
        return ""
    if tag(control) in ("checkbox", "radio"):
        is_on = attribute(control, "current-state") == "checked"
        is_on |= attribute(control, "current-selected") == "true"
        return tick_box(is_on) + attribute(control, "label")
    options = (each for each in control if attribute(each, "current-selected") == "true")
    chosen = ", ".join(attribute(each, "label") for each in options)
    return chosen or attribute(control, "current-value") or attribute(control, "label")


def _chosen_in_words_field(field: Element) -> str:
    """A tick box or a drop-down that came from Word."""
    values = [(attribute(each, "name"), attribute(each, "value")) for each in field]
    if attribute(field, "type").endswith("CHECKBOX"):
        return tick_box(("Checkbox_Checked", "true") in values)
    entries = [value for name, value in values if name == "Dropdown_ListEntry"]
    return "".join(entries[int(dict(values).get("Dropdown_Selected", 0)) :][:1])


def comment_of(annotation: Element, on: str = "") -> Block:
    return comment(" ".join(paragraphs(annotation)), annotation.findtext("{*}creator", ""), on)


def embedded_object(link: Element, package: Package) -> Iterator[Block]:
    """A chart gives its titles and its data, and any other object its text."""
    if (part := beside("content.xml", attribute(link, "href") + "/content.xml")) not in package:
        yield unread("An object from another program is embedded in it, and was not read.")
        return
    root = package.xml(part)
    if root.find(".//{*}date-scale") is not None:  # whose days are saved as Excel's numbers
        for cell in root.iterfind(".//{*}table-rows/*/{*}table-cell[1]"):
            if day := attribute(cell, "value"):
                cell[0].text = str(from_excel(float(day))).removesuffix(" 00:00:00")
    tables = [
        block
        for table in root.iter("{*}table")
        for block in table_blocks(
            [" ".join(paragraphs(cell)) for cell in row] for row in table.iter("{*}table-row")
        )
    ]
    etree.strip_elements(root, "{*}table")
    yield Block("\n".join(paragraphs(root)) or root.findtext(".//{*}annotation", ""))
    yield from tables


def paragraphs(root: Element) -> Iterator[str]:
    for space in root.iter("{*}s", "{*}tab", "{*}line-break"):
        space.text = " "
    for each in root.iter("{*}p", "{*}h"):
        yield from filter(None, [" ".join(resolved("".join(each.itertext())).split())])


def replace_with_text(element: Element, text: str) -> None:
    parent, before, rest = element.getparent(), element.getprevious(), text + (element.tail or "")
    if before is None:
        parent.text = (parent.text or "") + rest
    else:
        before.tail = (before.tail or "") + rest
    parent.remove(element)
