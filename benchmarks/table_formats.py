"""The same tables, saved in each format, against their Markdown.

    uv run python benchmarks/table_formats.py FOLDER [--show]

FOLDER has Markdown files with tables. A cell agrees if it has the same typed value, in the same
row, under the same name. "As filed" gives a currency sign and a closing bracket their own cells.
"""

import re
import sys
from collections import Counter
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

import docx
from reportlab.lib.pagesizes import A3
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

from holdgaze import readers
from holdgaze.evaluate.intervals import interval, resampled

FIGURE = re.compile(r"(\$?) ?(\(?-?[\d.,]+) ?(\)?%?)")


def as_filed(rows):
    def parts(cell):
        return figure.groups() if (figure := FIGURE.fullmatch(cell)) else ("", cell, "")

    return [[row[0], *(part for cell in row[1:] for part in parts(cell))] for row in rows]


def write_html(path, rows):
    lines = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    path.write_text(f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>", "utf-8")


def write_docx(path, rows):
    table = (document := docx.Document()).add_table(len(rows), len(rows[0]))
    for written, row in zip(table.rows, rows, strict=True):
        for cell, text in zip(written.cells, row, strict=True):
            cell.text = text
    document.save(path)


def write_pdf(path, rows, rules=()):
    """Long texts wrap, and figures stand on the right."""
    left, right = (ParagraphStyle("cell", fontSize=8, leading=10, alignment=n) for n in (0, 2))
    longest = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths = [200, *(min(14 + 5 * length, 100) for length in longest[1:])]
    cells = [[Paragraph(escape(c), right if at else left) for at, c in enumerate(r)] for r in rows]
    SimpleDocTemplate(str(path), pagesize=A3[::-1]).build([Table(cells, widths, style=rules)])


WRITERS = {
    "HTML": ("html", write_html),
    "Word": ("docx", write_docx),
    "PDF with a grid": (
        "pdf",
        lambda *given: write_pdf(*given, [("GRID", (0, 0), (-1, -1), 0.5, "black")]),
    ),
    "PDF with no rules": ("pdf", write_pdf),
}


def cells_of(path):
    return Counter(
        (column.name, row, value)
        for data in readers.read(path).tables
        for column, values in zip(data.table.columns, data.values, strict=True)
        for row, value in enumerate(values)
        if value is not None
    )


def grid_of(file):
    lines = [line for line in file.read_text("utf-8").splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in [lines[0], *lines[2:]]]


if __name__ == "__main__":
    files = sorted(Path(sys.argv[1]).glob("*.md"))
    expected = [*map(cells_of, files)]
    sizes = [cells.total() for cells in expected]
    print(f"{len(files)} tables, {sum(sizes)} cells")
    for name, (suffix, write) in WRITERS.items():
        for layout, laid_out in (("as it is", list), ("as filed", as_filed)):
            agreeing = []
            for file, cells in zip(files, expected, strict=True):
                with TemporaryDirectory() as folder:
                    write(saved := Path(folder, f"table.{suffix}"), laid_out(grid_of(file)))
                    agreeing.append((cells & (found := cells_of(saved))).total())
                if "--show" in sys.argv and cells - found:
                    print(" ", file.name, [*cells - found][:2], [*found - cells][:2])
            share = interval(resampled(agreeing) / resampled(sizes))
            print("{}, {}: {mean:.1f} [{low:.1f}, {high:.1f}]".format(name, layout, **share))
