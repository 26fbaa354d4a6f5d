"""From OpenAI's messages to a question, and from an answer to a message."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from holdgaze.answer.plan_photos import MAY_POINT
from holdgaze.core.errors import InputError, TooLargeError
from holdgaze.core.language import REFUSALS
from holdgaze.core.paths import as_url
from holdgaze.core.records import OUT_OF_DATE, Answer, Citation
from holdgaze.server.shapes import QUESTION_CHARACTERS

_CHORE = "### Task:"  # Open WebUI's prompts for a title, tags and follow-ups start so
# And LibreChat's for a title, in each of its versions.
_CHORE_START = re.compile(
    rf"{_CHORE}|(Provide|Please generate) a concise, 5-word-or-less title|"
    r"Analyze this conversation and provide:\s+1\. The detected language"
)
_CHORE_CHARACTERS = 100_000
# So does what it puts before a real question, in a chat that has files of its own.
_ITS_OWN_CONTEXT = re.compile(
    rf"\A{_CHORE}\s+Respond to the user query.*</(context|user_query)>", re.S
)
_ABOUT_A_PICTURE = "What is this?"
_ABSTENTIONS = tuple(REFUSALS.values())
# Only of English can it be said, without a model, that a question has left a photo behind.
_WHOLE_QUESTION = re.compile(
    r"(?i)(?:wh\w+|how|is|are|was|were|do|does|did|can|could|should|tell|give|list|please)"
    r"(?: \S+){3}"
)
_CAUTION = "\n\nNote: "


class Link(BaseModel):
    url: str


class Part(BaseModel):
    type: str
    text: str = ""
    image_url: Link | str | None = None


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | Annotated[list[Part], Field(max_length=100, fail_fast=True)] | None = None

    @property
    def parts(self) -> list[Part]:
        if isinstance(self.content, str):
            return [Part(type="text", text=self.content)]
        return self.content or []

    @property
    def text(self) -> str:
        whole = "\n".join(part.text for part in self.parts if part.type == "text").strip()
        return _ITS_OWN_CONTEXT.sub("", whole).strip()

    @property
    def urls(self) -> list[str]:
        links = (part.image_url or "" for part in self.parts if part.type == "image_url")
        return [link if isinstance(link, str) else link.url for link in links]


@dataclass(frozen=True)
class Conversation:
    question: str
    urls: list[str]  # of its pictures
    history: list[tuple[str, str]]

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "Conversation":
        """System and tool messages are left out: an answer is held to the files, not to them."""
        asked: list[Message] = []
        replies: list[str] = []
        for message in messages:
            if message.role == "user":
                asked.append(message)
                replies.append("")
            elif (
                message.role == "assistant" and asked and not message.text.startswith(_ABSTENTIONS)
            ):
                replies[-1] = message.text.partition(_CAUTION)[0]
        # Older LibreChat sends its request for a title as the only message, a system's.
        if not asked and _CHORE_START.match(messages[-1].text):
            asked = [messages[-1]]
        if not asked:
            raise InputError("No message has the role `user`. Give one.")
        *earlier, last = asked
        if unread := {part.type for part in last.parts} - {"text", "image_url"}:
            raise InputError(f"A part of type {min(unread)} can't be read. Send text and images.")
        question = last.text or _ABOUT_A_PICTURE * bool(last.urls)
        limit = _CHORE_CHARACTERS if _CHORE_START.match(question) else QUESTION_CHARACTERS
        if len(question) > limit:
            raise TooLargeError(f"The message is over {limit:,} characters. Shorten it.")
        # An old photo would take over the search for a question on something else.
        shown = (
            [each.urls for each in earlier if each.urls]
            if may_be_about_an_earlier_photo(question)
            else []
        )
        history = [
            (each.text[:QUESTION_CHARACTERS], reply[:QUESTION_CHARACTERS])
            for each, reply in zip(earlier, replies, strict=False)
            if each.text
        ]
        return cls(question, last.urls or (shown[-1] if shown else []), history)

    @property
    def is_chore(self) -> bool:
        return bool(_CHORE_START.match(self.question))


def may_be_about_an_earlier_photo(question: str) -> bool:
    return bool(MAY_POINT.search(question) or not _WHOLE_QUESTION.match(question))


def caution(answer: Answer) -> str:
    """What a reader must know, and a chat client has no other place for."""
    if answer.method == "table":
        query = f"this is the result of the query\n\n    {answer.steps[-1].query}"
        return "\n\n".join([_CAUTION + query, *answer.notes])
    if answer.disagreement:
        versions = (
            f"{each.answer.rstrip('.')} ({_title(each.citation)}, {each.dated})"
            for each in answer.disagreement
        )
        return f"{_CAUTION}your files disagree: {'; '.join(versions)}."
    if answer.basis == "picture":
        return f"{_CAUTION}this comes from the picture alone, not from your files."
    if answer.basis == "none" and answer.claims and not answer.abstained:
        return f"{_CAUTION}no passage supports this answer."
    notes = [note for note in answer.notes if OUT_OF_DATE in note]
    if any(claim.status == "seen" for claim in answer.claims):
        notes.insert(0, "a model read this from a picture, so no quote backs it.")
    return "".join(_CAUTION + note for note in notes)


def annotations(answer: Answer, page_url: str) -> list[dict[str, Any]]:
    """Each covers the claim that it backs, and links to its web page or its quote on ours."""
    text = answer.answer + caution(answer)

    def annotation(citation: Citation) -> dict[str, Any]:
        claim = next((each.text for each in answer.claims if citation in each.citations), "")
        start = answer.answer.find(claim)
        if not claim:  # it is of a file that disagrees, or of a track
            versions = (each for each in answer.disagreement if each.citation == citation)
            claim = next((each.answer.rstrip(".") for each in versions), "")
            start = text.find(f"{claim} ({_title(citation)}", len(answer.answer))
        if start < 0 or not claim:
            start, claim = 0, answer.answer
        own = {"start_index": start, "end_index": start + len(claim), "title": _title(citation)}
        url = _web_link(citation) or page_url + _link(citation)
        return {"type": "url_citation", "url_citation": own | {"url": url}}

    return [*map(annotation, answer.citations)]


def _title(citation: Citation) -> str:
    name = PurePosixPath(citation.path).name
    page = f"page {citation.page}" if citation.page else citation._lines_in_words
    return ", ".join(filter(None, [name, page, citation._rows_in_words]))


def _web_link(citation: Citation) -> str | None:
    url = as_url(citation.path)
    return f"{url}#page={citation.page}" if url and citation.page else url


def _link(citation: Citation) -> str:
    """A fragment, which page/viewer.js reads, and which reaches no log."""
    quote = citation.quote.partition("\n")[0] if citation.rows else citation.quote
    place = {"id": citation.id, "path": citation.path, "quote": quote}
    moment = citation.start_s if citation.frame_s is None else citation.frame_s
    return "#" + urlencode(place if moment is None else place | {"start_s": moment})
