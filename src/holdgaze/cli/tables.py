"""Tables of scores."""

from collections.abc import Mapping

from rich import box
from rich.table import Table


def table(first: str, *headings: str) -> Table:
    made = Table(first, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in headings:
        made.add_column(heading, justify="right")
    return made


def interval(estimate: Mapping[str, float], sign: str = "") -> str:
    return f"{estimate['mean']:{sign}.1f} [{estimate['low']:.1f}, {estimate['high']:.1f}]"
