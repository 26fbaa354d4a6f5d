"""Questions about what happened in a video, answered by a query over its tracks."""

import re
from dataclasses import replace

from holdgaze.core.language import ENGLISH
from holdgaze.core.records import Answer
from holdgaze.tools.evidence import Request, Scope, computed, not_computed
from holdgaze.tools.sentence import sentence
from holdgaze.tools.tracks import wording
from holdgaze.tools.tracks.cameras import UnanswerableError, Video
from holdgaze.tools.tracks.filling import filled
from holdgaze.tools.tracks.question import Query, parse
from holdgaze.tools.tracks.tally import tally

METHOD = "tracks"
_TYPICAL = (
    "How many people were seen in the video?",
    "How many cars or trucks entered {}?",
    "When did a vehicle or a person leave {}?",
)


class Tracks:
    where = "video"
    description = "count things in the videos"

    def is_available(self, scope: Scope) -> bool:
        return bool(scope.store.recordings())

    def run(self, scope: Scope, request: Request) -> Answer | None:
        videos = [Video.of(record, scope.models.settings) for record in scope.store.recordings()]
        if not videos:
            return None
        try:
            query = parse(request.question, videos)
            is_missed = query is None or query.unknown
            llm = request.llm if is_missed else None
            is_its = llm and _is_about_video(scope, request, videos)
            if llm and is_its and (own := filled(request.question, videos, llm)):
                return _in_its_language(_answer(scope, request, own), scope, request)
            if query and query.unknown:
                zones = ", ".join(sorted({name for video in videos for name in video.zones}))
                raise UnanswerableError(
                    f'The videos\' tracks say nothing of "{" ".join(query.unknown)}". They know '
                    "classes, times, directions and the zones in holdgaze.toml "
                    f"({zones or 'none'})."
                )
            return _answer(scope, request, query) if query else None
        except UnanswerableError as error:
            return not_computed(request.question, METHOD, str(error))


def _is_about_video(scope: Scope, request: Request, videos: list[Video]) -> bool:
    """No text answers it, and it is as near to a question on these videos as to any text."""
    texts = [hit.signals for hit in request.found if hit.start_s is None]
    if request.is_for_the_tool or not texts:
        return True
    if any(signals.get("reranker", -1) >= 0 for signals in texts):
        return False
    zones = ", ".join(sorted({name for video in videos for name in video.zones})) or "the view"
    typical = [each.format(zones) for each in _TYPICAL]
    embedder = scope.models.embedder
    nearest = (embedder.passages(typical) @ embedder.query(request.question)).max()
    return bool(nearest >= max(signals.get("dense", 0) for signals in texts))


def _answer(scope: Scope, request: Request, query: Query) -> Answer:
    counted = tally(scope.store, query)
    text, citations, notes = wording.sentence(counted), wording.citations(counted), [*counted.notes]
    is_doubtful = not query.names_video and (query.may_mean_documents or not counted.rows)
    if is_doubtful and any(r.passages and not r.recording for r in scope.store.files().values()):
        raise UnanswerableError(f"If you mean the videos: {text}")
    if len(counted.rows) > len(citations):
        notes.append(f"Only the first {len(citations)} of {len(counted.rows)} are cited.")
    model = ", ".join(sorted({video.recording.tracked_by for video in counted.videos}))
    return replace(computed(request.question, METHOD, model, text, citations), notes=notes)


def _in_its_language(answer: Answer, scope: Scope, request: Request) -> Answer:
    """The English sentence stays as a note, since it says exactly what was counted."""
    if request.language == ENGLISH or request.as_phrase:
        return answer
    leading = re.findall(r"^\d+\b(?!:)", answer.answer)
    text = sentence(request, answer.answer, leading, scope.models.settings.instructions)
    if not text:
        return answer
    claims = [replace(claim, text=text) for claim in answer.claims]
    return replace(answer, answer=text, claims=claims, notes=[f"Counted: {answer}", *answer.notes])
