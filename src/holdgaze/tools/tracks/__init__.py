"""A video's tracks as a tool: what was counted, when and for how long."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from holdgaze.core.language import ENGLISH
from holdgaze.core.records import Hit
from holdgaze.models.chat.protocol import ChatModel
from holdgaze.tools.evidence import Computed, Evidence, Scope
from holdgaze.tools.tracks import wording
from holdgaze.tools.tracks.cameras import UnanswerableError, Video
from holdgaze.tools.tracks.filling import filled
from holdgaze.tools.tracks.question import Query, parse
from holdgaze.tools.tracks.tally import tally

_TYPICAL = (
    "How many people were seen in the video?",
    "How many cars or trucks entered {}?",
    "When did a vehicle or a person leave {}?",
)


@dataclass(frozen=True)
class CountTracks:
    question: str
    llm: ChatModel | None = None  # for the wordings and languages that the rules miss
    language: str = ENGLISH

    def run(self, scope: Scope) -> Evidence:
        if not (videos := _videos(scope)):
            return Evidence()
        try:
            query = parse(self.question, videos)
            if self.llm and (query is None or query.unknown):
                query = filled(self.question, videos, self.llm) or query
            if query and query.unknown:
                raise UnanswerableError(
                    f'The videos\' tracks say nothing of "{" ".join(query.unknown)}". They know '
                    "classes, times, directions and the zones in holdgaze.toml "
                    f"({_zones(videos) or 'none'})."
                )
            return self._counted(scope, query) if query else Evidence()
        except UnanswerableError as error:
            return Evidence(failures=[str(error)])

    def _counted(self, scope: Scope, query: Query) -> Evidence:
        counted = tally(scope.store, query)
        text, citations = wording.sentence(counted), wording.citations(counted)
        files = scope.store.files().values()
        is_doubtful = not query.names_video and (query.may_mean_documents or not counted.rows)
        if is_doubtful and any(record.passages and not record.recording for record in files):
            raise UnanswerableError(f"If you mean the videos: {text}")
        if query.unchecked_place:
            text += (
                f' That is in the whole view: "{query.unchecked_place}" was not checked, since the '
                "video has no zones. Draw one in holdgaze.toml, as docs/video.md shows."
            )
        notes = [*counted.notes]
        if len(counted.rows) > len(citations):
            notes.append(f"Only the first {len(citations)} of {len(counted.rows)} are cited.")
        model = ", ".join(sorted({video.recording.tracked_by for video in counted.videos}))
        evidence = Evidence(computed=Computed("tracks", text, citations, model), notes=notes)
        return evidence if self.language == ENGLISH else for_rewording(evidence)


def for_rewording(evidence: Evidence) -> Evidence:
    """Let an LLM put a count of tracks in its own words. A note says exactly what was counted."""
    if not (counted := evidence.computed) or counted.tool != "tracks" or counted.values:
        return evidence
    counted = replace(counted, values=re.findall(r"^\d+\b(?!:)", counted.text))
    return replace(evidence, computed=counted, notes=[f"Counted: {counted.text}", *evidence.notes])


def is_about_video(scope: Scope, question: str, found: Sequence[Hit]) -> bool:
    """Tell whether no text answers it, and it is as near to a question on videos as to any text."""
    if not (texts := [hit.signals for hit in found if hit.start_s is None]):
        return True
    if any(signals.get("reranker", -1) >= 0 for signals in texts):
        return False
    typical = [each.format(_zones(_videos(scope)) or "the view") for each in _TYPICAL]
    embedder = scope.models.embedder
    nearest = (embedder.passages(typical) @ embedder.query(question)).max()
    return bool(nearest >= max(signals.get("dense", 0) for signals in texts))


def _videos(scope: Scope) -> list[Video]:
    return [Video.of(record, scope.models.settings) for record in scope.store.recordings()]


def _zones(videos: Sequence[Video]) -> str:
    return ", ".join(sorted({name for video in videos for name in video.zones}))
