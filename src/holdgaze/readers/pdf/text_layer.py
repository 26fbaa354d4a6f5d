"""The typed text of each page, turned upright."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from liteparse import LiteParse

from holdgaze.core.tracks import Box
from holdgaze.readers.layout import Frame, Run

_PAGES_AT_ONCE = 50
_BOLD_FONT = re.compile(r"bold|black|heavy|demi|[A-Z]BX", re.IGNORECASE)


@dataclass(frozen=True)
class TextLayer:
    """Boxes are in points, in `frame`."""

    number: int
    frame: Frame
    runs: Sequence[Run]
    sideways: Sequence[Run]  # stamps in the margin, watermarks, labels of axes
    parsed: Any  # liteparse's page, for its tables

    @property
    def words(self) -> list[Run]:
        words = (word for item in self.parsed.text_items for word in item.words or [item])
        return [Run(word.text, box_of(word), max(word.height, 1.0)) for word in words]


def text_layers(path: Path, pages: int) -> Iterator[TextLayer]:
    """A page that liteparse fails on is left out."""
    for first in range(1, pages + 1, _PAGES_AT_ONCE):
        numbers = range(first, min(first + _PAGES_AT_ONCE, pages + 1))
        parsed = _parse(path, numbers, {})
        # liteparse scrambles text that isn't upright, so such pages are read again, turned.
        turned = {page.page_num: turns for page in parsed if (turns := _turns(page))}
        for page in _parse(path, numbers, turned) if turned else parsed:
            items = [item for item in page.text_items if item.text.strip()]
            yield TextLayer(
                page.page_num,
                Frame(page.width, page.height, turned.get(page.page_num, 0)),
                [_run(item) for item in items if _is_level(item)],
                [_run(item) for item in items if not _is_level(item)],
                page,
            )


def box_of(item: Any) -> Box:
    return item.x, item.y, item.x + item.width, item.y + item.height


def _parse(path: Path, numbers: range, turned: Mapping[int, int]) -> Any:
    parser = LiteParse(
        ocr_enabled=False,  # its own would download data
        quiet=True,
        target_pages=f"{numbers[0]}-{numbers[-1]}",
        page_orientation_corrections=[(number, 90 * turns) for number, turns in turned.items()],
        continue_on_page_error=True,
        extract_blocks=True,
        extract_links=False,
        extract_annotations=True,
        extract_form_fields=True,
        keep_headers_footers=True,  # or it takes rows near the edge out of their tables
        preserve_very_small_text=True,
        extract_text_metadata=True,
        emit_word_boxes=True,
    )
    return parser.parse(path).pages


def _turns(page: Any) -> int:
    characters: Counter[int] = Counter()
    for item in page.text_items:
        if abs((item.rotation + 45) % 90 - 45) < 5:  # not a diagonal watermark
            characters[round(item.rotation / 90) % 4] += len(item.text)
    return max(characters, key=characters.__getitem__, default=0)


def _is_level(item: Any) -> bool:
    return bool(abs((item.rotation + 180) % 360 - 180) < 5)


def _run(item: Any) -> Run:
    bold = (item.font_weight or 0) >= 650 or bool(_BOLD_FONT.search(item.font_name or ""))
    return Run(item.text.strip(), box_of(item), max(item.font_height or item.height, 1.0), bold)
