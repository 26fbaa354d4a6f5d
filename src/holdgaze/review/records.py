"""What `check` and `extract` give."""

from dataclasses import dataclass
from typing import Any

from holdgaze.core.records import Citation, Claim


@dataclass(frozen=True)
class Check:
    """A draft's claims, in order, each with its status."""

    claims: list[Claim]

    @property
    def citations(self) -> list[Citation]:
        return [*{(c.n, c.quote): c for claim in self.claims for c in claim.citations}.values()]

    def to_dict(self) -> dict[str, Any]:
        return {
            "claims": [claim.to_dict() for claim in self.claims],
            "citations": [citation.to_dict() for citation in self.citations],
        }


@dataclass(frozen=True)
class Cell:
    value: str | None  # None where the document doesn't say
    citations: list[Citation]

    def to_dict(self) -> dict[str, Any]:
        return {"value": self.value, "citations": [each.to_dict() for each in self.citations]}


@dataclass(frozen=True)
class Row:
    path: str
    cells: dict[str, Cell]  # by the column's name

    def to_dict(self) -> dict[str, Any]:
        return {"path": self.path, "cells": {k: cell.to_dict() for k, cell in self.cells.items()}}


@dataclass(frozen=True)
class Extraction:
    rows: list[Row]
    notes: list[str]  # such as the files that have no text, and so no row

    def to_dict(self) -> dict[str, Any]:
        return {"rows": [row.to_dict() for row in self.rows], "notes": self.notes}
