import json

import nbformat
import pytest
from conftest import passages_of, texts_of

from holdgaze import InputError, readers
from holdgaze.core.quotes import quotes_of
from holdgaze.core.records import Hit, values_of

FILLER = "".join(f"        step_{n} = {n} + self.offset\n" for n in range(30))
SOURCES = {
    "a.py": (
        "import os\n\n# Litres a minute.\n@cache\ndef flow():\n    return 12\n\n"
        f"class Pump:\n    def start(self):\n{FILLER}\n"
        "    def stop(self):\n        halt()\n\nrun()\n",
        {"import os": "", "Litres a": "flow", "halt()": "Pump > stop", "run()": ""},
    ),
    "a.js": (
        "/** Adds. */\nexport function add(a) {\n  return a;\n}\n"
        "const sub = (a) => {\n  go();\n};\n",
        {"Adds.": "add", "go()": "sub"},
    ),
    "a.ts": ("interface Tank {\n  size: number;\n}\n", {"size": "Tank"}),
    "a.go": (
        "package p\n\ntype Tank struct {\n\tsize int\n}\n\nfunc (t Tank) Fill() {\n\tpour()\n}\n",
        {"size int": "Tank", "pour()": "Fill"},
    ),
    "a.rs": ("#[test]\nfn fill() {\n    pour();\n}\n", {"#[test]": "fill"}),
    "a.c": ("static int *fill(int n)\n{\n  pour();\n}\n", {"pour()": "fill"}),
    "a.cpp": ("void Tank::fill() {\n  pour();\n}\n", {"pour()": "fill"}),
    "a.java": ("class Tank {\n  void fill() {}\n}\n", {"fill()": "Tank"}),
    "a.cs": ("class Tank {\n  void Fill() {}\n}\n", {"Fill()": "Tank"}),
    "a.rb": ("def fill\n  pour\nend\n", {"pour": "fill"}),
    "a.php": ("<?php\nfunction fill() {\n  pour();\n}\n", {"pour()": "fill"}),
    "a.sh": ("fill() {\n  pour\n}\n", {"pour": "fill"}),
    "a.sql": ("SELECT 1;\n\nSELECT 2;\n", {"SELECT 2": ""}),
    "a.toml": ("a = 1\n\n[t.east]\nb = 7\n[[pipe]]\nc = 2\n", {"7": "t.east", "c =": "pipe"}),
    "a.yaml": ("a: x\n# Big.\ntank:\n  size: 007\nopen: NO\n", {"Big": "tank", "NO": ""}),
    "broken.py": ("def (:\n  ok = 1\n", {"ok = 1": ""}),
}  # fmt: skip


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SOURCES)
def test_code_is_cut_at_its_definitions_and_each_line_is_placed(folder, name, line_end):
    source, titles = SOURCES[name]
    (folder / name).write_text(source, newline=line_end)
    passages, lines = passages_of(folder / name), source.split("\n")
    for words, title in titles.items():
        assert [each.title for each in passages if words in each.text] == [title]
    placed = {
        number: line.strip()
        for each in passages
        for line, number in zip(each.text.split("\n"), each.line_numbers, strict=True)
        if number and line.strip()
    }
    assert all(lines[number - 1].strip() == line for number, line in placed.items())
    assert placed.keys() >= {n for n, line in enumerate(lines, 1) if any(map(str.isalnum, line))}


def test_a_citation_has_the_lines_of_its_quote(folder):
    (folder / "a.py").write_text("x = 1\n\ndef flow():\n    # Ten a day.\n\n    return 10\n")
    hit = Hit(**values_of(passages_of(folder / "a.py")[-1]), score=1)
    assert hit.lines == (3, 6)
    assert quotes_of(hit)[-1].citation(1, 1).to_dict()["lines"] == [6, 6]


MARKDOWN = """# Boiler

## Größe

It holds 10^3 litres, at 5% loss.

1. Drain it.

2. Rinse it.

| Part | Cost |
| --- | --- |
| Seal | 4 |
| Valve | 19 |
"""
SAME = {
    "a.rst": """Boiler
======

Größe
-----

.. an old figure was 80

It holds 10\\ :sup:`3` *litres*, at |loss| loss.

#. Drain it.
#. Rinse it.

=====  ====
Part   Cost
=====  ====
Seal   4
Valve  19
=====  ====

.. |loss| replace:: 5%
""",
    "a.tex": r"""\documentclass{article}
\newcommand{\loss}{5\%}
\begin{document}
\section{Boiler}
\subsection{Gr\"o\ss e}
% an old figure was 80

It holds 10\textsuperscript{3} \emph{litres}, at \loss{} loss.
\begin{enumerate}
\item Drain it.
\item Rinse it.
\end{enumerate}
\begin{tabular}{l|r}
\hline
Part & Cost \\ \hline
Seal & 4 \\
Valve & \textbf{19} \\
\end{tabular}
\end{document}
""",
}


@pytest.mark.parametrize("name", SAME)
def test_markup_gives_the_passages_of_the_same_text_in_markdown(folder, name):
    (folder / "a.md").write_text(MARKDOWN)
    (folder / name).write_text(SAME[name])
    assert texts_of(folder / name) == texts_of(folder / "a.md")
    first = passages_of(folder / name)[0].lines[0]
    assert SAME[name].split("\n")[first - 1].startswith("It holds")
    assert readers.read(folder / name).tables[0].values[1] == [4, 19]


def test_markup_keeps_what_its_parser_does_not_know_and_includes_no_file(folder):
    (folder / "secret.txt").write_text("Hidden")
    (folder / "a.rst").write_text(
        ".. versionadded:: 2.1\n   Now quiet.\n\n.. include:: docs/secret.txt\n"
    )
    (folder / "a.tex").write_text(r"It takes \SI{5}{\metre} and $x^2$. \input{docs/secret.txt}")
    assert "Now quiet." in texts_of(folder / "a.rst")[0]
    assert texts_of(folder / "a.tex")[0].startswith(r"It takes \SI{5}{\metre} and $x^2$.")
    assert "Hidden" not in str(texts_of(folder / "a.rst") + texts_of(folder / "a.tex"))


def test_xml_keeps_its_records_apart_and_gives_a_table(folder):
    (folder / "a.xml").write_bytes(
        '<?xml version="1.0" encoding="ISO-8859-1"?>\n<stock site="Malmö">\n<parts>\n'
        '<part id="a"><name>Seal</name>\n<cost>4</cost></part>\n'
        '<part id="b"><name>Big <b>valve</b></name><cost>19</cost></part>\n</parts></stock>'.encode(
            "latin-1"
        )
    )
    assert [(each.text, each.lines) for each in passages_of(folder / "a.xml")] == [
        ("stock.site: Malmö", (2, 2)),
        ("part.id: a\npart.name: Seal\npart.cost: 4", (4, 5)),
        ("part.id: b\npart.name: Big valve\npart.cost: 19", (6, 6)),
    ]
    assert readers.read(folder / "a.xml").tables[0].values[2] == [4, 19]


def test_xml_reads_no_other_file_and_is_text_if_it_is_not_valid(folder):
    (folder / "secret.txt").write_text("Hidden")
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(folder / "secret.txt").as_uri()}">]>'
    (folder / "a.xml").write_text(f"{entity}<a>Shown &e;</a>")
    assert "Hidden" not in texts_of(folder / "a.xml")[0]
    (folder / "b.xml").write_text("<a>Nuts & bolts</a>")
    assert texts_of(folder / "b.xml") == ["<a>Nuts & bolts</a>"]
    assert "not valid XML" in readers.read(folder / "b.xml").remark


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.srt", "1\n00:00:01,000 --> 00:00:03,500\n<i>Shut the</i>\nvalve.\n\n"
         "2\n00:01:00,000 --> 00:01:02,000\nWait 5 minutes.\n"),
        ("a.vtt", "WEBVTT\n\nintro\n00:01.000 --> 00:03.500\nShut the\nvalve.\n\nNOTE no cue\n\n"
         "second\n01:00.000 --> 01:02.000 align:start\nWait <c.loud>5</c> minutes.\n"),
    ],
)  # fmt: skip
def test_subtitles_are_placed_in_time(folder, name, content):
    (folder / name).write_text(content)
    assert [(each.text, each.start_s, each.end_s) for each in passages_of(folder / name)] == [
        ("Shut the valve.", 1, 3.5),
        ("Wait 5 minutes.", 60, 62),
    ]


def test_a_notebook_gives_prose_code_and_results(folder):
    v4 = nbformat.v4
    printed = v4.new_output("stream", text="0.93\n")
    cells = [
        v4.new_markdown_cell("# Trial\n\nWe fit a line."),
        v4.new_code_cell("fit()\nprint(score)", outputs=[printed]),
        v4.new_markdown_cell("It fits."),
    ]
    nbformat.write(v4.new_notebook(cells=cells), folder / "a.ipynb")
    assert texts_of(folder / "a.ipynb") == [
        "Trial\nWe fit a line.",
        "Trial > Cell 2\nfit()\nprint(score)\n\n0.93",
        "Trial\nIt fits.",
    ]
    (folder / "b.ipynb").write_text("[1]")
    with pytest.raises(InputError, match="not a notebook"):
        readers.read(folder / "b.ipynb")


TICKETS = [{"id": n, "tags": [{"name": "x"}], "text": f"Fault {n}"} for n in range(5)]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, TICKETS)),
        "```jsonl\n# exported\n" + ",\n".join(map(json.dumps, TICKETS)) + "\n```\n",
        json.dumps({"data": {"tickets": TICKETS}}),
        json.dumps({f"t{each['id']}": each for each in TICKETS}),
        "// exported\n" + json.dumps(TICKETS)[:-1] + ", /* no more */ ]",
    ],
)
def test_a_json_record_is_never_mixed_with_another(folder, content):
    (folder / "a.json").write_text(content)
    assert [text[-7:] for text in texts_of(folder / "a.json")] == [e["text"] for e in TICKETS]


def test_a_stray_quote_in_a_csv_costs_no_other_row_its_cells(folder):
    (folder / "a.csv").write_text('Part,Note\nHose,"one,\ntwo"\nPipe,"3" bore\nTap,"cold,\nhot"\n')
    assert texts_of(folder / "a.csv") == [
        "Part | Note\nHose | one, two\nPipe | 3 bore\nTap | cold, hot"
    ]


def test_a_markdown_row_wider_than_its_header_loses_nothing(folder):
    (folder / "a.md").write_text("| A | B |\n|---|---|\n| `x | y` | 1 |\n| p | q | **r** |\n")
    assert texts_of(folder / "a.md") == ["A | B\nx | y | 1\np | q | r"]
