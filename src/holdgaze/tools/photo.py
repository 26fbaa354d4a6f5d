"""Photos as a tool: the passage that each shows, and the part of its file that is asked of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from holdgaze.core.pictures import Picture
from holdgaze.core.records import TITLE_SEPARATOR, Hit
from holdgaze.search.matching import LIKELY, with_matches
from holdgaze.tools.evidence import Evidence, Scope, in_turns
from holdgaze.tools.search import MIN_ANSWERING_LOGIT, Search, appraised, find

RIVAL_SUBJECTS = 5
MAX_SECTIONS = 3


@dataclass(frozen=True)
class MatchPhotos:
    """Read only the files that the photos show: another's guarantee is not this thing's."""

    question: str
    pictures: Sequence[Picture]

    def run(self, scope: Scope) -> Evidence:
        rankings, found, captions = [], [], list[str]()
        for picture in self.pictures:
            best, nearest = shown_in(scope, self.question, picture)
            found.append(nearest)
            if not best:
                continue
            # Where the photo tells only the file, the likeliest section is no more than a guess.
            is_whole_file = best.signals["match"] < LIKELY <= best.signals["file_match"]
            rest = _rest_of_file(scope, self.question, best)
            rankings.append(rest if is_whole_file else [best, *rest])
            first = "The photo" if len(self.pictures) == 1 else "One photo"
            subject = _subject(best, is_whole_file=is_whole_file)
            captions.append(f"{'Another photo' if captions else first} shows: {subject}.")
        return Evidence(in_turns(rankings), in_turns(found), is_fixed=True, captions=captions)


@dataclass(frozen=True)
class PassagesForPhotos:
    """Find what to check photos against: the passages that they show, or else the question's."""

    question: str
    pictures: Sequence[Picture]

    def run(self, scope: Scope) -> Evidence:
        matched = MatchPhotos(self.question, self.pictures).run(scope)
        if any(hit.signals["file_match"] >= LIKELY for hit in matched.hits):
            return matched
        searched = Search(self.question).run(scope)
        return replace(searched, hits=_answering(searched.hits), is_fixed=True)


def shown_in(scope: Scope, question: str, picture: Picture) -> tuple[Hit | None, list[Hit]]:
    """Find the passage that the photo most likely shows, if any, and give all that was found."""
    found = find(scope, question, [picture])
    rivals = with_matches(appraised(scope, found[:RIVAL_SUBJECTS], question, [picture]))
    likely = (hit for hit in rivals if hit.signals["match"])
    return max(likely, key=lambda hit: hit.signals["match"], default=None), found


def _rest_of_file(scope: Scope, question: str, best: Hit) -> list[Hit]:
    """Find its file's passages that answer the question. They are as sure as the file is."""
    record = scope.store.file(best.path)
    hits = Search(question, best.path).run(scope).hits if record and record.passages > 1 else []
    # The section on another warning light would be cited as readily as the one in the photo.
    return [
        replace(hit, signals={**hit.signals, "file_match": best.signals["file_match"]})
        for hit in _answering(hits)
    ]


def _answering(hits: Sequence[Hit]) -> list[Hit]:
    answering = (hit for hit in hits if hit.signals.get("reranker", 0) >= MIN_ANSWERING_LOGIT)
    return list(answering)[:MAX_SECTIONS]


def _subject(hit: Hit, *, is_whole_file: bool) -> str:
    headings = hit.title.split(TITLE_SEPARATOR)[: 1 if is_whole_file else None]
    return ", ".join(headings) or f"the subject of {PurePosixPath(hit.path).name}"
