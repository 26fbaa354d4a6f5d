"""Whole documents as a tool: find the file or folder that is meant, and cut it into parts."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from holdgaze.core.records import Hit, Step, values_of
from holdgaze.core.words import terms
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.readers import reader_for
from holdgaze.search.origins import with_origins
from holdgaze.store import Entry
from holdgaze.tools.evidence import Evidence, Scope
from holdgaze.tools.search import find

# Each part takes a prompt, and gives a paragraph. Past these, the most central passages are read.
_MOST_PARTS, _MOST_FILES = 6, 12
# transformers keeps each token's queries and states too, six times what a KV cache takes.
_PART_TOKENS_ON_TRANSFORMERS = 3000
_FILE_NAME = re.compile(r"[\w-]+\.[A-Za-z]\w{1,4}\b")
_UNEVEN = 1.25  # parts end where passages do


@dataclass(frozen=True)
class ReadDocuments:
    """Read the files that a request for a summary means."""

    request: str
    llm: ChatModel

    def run(self, scope: Scope) -> Evidence:
        room = self.llm.profile.evidence_tokens(scope.models.settings.context_tokens)
        if self.llm.engine == "transformers":
            room = min(room, _PART_TOKENS_ON_TRANSFORMERS)
        return _documents(scope, self.request, self.llm, room)


def _documents(scope: Scope, request: str, llm: ChatModel, room: int) -> Evidence:
    paths = _meant(scope, request)
    names = _FILE_NAME.findall(request)
    named = [each for each in names if reader_for(Path(each)) not in (None, "code")]  # not Node.js
    if named and not any(path.lower().endswith(named[0].lower()) for path in paths):
        return Evidence(notes=[f"{named[0]} is not in the index."])
    notes = []
    if len(paths) > _MOST_FILES:
        notes.append(f"Only {_MOST_FILES} of {len(paths)} files are summarised. Name fewer.")
        paths = paths[:_MOST_FILES]
    parts: list[list[Hit]] = []
    steps = []
    for path in paths:
        ((_, entries),) = scope.store.contents([path])
        entries = [entry for entry in entries if "text" in entry.vectors]
        own = _parts(entries, llm, room, max(_MOST_PARTS // len(paths), 1))
        hits = [[Hit(**values_of(each.passage), score=1) for each in part] for part in own]
        parts += [with_origins(scope.store, part) for part in hits]
        steps.append(Step("document", path, [hit for part in hits for hit in part]))
        if (read := sum(map(len, own))) < len(entries):
            notes.append(
                f"{PurePosixPath(path).name} is long: its summary is from the {read} most central "
                f"of {len(entries)} passages, from beginning to end."
            )
    read_hits = [hit for part in parts for hit in part]
    return Evidence(read_hits, read_hits, is_fixed=True, parts=parts, steps=steps, notes=notes)


def _meant(scope: Scope, request: str) -> list[str]:
    """The files that the request names; else those of a narrowed scope; else the nearest."""
    files = {path: record for path, record in scope.store.files().items() if record.passages}
    said = f" {' '.join(_words(request))} "

    def named(name: str) -> bool:
        return bool(words := _words(name)) and f" {' '.join(words)} " in said

    by_name = {path: name for path in files if named(name := PurePosixPath(path).name)}
    if by_name:  # "notes.md" is also part of "old-notes.md"
        names = set(by_name.values())
        return [
            path
            for path, own in by_name.items()
            if not any(other.endswith(own) for other in names - {own})
        ]
    in_folder = [
        path
        for path, record in files.items()
        for folder in PurePosixPath(path).parents
        if record.root and folder.is_relative_to(record.root) and named(folder.name)
    ]
    candidates = list(dict.fromkeys(in_folder)) or list(files)
    hits = [hit for hit in find(scope, request) if hit.path in candidates]
    if in_folder or scope.store.is_narrowed:
        # "The June minutes" are one of the folder's files: the word that only it has says which.
        holders = [
            {hit.path for hit in hits if word in hit.origin.terms or word in terms(hit.title)}
            for word in terms(request)
            if len(word) > 3
        ]
        return sorted(set().union(*(each for each in holders if len(each) == 1))) or candidates
    return [hit.path for hit in hits[:1]]


def _words(name: str) -> list[str]:
    return terms("".join(each if each.isalnum() else " " for each in name))


def _parts(entries: Sequence[Entry], llm: ChatModel, room: int, most: int) -> list[list[Entry]]:
    """Runs of about equal length, each cut down to `room` tokens if it has more."""
    lengths = np.array([llm.count_tokens(entry.passage.text) for entry in entries])
    count = min(math.ceil(lengths.sum() / room), most)
    owners = (np.cumsum(lengths) - lengths / 2) * count // (lengths.sum() or 1)
    runs = (np.flatnonzero(owners == part) for part in range(count))
    return [
        [entries[at] for at in _central(entries, run, lengths, room)] for run in runs if len(run)
    ]


def _central(
    entries: Sequence[Entry], run: np.ndarray, lengths: np.ndarray, room: int
) -> list[int]:
    """The first passage, then greedily those that best cover the rest (facility location)."""
    if lengths[run].sum() <= _UNEVEN * room:
        return list(run)
    vectors = np.array([entries[at].vectors["text"] for at in run])  # (passages, width)
    candidates = np.unique(np.linspace(0, len(run) - 1, 256).astype(int))
    similarity = vectors[candidates] @ vectors.T  # (candidates, passages)
    kept, covered = [0], similarity[0]
    while True:
        gains = np.maximum(similarity, covered).sum(1)
        gains[kept] = -np.inf
        best = int(gains.argmax())
        if best in kept or lengths[run[candidates[[*kept, best]]]].sum() > room:
            return sorted(run[candidates[kept]])
        kept.append(best)
        covered = np.maximum(covered, similarity[best])
