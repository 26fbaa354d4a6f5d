"""Questions about what happened in a video, answered by a query over its tracks."""

import time
from collections.abc import Sequence
from dataclasses import replace

from holdgaze.core.records import Answer, Claim
from holdgaze.core.settings import Settings
from holdgaze.indexing.walk import is_under
from holdgaze.store import Store
from holdgaze.tools.tracks import wording
from holdgaze.tools.tracks.cameras import UnanswerableError, Video
from holdgaze.tools.tracks.question import parse
from holdgaze.tools.tracks.tally import tally

METHOD = "tracks"


def videos_in(store: Store, settings: Settings, under: Sequence[str]) -> list[Video]:
    return [
        Video.of(record, settings)
        for record in store.recordings()
        if not under or any(is_under(record.path, place) for place in under)
    ]


def from_tracks(
    store: Store, question: str, settings: Settings, under: Sequence[str] = ()
) -> Answer | None:
    """None if it is not about tracks. An abstention, which says why, if they can't answer it."""
    started = time.perf_counter()
    if not (videos := videos_in(store, settings, under)):
        return None
    abstention = Answer(
        question=question,
        answer="",
        abstained=True,
        basis="none",
        confidence=0.0,
        claims=[],
        citations=[],
        disagreement=[],
        matched=None,
        passages=[],
        method=METHOD,
        ran=METHOD,
        model=", ".join(sorted({video.recording.tracked_by for video in videos})),
        seconds=0.0,
        notes=[],
    )
    try:
        if (query := parse(question, videos)) is None:
            return None
        if query.unknown:
            zones = ", ".join(sorted({name for video in videos for name in video.zones}))
            raise UnanswerableError(
                f'The videos\' tracks say nothing of "{" ".join(query.unknown)}". They know '
                f"classes, times, directions and the zones in holdgaze.toml ({zones or 'none'})."
            )
        counted = tally(store, query)
    except UnanswerableError as error:
        return replace(abstention, answer=str(error))

    text, citations, notes = wording.sentence(counted), wording.citations(counted), [*counted.notes]
    is_doubtful = not query.names_video and (query.may_mean_documents or not counted.rows)
    if is_doubtful and any(each.passages and not each.recording for each in store.files().values()):
        return replace(abstention, answer=f"If you mean the videos: {text}")
    if len(counted.rows) > len(citations):
        notes.append(f"Only the first {len(citations)} of {len(counted.rows)} are cited.")
    return replace(
        abstention,
        answer=text,
        abstained=False,
        basis="documents",
        confidence=1.0,
        claims=[Claim(text, 1.0, citations)],
        citations=citations,
        passages=list(citations),
        model=", ".join(sorted({video.recording.tracked_by for video in counted.videos})),
        seconds=round(time.perf_counter() - started, 2),
        notes=notes,
    )
