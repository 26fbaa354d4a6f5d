"""How each reader's time and memory grow with ten times the input, and how quickly it refuses.

python benchmarks/reader_scale.py [SUFFIX ...]

Each file is read and cut into passages in a process of its own. A token is four characters.
"""

import json
import mailbox
import multiprocessing
import resource
import shutil
import subprocess
import sys
import time
import zipfile
from email.message import EmailMessage
from pathlib import Path
from tempfile import TemporaryDirectory

import docx
import nbformat
import openpyxl
import pptx
from reportlab.pdfgen.canvas import Canvas
from shared import peak_gb

from holdgaze import HoldgazeError, readers
from holdgaze.indexing.chunking import Chunker
from holdgaze.indexing.worker import collect_seldom
from holdgaze.readers import limits

USUAL = 500  # sections, records or messages
CAP = 2 * 1024**3  # bytes of data, for a refusal


def line(n):
    return f"Pump {n} was serviced in week {n % 52}, and its seal was replaced at {n * 7} hours."


def text(each, before="", after="", between=""):
    def write(path, count):
        path.write_text(before + between.join(map(each, range(count))) + after, "utf-8")

    return write


def word(path, count):
    document = docx.Document()
    last = document.add_paragraph()  # python-docx adds at the end in quadratic time
    for n in range(count):
        last.insert_paragraph_before(f"Pump {n}", "Heading 1")
        last.insert_paragraph_before(line(n))
    document.save(path)


def slides(path, count):
    deck = pptx.Presentation()
    for n in range(count // 10):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = f"Pump {n}", line(n)
    deck.save(path)


def sheet(path, count):
    book = openpyxl.Workbook()
    book.active.append(["Pump", "Cost", "Day"])
    for n in range(2, 10 * count):
        book.active.cell(n, 1, f"pump {n}")
        book.active.cell(n, 2, n * 1.37).number_format = "#,##0.00"
        book.active.cell(n, 3, 40_000 + n % 900).number_format = "d mmm yyyy"
    book.save(path)


def pdf(path, count):
    canvas = Canvas(str(path))
    for n in range(2 * count):
        canvas.drawString(40, 800 - 15 * (n % 50), line(n))
        if n % 50 == 49:
            canvas.showPage()
    canvas.save()


def message(subject, body):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "depot@example.com", subject
    mail.set_content(body)
    return mail


def mbox(path, count):
    box = mailbox.mbox(path)
    for n in range(count):
        box.add(message("Re: Pumps", f"{line(n)}\n\n> {line(n - 1)}"))
    box.close()


def archive(path, count):
    with zipfile.ZipFile(path, "w") as written:
        for n in range(count):
            written.writestr(f"{n}.txt", line(n))


def epub(path, count):
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("META-INF/container.xml", '<c><rootfile full-path="book.opf"/></c>')
        items = (f'<item id="{n}" href="{n}.html"/><itemref idref="{n}"/>' for n in range(count))
        book.writestr("book.opf", f"<package>{''.join(items)}</package>")
        for n in range(count):
            book.writestr(f"{n}.html", f"<p>{line(n)}</p>")


def notebook(path, count):
    cells = [nbformat.v4.new_code_cell(f"print({line(n)!r})") for n in range(count)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


def converted(write, suffix):
    def convert(path, count):
        write(source := path.with_suffix(suffix), count)
        command = ["soffice", "--headless", "--convert-to", path.suffix[1:], source.name]
        subprocess.run(command, cwd=path.parent, check=True, capture_output=True)

    return convert


def cue(n):
    return f"{n}\n{n // 3600:02}:{n // 60 % 60:02}:{n % 60:02},000 --> 09:00:00,000\n{line(n)}\n\n"


WRITERS = {
    "txt": text(lambda n: f"{line(n)}\n" * 10),
    "text": text(lambda n: "泵在五月更换了密封圈并且运行正常没有问题" * 2),  # with no space or stop
    "md": text(lambda n: f"# Pump {n}\n\n{line(n)}\n\n"),
    "rst": text(lambda n: f"Pump {n}\n==========\n\n{line(n)}\n\n"),
    "tex": text(lambda n: f"\\section{{Pump {n}}}\n{line(n)}\n\n"),
    "html": text(lambda n: f"<h1>Pump {n}</h1><div><p>{line(n)}</p></div>"),
    "csv": text(lambda n: f'{n},"{line(n)}\n' if n % 9 else f"{n},a\n" * 40, "Pump,Note\n"),
    "jsonl": text(lambda n: json.dumps({"pump": n, "note": line(n)}) + "\n"),
    "xml": text(lambda n: f"<pump id='{n}'><note>{line(n)}</note></pump>\n", "<all>", "</all>"),
    "yaml": text(lambda n: f"pump{n}:\n  note: {line(n)}\n"),
    "toml": text(lambda n: f"[pump{n}]\nnote = '{line(n)}'\n"),
    "py": text(lambda n: f"# {line(n)}\ndef pump_{n}():\n    return {n}\n\n"),
    "srt": text(cue),
    "ipynb": notebook,
    "eml": lambda path, n: path.write_bytes(bytes(message("A", "\n\n".join(map(line, range(n)))))),
    "mbox": mbox,
    "zip": archive,
    "epub": epub,
    "pdf": pdf,
    "docx": word,
    "pptx": slides,
    "xlsx": sheet,
}
if shutil.which("soffice"):
    WRITERS |= dict.fromkeys(("odt", "rtf", "doc"), converted(word, ".docx"))
    WRITERS |= dict.fromkeys(("odp", "ppt"), converted(slides, ".pptx"))
    WRITERS |= dict.fromkeys(("ods", "xls"), converted(sheet, ".xlsx"))


def read(path):
    document = readers.read(path)
    count = len([*Chunker(lambda each: len(each) // 4, 256).passages(document)])
    if document.holds_files:
        with TemporaryDirectory() as folder:
            count += sum(map(read, [each.write(Path(folder)) for each in readers.members_of(path)]))
    return count


def measure(path):
    """The best of three, so without the imports."""
    collect_seldom()  # as a reader's process does
    times = []
    for _ in range(3):
        started = time.perf_counter()
        assert read(path)
        times.append(time.perf_counter() - started)
    return min(times), peak_gb()


def refuse(path):
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    started = time.perf_counter()
    try:
        reason = readers.refusal(path) or f"NOT REFUSED: {read(path)} passages"
    except HoldgazeError as error:
        reason = str(error)
    return time.perf_counter() - started, peak_gb(), reason


def past_the_limits(folder):
    with zipfile.ZipFile(folder / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
        for n in range(33):
            bomb.writestr(f"{n}.txt", bytes(limits.UNPACKED_BYTES // 32))
    for suffix in ("docx", "xlsx", "pptx", "odt", "ods", "epub"):
        shutil.copy(folder / "bomb.zip", folder / f"bomb.{suffix}")
    archive(folder / "many.zip", limits.MEMBERS + 1)
    (folder / "deep.html").write_text("<div>" * 10**6)
    (folder / "deep.json").write_text("[" * 10**6)
    with (folder / "long.eml").open("wb") as file:
        file.truncate(limits.TEXT_FILE_BYTES + limits.MIB)
    return sorted(folder.iterdir())


def alone(function, path):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, [path])


if __name__ == "__main__":
    for suffix in sys.argv[1:] or WRITERS:
        results = []
        for count in (USUAL, 10 * USUAL):
            with TemporaryDirectory() as scratch:
                WRITERS[suffix](file := Path(scratch, f"file.{suffix}"), count)
                results.append(alone(measure, file))
        (small, _), (large, peak) = results
        print(
            f"{suffix:6} {small:6.3f} s {large:6.2f} s {large / small:5.1f} x {peak:.2f} GB",
            flush=True,
        )
    with TemporaryDirectory() as scratch:
        for file in past_the_limits(Path(scratch)) if len(sys.argv) == 1 else ():
            print("{:10} {:.2f} s {:.2f} GB {}".format(file.name, *alone(refuse, file)), flush=True)
