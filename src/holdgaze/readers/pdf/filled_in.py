"""What was added to a page: the values of its form, and comments."""

from collections.abc import Iterator
from dataclasses import replace

from holdgaze.core.records import Region
from holdgaze.readers.blocks import comment
from holdgaze.readers.layout import Run, holds
from holdgaze.readers.marks import TICKED, UNTICKED
from holdgaze.readers.pdf.text_layer import TextLayer, box_of

_NO_COMMENTS = ("link", "popup", "widget")
_TYPE_SIZE = 12  # points, at most, for a value in a tall field


def with_form_values(layer: TextLayer) -> list[Run]:
    """Each value is a run where its field is, so that it is read beside its label."""
    runs = list(layer.runs)
    for field in (each for each in layer.parsed.form_fields or () if each.rect):
        box = box_of(field.rect)
        if field.type in ("checkbox", "radio", "radiobutton"):
            value = TICKED if field.checked else UNTICKED
        elif "button" in field.type:
            continue
        else:
            value = ", ".join(field.selected_options or ()) or field.value or ""
        if value := " ".join(value.split()):
            # What the field draws of itself, such as a list of all its options.
            runs = [run for run in runs if not holds(box, run.box) or run.box[0] < box[0] - 2]
            near = min(runs, key=lambda run: abs(run.middle - (box[1] + box[3]) / 2), default=None)
            runs.append(Run(value, box, min(near.size if near else _TYPE_SIZE, _TYPE_SIZE)))
    return runs


def comments(layer: TextLayer) -> Iterator[Run]:
    for each in layer.parsed.annotations or ():
        if each.rect and each.contents and each.subtype not in _NO_COMMENTS:
            block, box = comment(each.contents, each.title or ""), box_of(each.rect)
            region = Region(0, len(block.text), layer.frame.fractions(box))
            yield Run("", box, 1.0, block=replace(block, page=layer.number, regions=(region,)))
