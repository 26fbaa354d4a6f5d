"""Web pages, with the pictures saved beside them. Nothing is fetched."""

from base64 import b64encode
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

from bs4 import BeautifulSoup
from docling.backend.html_backend import HTMLDocumentBackend
from docling.datamodel.backend_options import HTMLBackendOptions
from docling.datamodel.base_models import InputFormat

from holdgaze.core.records import Block, Document
from holdgaze.readers.blocks import LinkedPictures
from holdgaze.readers.docling_tree import convert


def read(path: Path, *, confined: bool = False) -> Document:
    pictures = LinkedPictures(path.parent, confined)
    blocks = _blocks(path.read_bytes(), pictures.load)
    return Document(blocks, attachments=pictures.names)


def _blocks(source: bytes, load_picture: Callable[[str], bytes | None]) -> list[Block]:
    page = BeautifulSoup(source, "html.parser")
    if page.title and page.h1 and page.h1.get_text().strip() == page.title.get_text().strip():
        page.title.decompose()
    for menu in page.select("nav, [role=navigation]"):  # they repeat on every page of a site
        menu.decompose()
    for image in page.select("img[src]"):
        if jpeg := load_picture(str(image["src"])):
            image["src"] = f"data:image/jpeg;base64,{b64encode(jpeg).decode()}"
    # With fetching off, docling loads only the `data:` pictures.
    options = HTMLBackendOptions(
        fetch_images=True,
        enable_remote_fetch=False,
        enable_local_fetch=False,
    )
    return convert(
        BytesIO(page.encode("utf-8-sig")), InputFormat.HTML, HTMLDocumentBackend, options
    )
