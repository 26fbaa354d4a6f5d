"""Photos as a tool: the passage that each shows, and the part of its file that is asked of."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from holdgaze.core.pictures import Picture
from holdgaze.core.records import TITLE_SEPARATOR, Hit
from holdgaze.search.matching import LIKELY, subjects
from holdgaze.store import narrowed
from holdgaze.tools.evidence import Evidence, Scope
from holdgaze.tools.passages import appraised, find, passages, rest_of_list

_RIVALS = 5
_SECTIONS = 3
_MAY_ANSWER = -2.0  # the reranker's log odds


def photos(scope: Scope, question: str, pictures: Sequence[Picture]) -> Evidence:
    """Other files are not read: their guarantee is not that of the thing in the photo."""
    hits: list[Hit] = []
    found: list[Hit] = []
    captions = []
    for at, picture in enumerate(pictures):
        best, nearest = shown_in(scope, question, picture)
        found += nearest
        if not best:
            continue
        sections = _asked_about(scope, question, best)
        # Where the photo tells only the file, the likeliest section is no more than a guess.
        is_whole_file = best.signals["match"] < LIKELY <= best.signals["file_match"]
        hits += (
            [] if is_whole_file else [_as_sure(hit, best) for hit in rest_of_list(scope, [best])]
        )
        hits += sections
        first = "The photo" if len(pictures) == 1 else "One photo"
        photo = "Another photo" if at else first
        captions.append(f"{photo} shows: {_subject(best, is_whole_file=is_whole_file)}.")
    once = {hit.id: hit for hit in reversed(hits)}
    hits = [hit for hit in hits if once[hit.id] is hit]
    return Evidence(hits, found, is_fixed=True, captions=captions)


def shown_in(scope: Scope, question: str, picture: Picture) -> tuple[Hit | None, list[Hit]]:
    """The passage that the photo most likely shows, if any resembles it, and all that was found."""
    found = find(scope, question, [picture])
    return next(iter(subjects(appraised(scope, found[:_RIVALS], question, [picture]))), None), found


def _asked_about(scope: Scope, question: str, best: Hit) -> list[Hit]:
    """The passages of its file that may answer the question, which are as sure as the file is."""
    in_file = replace(scope, store=narrowed(scope.store, [best.path]))
    if in_file.store.count() == 1:
        return []
    hits = passages(in_file, question, (), for_an_llm=True).hits
    apt = [hit for hit in hits if hit.signals.get("reranker", 0) >= _MAY_ANSWER]
    return [_as_sure(hit, best) for hit in apt[:_SECTIONS]]


def _as_sure(hit: Hit, best: Hit) -> Hit:
    return replace(hit, signals={**hit.signals, "file_match": best.signals["file_match"]})


def _subject(hit: Hit, *, is_whole_file: bool) -> str:
    headings = hit.title.split(TITLE_SEPARATOR)[: 1 if is_whole_file else None]
    return ", ".join(headings) or f"the subject of {PurePosixPath(hit.path).name}"
