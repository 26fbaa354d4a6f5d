"""Plan, for a question about the files themselves or about their dates."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Literal, cast

from pydantic import BaseModel

from holdgaze.answer.plan_photos import in_english
from holdgaze.core.dating import written_dates
from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.filters import Condition
from holdgaze.core.language import ENGLISH
from holdgaze.core.records import Hit
from holdgaze.core.words import stems, terms
from holdgaze.models.chat.protocol import ChatModel, chat
from holdgaze.tools.evidence import Call, Scope
from holdgaze.tools.library import JudgeDocuments, ListDocuments, Order, PickByDate, at_the_end
from holdgaze.tools.library.matching import (
    ANY_DOCUMENT,
    KINDS,
    Description,
    Matches,
    folder_of,
    folder_words,
    matching,
    name_words,
    words_of,
)
from holdgaze.tools.library.wording import Grouping
from holdgaze.tools.search import Search, find

_SORT = """You sort a question to a search tool for the user's files. Reply in JSON.
"task" is "list" if the answer is which or how many files there are, or a file's date, and "read" \
if the answer is a fact that is written inside a file.
"files" is what the question calls the files, "mention" is a name or a subject that they must \
mention, and "test" is a yes-or-no question that each must pass. Leave out dates. Each may be "".

Question: Which of my leases mention parking?
{"task": "list", "files": "leases", "mention": "parking", "test": ""}
Question: How many lab reports are there from 2021?
{"task": "list", "files": "lab reports", "mention": "", "test": ""}
Question: How many minutes does the pump need to warm up?
{"task": "read", "files": "", "mention": "pump", "test": ""}
Question: Which policies let me cancel for free?
{"task": "list", "files": "policies", "mention": "", "test": "Can it be cancelled for free?"}
Question: Which documents must I bring to the interview?
{"task": "read", "files": "", "mention": "interview", "test": ""}
Question: When did we last talk about the roof repair?
{"task": "list", "files": "", "mention": "roof repair", "test": ""}
Question: What did we decide at the most recent board meeting?
{"task": "read", "files": "board meeting", "mention": "", "test": ""}
Question: Which is my oldest invoice?
{"task": "list", "files": "invoice", "mention": "", "test": ""}
Question: Which suppliers were late, according to the reports?
{"task": "read", "files": "reports", "mention": "", "test": ""}
Question: What is the latest news on the Birch merger?
{"task": "read", "files": "", "mention": "Birch merger", "test": ""}"""
_OVERVIEW = re.compile(
    r"(?i)^\W*what(?:['’]?s| is| do \w+ have) in "
    r"(?:here|(?P<name>.*)\b(?:folder|directory|library|index|files|documents))\W*$"
)
_ASKS_WHICH = re.compile(r"(?i)\b(?:which|what|how many|list|any|count)\b((?:\W+\w+){1,6})")
# Not "my last day", "first aid" or "last year".
_ORDER = re.compile(
    r"(?i)\b(?:(?P<newest>latest|newest|most recent(?:ly)?"
    r"|(?<!my )last(?! (?:year|month|week|day)))|earliest|oldest|(?<!my )first)\b"
)
_GROUPING = re.compile(r"(?i)\b(?:per|by|each|every) (?:file )?(folder|kind|type|year|month)\b")
_YEAR = re.compile(r"(?<![\w$€£/.,-])(?:19|20)\d\d\b(?![-/.,]\d)")
_RECENT_YEAR = re.compile(r"(?i)\b(this|last) year\b")
_BOUND = re.compile(r"(?i)\b(since|after|before|until)\W+$")
_OPERATORS = {"since": ">=", "after": ">", "before": "<", "until": "<="}
_ASKS_WHERE_IT_IS_SAID = re.compile(r"(?i)^when\b|\b(?:mention|come up|refer to|contain)")
_IS_ONE = "Is this document one of those that are asked for here: {}"
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|without)\b|n['’]t\b")
# All that a question may have beside the files' name, the subject and the dates.
_PHRASING = ANY_DOCUMENT.union(
    words_of(
        "which what's when how many list show tell give count number any all total please "
        "do does did don't doesn't not never is are was were has have got can you i me my we our "
        "there here it that this these the a an of in on at to for from by per each every with "
        "and or about mention mentioned contain refer talk discuss discussed cover name come came "
        "up appear agenda word term phrase first last latest earliest newest oldest most recent "
        "recently effective updated date dated since after before until between year month kind "
        "type time"
    )
)
_EXAMPLES = ("Which files mention it?", "How many documents do I have?", "What is the latest?")
MIN_EXAMPLE_COSINE = 0.7  # from which a question in another language is translated for the cues
TOP_HITS = 10


class Sorted(BaseModel):
    task: Literal["list", "read"] = "read"
    files: str = ""
    mention: str = ""
    test: str = ""


def library_calls(scope: Scope, question: str, language: str, llm: ChatModel) -> list[Call]:
    """Give the call that answers it from the library, or none if a search should."""
    store, english = scope.store, _for_the_cues(question, language, llm, scope)
    if whole := _OVERVIEW.match(english):
        found = matching(store, Description(whole["name"] or ""))
        return [] if found.mention or not found.records else [ListDocuments(found, "overview")]
    hits = find(scope, question)
    order = _ORDER.search(english) if _are_dated(hits) else None
    may_list = order or _asks_for_files(scope, f"{english} {question}", hits)
    if not (may_list and (asked := _sorted(question, english, llm))):
        return []
    period = () if period_of(asked.test) else period_of(question) or period_of(english)
    lacks = bool(_NEGATION.search(english))
    meant = Description(asked.files, period, asked.mention, lacks)
    # A small LLM drops what it can't place, and a list would then answer another question.
    unplaced = _subject_words(english) - {*words_of(f"{asked.files} {asked.mention}")}
    unplaced = unplaced if english == question else set()
    more = [word for word in re.findall(r"\w+", question) if unplaced & {*words_of(word)}]
    found = matching(store, replace(meant, name=" ".join([asked.files, *more])))
    is_understood = unplaced <= {*words_of(" ".join(found.named))} and not (
        lacks and not asked.mention
    )
    is_list = asked.task == "list" or _ASKS_WHERE_IT_IS_SAID.search(english)
    if order:
        is_a_pick = bool(is_understood and is_list)
        found = found if is_a_pick else matching(store, meant, is_loose=True)
        return _by_date(question, found, order, is_a_pick=is_a_pick)
    if is_understood and is_list and not asked.test:
        grouping = (by := _GROUPING.search(english)) and by[1].lower().replace("type", "kind")
        return [ListDocuments(found, cast(Grouping | None, grouping))]
    found = matching(store, Description(asked.files, period), is_loose=True)
    is_of_files = {*words_of(asked.files)[-1:]} & {*words_of(" ".join(found.named)), *ANY_DOCUMENT}
    if not (found.records and is_of_files and (asked.test or asked.task == "list")):
        return []
    return [
        JudgeDocuments(found, asked.test or question, llm, asked.test or _IS_ONE.format(question))
    ]


def _sorted(question: str, english: str, llm: ChatModel) -> Sorted | None:
    """Have the LLM take the question apart, and keep only what is the question's own."""
    try:
        asked = llm.extract(chat(_SORT, f"Question: {question}"), Sorted)
    except InvalidReplyError:
        return None
    said, mention = stems(f"{question} {english}"), _without_dates(asked.mention)
    words = _ORDER.sub("", _without_dates(asked.files)).split()
    files = " ".join(word for word in words if stems(word) <= said)
    is_a_test = stems(" ".join(_subject_words(asked.test))) & said - stems(files)
    kept = Sorted(
        task=asked.task, files=files, mention=mention, test=asked.test if is_a_test else ""
    )
    return kept if stems(mention) <= said else None


def _subject_words(text: str) -> set[str]:
    return {*words_of(_without_dates(text))} - _PHRASING


def _by_date(question: str, found: Matches, cue: re.Match[str], *, is_a_pick: bool) -> list[Call]:
    """Name the newest or the oldest of the documents, or else read that one alone."""
    dated = sum(bool(record.date) for record in found.records)
    if not dated or 2 * dated < len(found.records):
        return []
    order: Order = "newest" if cue["newest"] else "oldest"
    if is_a_pick:
        return [PickByDate(found, order)]
    # "The first meeting" and "the latest on the roof" mean a document. "The first mayor" doesn't.
    following = words_of(cue.string[cue.end() :])[:4]
    is_of_documents = set(following) & set(words_of(" ".join(found.named))) or (
        found.mention and cue[0].lower() == "latest"
    )
    paths = [record.path for record in at_the_end(found, order)]
    return [Search(question, paths, shows_dates=True)] if is_of_documents else []


def _for_the_cues(question: str, language: str, llm: ChatModel, scope: Scope) -> str:
    """Put it in English, if it is in another language and may be about the library."""
    if language == ENGLISH:
        return question
    own, *examples = scope.models.embedder.passages([question, *_EXAMPLES])
    is_near = max(own @ example for example in examples) >= MIN_EXAMPLE_COSINE
    return in_english(question, language, llm) if is_near else question


def searches_by_date(scope: Scope, question: str) -> list[Search]:
    """Search the documents of the period that it names by themselves, if others rival them."""
    if (period := period_of(question)) and _are_dated(find(scope, question)):
        return [Search(question, where=period, shows_dates=True)]
    return []


def period_of(question: str) -> tuple[Condition, ...]:
    """Read the dates that it names as a filter on the documents' own."""
    dates = {each.start: each.iso for each in written_dates(question)}
    dates = dates or {each.start(): each[0] for each in _YEAR.finditer(question)}
    if not dates and (recent := _RECENT_YEAR.search(question)):
        dates = {recent.start(): str(date.today().year - (recent[1].lower() == "last"))}
    if len(dates) == 2 and re.search(r"(?i)\bbetween\b|\bto\b", question[: max(dates)]):
        first, last = sorted(dates.values())
        return Condition("date", ">=", (first,)), Condition("date", "<=", (last,))
    if len(dates) == 1 and (bound := _BOUND.search(question[: min(dates)])):
        return (Condition("date", _OPERATORS[bound[1].lower()], (*dates.values(),)),)
    return (Condition("date", "=", (*dates.values(),)),) if dates else ()


def _are_dated(hits: Sequence[Hit]) -> bool:
    return len({hit.date for hit in hits[:TOP_HITS]} - {None}) > 1


def _asks_for_files(scope: Scope, question: str, hits: Sequence[Hit]) -> bool:
    """Tell whether "which" or "how many" is followed by what several of the files are called."""
    asked = terms(" ".join(_ASKS_WHICH.findall(question)))
    plurals = {*words_of(" ".join(w for w in asked if w.endswith("s") or "mention" in question))}
    if not plurals:
        return False
    records = [r for r in scope.store.files_at({hit.path for hit in hits}) if r.is_document]
    holders = Counter(w for r in records for w in name_words(r) | folder_words(folder_of(r)))
    kinds = words_of(" ".join(name for names in KINDS.values() for name in names))
    called = {word for word, count in holders.items() if count > 1 and len(word) > 3}
    return bool(records and plurals & {*called, *kinds, *ANY_DOCUMENT})


def _without_dates(text: str) -> str:
    for _, start, end in reversed([*written_dates(text)]):
        text = text[:start] + text[end:]
    return " ".join(_YEAR.sub("", text).split())
