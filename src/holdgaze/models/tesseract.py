"""Reading lines in Cyrillic, Arabic, Korean and other scripts, where Tesseract is installed."""

import io
import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from shutil import which
from statistics import fmean
from tempfile import TemporaryDirectory
from threading import Lock
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.core import get_global
from cachetools import TTLCache, cached
from PIL import Image, ImageOps

from holdgaze.core.pictures import Picture

_READ_ALREADY = {"Latin", "Simplified", "Traditional", "Japanese", "Han", ""}
_SAME_SCRIPT = {"Hangul": "Korean", "Bangla": "Bengali", "Odia": "Oriya"}
_MOST_SCRIPTS = 6  # that are tried on one picture
_SAMPLE_LINES = 8
_SURE, _RIGHT_SCRIPT = 0.85, 0.7  # mean confidences
_MARGIN = 10  # pixels
_SECONDS = 120
_WORD_LEVEL = "5"


class Reading(NamedTuple):
    text: str
    confidence: float


def read(lines: Sequence[Picture], telling: Sequence[Picture]) -> list[Reading] | None:
    """Each picture is one line. All are read in the script of the `telling` ones."""
    if not (known := languages()):
        return None
    sample = sorted(telling, key=lambda line: -line.width / line.height)[:_SAMPLE_LINES]
    guess, fits = _script_of(sample), {}
    for script in sorted(known, key=lambda each: each != guess)[:_MOST_SCRIPTS]:
        fits[script] = fmean(each.confidence for each in _read(sample, known[script]))
        if fits[script] >= _SURE:
            break
    best = max(fits, key=fits.__getitem__)
    return _read(lines, known[best]) if fits[best] >= _RIGHT_SCRIPT else None


def installed() -> str:
    return " ".join(sorted({code for codes in languages().values() for code in codes}))


@cached(TTLCache(1, ttl=60), lock=Lock())  # a server notices one that is installed while it runs
def languages() -> dict[str, list[str]]:
    """Those that are installed, by script, each with English for the Latin words among them."""
    codes = _run(["--list-langs"], b"").splitlines()[1:] if which("tesseract") else []
    by_script: dict[str, list[str]] = {}
    for code in codes:
        if (script := _script(code)) not in _READ_ALREADY:
            by_script.setdefault(_SAME_SCRIPT.get(script, script), []).append(code)
    return {script: own + ["eng"] * ("eng" in codes) for script, own in by_script.items()}


def _script(code: str) -> str:
    """Of a language such as `rus`, or of a model for a whole script, such as `script/Cyrillic`."""
    if (name := code.rpartition("/")[2]) in Locale("en").scripts.values():
        return name
    with suppress(UnknownLocaleError, ValueError, KeyError):
        likely = get_global("likely_subtags")[get_global("language_aliases").get(code, code)]
        return str(Locale("en").scripts[likely.split("_")[1]])
    return ""


def _script_of(lines: Sequence[Picture]) -> str:
    page = Image.new("L", (max(e.width for e in lines), sum(e.height for e in lines)), "white")
    top = 0
    for line in lines:
        page.paste(line, (0, top))
        top += line.height
    report = _run(["-", "-", "--psm", "0", "-c", "min_characters_to_try=5"], _tiff([page]))
    script = "".join(re.findall(r"Script: (\w+)", report))
    return _SAME_SCRIPT.get(script, script)


def _read(lines: Sequence[Picture], codes: Sequence[str]) -> list[Reading]:
    # Only the table has confidences, and only the text has Korean's spaces right.
    options = ["-l", "+".join(codes), "--psm", "7"]
    for switch in ("preserve_interword_spaces", "tessedit_create_txt", "tessedit_create_tsv"):
        options += ["-c", f"{switch}=1"]
    with TemporaryDirectory(prefix="holdgaze-") as folder:
        _run(["-", str(Path(folder, "lines")), *options], _tiff(lines))
        written = {file.suffix: file.read_text("utf-8") for file in Path(folder).iterdir()}
    scores: list[list[float]] = [[] for _ in lines]  # of each character
    for row in (line.split("\t") for line in written.get(".tsv", "").split("\n")):
        if row[0] == _WORD_LEVEL:
            scores[int(row[1]) - 1] += [float(row[10]) / 100] * len(row[11].strip())
    texts = re.sub("[\u200e\u200f]", "", written.get(".txt", "")).split("\f")
    return [
        Reading(" ".join(text.split()), fmean(own or [0]))
        for text, own in zip([*texts, *[""] * len(lines)], scores, strict=False)
    ]


def _tiff(pages: Sequence[Picture]) -> bytes:
    grey = (page.convert("L") for page in pages)
    first, *rest = (ImageOps.expand(page, _MARGIN, page.tobytes()[0]) for page in grey)
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=rest)
    return file.getvalue()


def _run(arguments: Sequence[str], picture: bytes) -> str:
    done = subprocess.run(
        ["tesseract", *arguments],
        input=picture,
        capture_output=True,
        timeout=_SECONDS,
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # its threads crawl beside any other work
    )
    return done.stdout.decode(errors="replace")
