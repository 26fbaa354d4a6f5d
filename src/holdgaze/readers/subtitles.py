"""Subtitles, as timed blocks."""

import re
from html import unescape
from pathlib import Path

import pysubs2

from holdgaze.core.errors import InputError
from holdgaze.core.records import Document
from holdgaze.readers.blocks import spoken
from holdgaze.readers.text import decode


def read(path: Path) -> Document:
    text, remark = decode(path)
    try:
        cues = pysubs2.SSAFile.from_string(_cues_alone(text) if text.startswith("WEBVTT") else text)
    except pysubs2.Pysubs2Error as error:
        raise InputError(
            "It has no subtitles with times. Name it .txt to read it as text."
        ) from error
    cues.sort()
    said = []
    shown: list[str] = []
    for cue in cues.get_text_events():
        # Live captions roll: each repeats the last one's lines above its own.
        lines = [line.strip() for line in cue.plaintext.split("\n") if line.strip()]
        new = lines[1:] if len(lines) > 1 and lines[:1] == shown[-1:] else lines
        shown = lines
        speaker = [f"{cue.name}:"] if cue.name else []
        said.append((cue.start / 1000, cue.end / 1000, " ".join(speaker + new)))
    return Document(spoken(said), remark=remark)


def _cues_alone(text: str) -> str:
    """pysubs2 takes WebVTT's notes and the ids of its cues for speech, and drops the speakers."""
    cues = (re.search(r"^.*-->(?s:.*)", each, re.MULTILINE) for each in text.split("\n\n"))
    kept = "\n\n".join(["WEBVTT", *(cue[0] for cue in cues if cue)])
    return unescape(re.sub(r"<v[^\s<>]* ([^<>]*)>", r"\1: ", kept))
