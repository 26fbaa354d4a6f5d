"""An Office, OpenDocument or EPUB file: a zip of XML parts."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from io import BytesIO
from pathlib import Path
from shutil import copyfileobj
from typing import IO, Any, NamedTuple, TypeAlias
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

from holdgaze.core.errors import InputError
from holdgaze.readers import limits
from holdgaze.readers.marks import LOWERED, RAISED

Element: TypeAlias = Any  # lxml's
SCRIPTS = {"superscript": RAISED, "subscript": LOWERED}
_STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_TRANSITIONAL = rb"http://schemas.openxmlformats.org/\1/2006/"


class Link(NamedTuple):
    kind: str  # the last word of the relationship's type, such as `chart`
    part: str


def count_pages(path: Path) -> int:
    """For the deadline, each picture in the zip is a page that may need OCR."""
    with opened(path) as package:
        pictures = sum(name.lower().endswith((".png", ".jpg", ".jpeg")) for name in package.names)
    return min(pictures, limits.PAGES)


@contextmanager
def opened(path: Path) -> Iterator["Package"]:
    limits.require_sound_archive(path)
    with closing(ZipFile(path)) as archive:
        yield Package(archive)


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self.names = archive.namelist()
        self._by_name = {name.lower(): name for name in self.names}  # case doesn't count in a link

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._by_name

    def stream(self, part: str) -> IO[bytes]:
        if part not in self:
            raise InputError(f"It is damaged: it has no {part}. Get a new copy.")
        return self._archive.open(self._by_name[part.lower()])

    def data(self, part: str) -> bytes:
        with self.stream(part) as content:
            return content.read()

    def xml(self, part: str) -> Element:
        parser = etree.XMLParser(resolve_entities=False, huge_tree=True, remove_comments=True)
        return etree.fromstring(self.data(part), parser)

    def links(self, part: str = "") -> dict[str, Link]:
        """The parts that an Office part refers to, by id. With no part, the package's own."""
        folder, name = posixpath.split(part)
        if (listing := posixpath.join(folder, "_rels", f"{name}.rels")) not in self:
            return {}
        found = {
            each.get("Id"): Link(
                posixpath.basename(each.get("Type")), beside(part, each.get("Target"))
            )
            for each in self.xml(listing)
            if each.get("TargetMode") != "External"
        }
        return {id: link for id, link in found.items() if link.part in self}

    def linked(self, part: str, *kinds: str) -> list[str]:
        return [*dict.fromkeys(to for kind, to in self.links(part).values() if kind in kinds)]

    def main_part(self) -> str:
        if not (parts := self.linked("", "officeDocument")):
            raise InputError("It is damaged, or not an Office file. Get a new copy.")
        return parts[0]

    def with_parts(self, changed: Mapping[str, Element]) -> bytes:
        with ZipFile(copy := BytesIO(), "w") as written:
            new = {self._by_name[name.lower()]: tree for name, tree in changed.items()}
            for name in self._by_name.values():
                if name in new:
                    written.writestr(name, etree.tostring(new[name], encoding="utf-8"))
                else:
                    with self._archive.open(name) as source, written.open(name, "w") as target:
                        copyfileobj(source, target)
        return copy.getvalue()

    def transitional(self) -> BytesIO | None:
        """If it was saved as Strict Open XML, a copy with the namespaces that libraries know."""
        if not _STRICT.search(self.data("_rels/.rels")):
            return None
        with ZipFile(copy := BytesIO(), "w") as written:
            for name in self._by_name.values():
                written.writestr(name, _STRICT.sub(_TRANSITIONAL, self.data(name)))
        return copy


def beside(part: str, link: str) -> str:
    return posixpath.normpath(posixpath.join("/", part, "..", unquote(link))).lstrip("/")


def tag(element: Element) -> str:
    """Its name. Namespaces are passed over, since the Strict and the usual ones differ."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str:
    """Empty if it, or the element, is absent. One in a namespace comes first, as `r:id` must."""
    if element is None:
        return ""
    values = (value for key, value in element.attrib.items() if key.endswith("}" + name))
    return str(next(values, None) or element.get(name, ""))


def is_on(switch: Element) -> bool:
    return attribute(switch, "val") not in ("0", "false", "off")


def without_fallbacks(root: Element) -> Element:
    """New features are saved twice, the second time as a picture or in an older form."""
    etree.strip_elements(root, "{*}Fallback", with_tail=False)
    return root
