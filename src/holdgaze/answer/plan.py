"""Plan: what a message asks for, its question standing alone, and the tools to call."""

from collections.abc import Sequence
from contextlib import suppress
from textwrap import shorten

from pydantic import BaseModel

from holdgaze.answer.claims import without_marks
from holdgaze.answer.examples import likeness
from holdgaze.answer.forms import HAS_SIDES
from holdgaze.answer.plan_figures import figure_call
from holdgaze.answer.plan_library import library_calls, searches_by_date
from holdgaze.answer.plan_photos import MIN_STANDALONE_WORDS, in_english, plan_with_photos
from holdgaze.answer.records import Intent, Plan, Query, Writer
from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.words import terms
from holdgaze.models.chat.protocol import ChatModel, chat
from holdgaze.models.protocols import Embedder
from holdgaze.store.calibration import threshold
from holdgaze.tools.document import ReadDocuments
from holdgaze.tools.evidence import Call, Scope
from holdgaze.tools.figures import is_worth_a_look
from holdgaze.tools.search import Search, SearchFew, find, searches_by_name
from holdgaze.tools.tables import table_query
from holdgaze.tools.tracks import CountTracks, is_about_video

MAX_SEARCHES = 3
_TURNS, _TURN_CHARACTERS = 2, 300
# Shown a plain transcript, a small LLM gives back the last question for a message on a new subject.
_PLAN = """You plan a search of the user's files for the new message of a chat. Reply in JSON.
"intent" is "search" if it asks for facts, steps, reasons, a list or a comparison, as most do; \
"summary" if it asks to summarise a whole document or folder; "rework" if it only asks for the \
last answer in another form, such as shorter or translated; "chat" if it is \
only a greeting or thanks.
"question" is the new message rewritten for someone who has not seen the chat, in the message's \
own language: name what "it", "they" and "this" stand for, and add the subject if it is left out. \
A message on a new subject stays as it is.
"searches" has one search for each separate thing that must be looked up: a few English keywords, \
in the formal terms that a document on it would use.

<earlier>
Asked: How long is the warranty on the X2 drill?
Told: Two years.
</earlier>
New message: And the saw?
{"intent": "search", "question": "How long is the warranty on the saw?", \
"searches": ["saw warranty"]}

<earlier>
Asked: What is the Lakeside pension plan?
Told: A savings plan for staff.
</earlier>
New message: Sounds good. How do I join?
{"intent": "search", "question": "How do I join the Lakeside pension plan?", \
"searches": ["Lakeside pension plan enrolment"]}

<earlier>
Asked: When is the office closed?
Told: On public holidays.
</earlier>
New message: parking permits
{"intent": "search", "question": "parking permits", "searches": ["parking permits"]}

<earlier>
Asked: Wann kommt der Drucker?
Told: Am Montag.
</earlier>
New message: Kriege ich dafür mein Geld zurück?
{"intent": "search", "question": "Kriege ich für den Drucker mein Geld zurück?", \
"searches": ["printer refund policy"]}

New message: Is shipping cheaper with Acme or with Birch?
{"intent": "search", "question": "Is shipping cheaper with Acme or with Birch?", \
"searches": ["Acme shipping cost", "Birch shipping cost"]}

New message: Thanks!
{"intent": "chat", "question": "", "searches": []}

New message: in bullet points
{"intent": "rework", "question": "", "searches": []}"""
# The embedder is asked first which of these a message is nearest to. That spares most questions
# the LLM, and keeps a small one from taking a question for small talk or for "shorter".
_EXAMPLES: dict[Intent, tuple[str, ...]] = {
    "search": (
        "When did it happen?", "Who is it?", "How much does it cost?", "How do I do that?",
        "Why is that?", "What is it called?", "Where is it?", "Am I allowed to do that?",
    ),
    "summary": (
        "Summarise this document.", "Give me an overview.", "What is this file about?",
        "What are the main points?", "Sum up the meeting.", "tl;dr",
    ),
    "rework": (
        "Shorter.", "Can you make that shorter?", "As a table.", "Can you put that in a table?",
        "In bullet points.", "In French, please.", "Translate that.", "Say it more simply.",
    ),
    "chat": ("Hello!", "Thank you.", "What can you do?"),
}  # fmt: skip


class Planned(BaseModel):
    intent: Intent = "search"
    question: str = ""
    searches: list[str] = []


def plan(scope: Scope, query: Query, writer: Writer, *, runs_queries: bool = True) -> Plan:
    message, llm = query.question, writer.llm
    planned = standalone(query, llm, scope)
    question, notes = planned.question or message, []
    if planned.intent == "chat":
        return Plan(query.without_photos, message, "chat")
    if not writer.reads_passages:
        return Plan(query, question)
    if planned.intent == "rework":
        return _reworking(scope, query.without_photos, writer, runs_queries)
    if llm and writer.budget and query.pictures:
        if with_photos := plan_with_photos(scope, query, llm):
            return with_photos
        query = query.without_photos
        notes.append("The photo was not used, as the question names its own subject.")
    if calls := _library_calls(scope, query, question, writer, runs_queries):
        return Plan(query, question, "search", calls, notes=notes)
    if llm and planned.intent == "summary":
        return Plan(query, question, "summary", [ReadDocuments(question, llm)])
    searches = [*dict.fromkeys([question, *planned.searches[:MAX_SEARCHES], message])]
    calls = _search_calls(scope, query, searches, writer, runs_queries)
    return Plan(query, question, "search", calls, searches, notes)


def calls_for(scope: Scope, query: Query, writer: Writer, *, runs_queries: bool) -> list[Call]:
    """Choose the tools for a question that stands alone, and needs no searches written for it."""
    listing = _library_calls(scope, query, query.question, writer, runs_queries)
    return listing or _search_calls(scope, query, [query.question], writer, runs_queries)


def standalone(query: Query, llm: ChatModel | None, scope: Scope) -> Planned:
    """Ask the LLM, unless a plain search will do. What it can't plan is searched for as typed."""
    message, history = query.question, query.history
    is_follow_up = history and len(terms(message)) < MIN_STANDALONE_WORDS
    joined = Planned(question=f"{history[-1].question} {message}" if is_follow_up else "")
    if not llm or query.choices:
        return joined
    nearest = _nearest_intent(message, scope.models.embedder)
    if not history and (query.pictures or (nearest == "search" and _is_plain(scope, query))):
        return Planned()
    planned = Planned()
    messages = chat(_PLAN, _transcript(query))
    if llm.fits(messages, reply_tokens := 2 * llm.count_tokens(message) + 100):
        with suppress(InvalidReplyError):
            planned = llm.extract(messages, Planned, reply_tokens)
    can_rework = history and history[-1].answer
    if nearest == "search" or (planned.intent == "rework" and not can_rework):
        planned.intent = "search"
    # A small LLM that repeats an earlier question found no new one in the message.
    if planned.question != message and any(planned.question == turn.question for turn in history):
        is_clear = (nearest == "chat" and "?" not in message) or (
            nearest == "rework" and can_rework
        )
        planned = Planned(intent=nearest if is_clear else planned.intent)
    is_unplanned = not planned.question or (planned.question == message and not planned.searches)
    if is_follow_up and planned.intent == "search" and is_unplanned:
        return joined
    return planned if history else planned.model_copy(update={"question": ""})


def _is_plain(scope: Scope, query: Query) -> bool:
    """Tell whether it asks for one thing, and a search in its own words has found that."""
    found = find(scope, query.question) if scope.store.count() else []
    is_found = not found or any(hit.signals.get("reranker", 0) >= 0 for hit in found[:1])
    return is_found and not HAS_SIDES.search(query.question)


def _reworking(scope: Scope, query: Query, writer: Writer, runs_queries: bool) -> Plan:
    """Find the last answer's evidence again."""
    question, answer = query.history[-1]
    if calls := _library_calls(scope, query, question, writer, runs_queries):
        notes = [] if isinstance(calls[0], Search) else ["A list of files has only this form."]
        return Plan(query, question, "rework", calls, notes=notes)
    calls = [Search(question), Search(without_marks(answer))]
    calls += _queries(scope, query, question, writer) if runs_queries else []
    return Plan(query, question, "rework", calls)


def _library_calls(
    scope: Scope, query: Query, question: str, writer: Writer, runs_queries: bool
) -> list[Call]:
    if runs_queries and writer.llm and writer.budget and scope.store.count() and not query.choices:
        return library_calls(scope, question, query.language, writer.llm)
    return []


def _search_calls(
    scope: Scope, query: Query, searches: Sequence[str], writer: Writer, runs_queries: bool
) -> list[Call]:
    question, calls = searches[0], list[Call]()
    if scope.store.count() and (scope.models.settings.k or not writer.budget):
        calls = [SearchFew(question, query.pictures)]
    elif scope.store.count():
        named = searches_by_name(question, find(scope, question))
        calls = [*searches_by_date(scope, question), *named, *map(Search, searches)]
    if runs_queries and not (query.pictures or query.choices):
        calls += _queries(scope, query, question, writer)
    return calls


def _queries(scope: Scope, query: Query, question: str, writer: Writer) -> list[Call]:
    """Choose the tools beside search: a count of tracks, a query on tables, a look at a figure."""
    models, llm, calls = scope.models, writer.llm, list[Call]()
    found = find(scope, question) if scope.store.count() else []
    if scope.store.recordings():
        is_meant = llm and is_about_video(scope, question, found)
        calls.append(CountTracks(question, llm if is_meant else None, query.language))
    if not (llm and found):
        return calls
    calls += table_query(scope, question, llm, query.language, threshold(models, llm.name)[0])
    can_look = models.settings.attach == "auto" and writer.budget
    if can_look and not models.shows_pictures_to(llm) and is_worth_a_look(found[0]):
        calls.append(figure_call(in_english(question, query.language, llm), found, llm))
    return calls


def _transcript(query: Query) -> str:
    lines = []
    for asked, answered in query.history[-_TURNS:]:
        said = without_marks(answered)[: 2 * _TURN_CHARACTERS] or "I don't know."
        lines.append(f"Asked: {asked[:_TURN_CHARACTERS]}")
        lines.append(f"Told: {shorten(said, _TURN_CHARACTERS, placeholder='…')}")
    lines = ["<earlier>", *lines, "</earlier>"] if lines else []
    if query.pictures:
        lines.append('(The new message comes with a photo. "It" and "this" are the photo.)')
    return "\n".join([*lines, f"New message: {query.question}"])


def _nearest_intent(message: str, embedder: Embedder) -> Intent:
    vector = embedder.passages([message])[0]
    return max(_EXAMPLES, key=lambda intent: likeness(vector, _EXAMPLES[intent], embedder))
