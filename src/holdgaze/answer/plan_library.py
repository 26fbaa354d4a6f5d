"""Plan, for a question about the files themselves or about their dates."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from typing import Literal, NamedTuple, cast

from pydantic import BaseModel

from holdgaze.answer.examples import likeness
from holdgaze.answer.plan_photos import in_english
from holdgaze.core.errors import InvalidReplyError
from holdgaze.core.language import ENGLISH
from holdgaze.core.records import Hit
from holdgaze.core.words import stems, terms
from holdgaze.models.chat.protocol import ChatModel, chat
from holdgaze.store import Store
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
from holdgaze.tools.library.periods import SearchPeriod, read_period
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
_ASKS_WHERE_IT_IS_SAID = re.compile(r"(?i)^when\b|\b(?:mention|come up|refer to|contain)")
_LACKS = re.compile(r"(?i)(?:\bnot|\bnever|n['’]t) (?:mention|contain|refer|discuss|cover|name)")
_NEGATION = re.compile(r"(?i)\b(?:not|no|never|without)\b|n['’]t\b")
# All that a question may have beside the files' name, the subject and the dates.
_PHRASING = ANY_DOCUMENT.union(
    words_of(
        "which what's when how many list show tell give count number any all total please do does "
        "did don't doesn't not never is are was were has have got can you i me my we our there "
        "here it that this these the a an of in on at to for from by per each every with and or "
        "about mention mentioned contain refer talk discuss discussed discussion cover name come "
        "came up appear agenda word term phrase first last latest earliest newest oldest most "
        "recent recently effective updated date dated year month kind type time"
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


class Understood(NamedTuple):
    description: Description
    asks_for_files: bool  # rather than for a fact in one
    test: str  # what each must be judged by, beyond the description
    is_whole: bool  # each word of the question has its place in the description


def library_calls(scope: Scope, question: str, language: str, llm: ChatModel) -> list[Call]:
    """Give the calls that answer it from the library, or none if a search should."""
    store, english = scope.store, _for_the_cues(question, language, llm, scope)
    if whole := _OVERVIEW.match(english):
        found = matching(store, Description(whole["name"] or ""))
        return [] if found.mention or not found.records else [ListDocuments(found, "overview")]
    hits = find(scope, question)
    order = _ORDER.search(english) if _are_dated(hits) else None
    may_list = order or _asks_for_files(scope, f"{english} {question}", hits)
    if not (may_list and (asked := _understood(store, question, english, llm))):
        return []
    is_a_list = asked.is_whole and asked.asks_for_files
    if order:
        found = matching(store, asked.description, is_loose=not is_a_list)
        return _by_date(question, found, order, is_a_pick=is_a_list)
    if is_a_list and not asked.test:
        grouping = (by := _GROUPING.search(english)) and by[1].lower().replace("type", "kind")
        return [ListDocuments(matching(store, asked.description), cast(Grouping | None, grouping))]
    return _judging(store, question, asked, llm) if asked.test or asked.asks_for_files else []


def _understood(store: Store, question: str, english: str, llm: ChatModel) -> Understood | None:
    """Have the LLM take the question apart, keep what is the question's own, and place the rest."""
    if not (asked := _sorted(question, llm)):
        return None
    # "Dateien" is no word that the files must mention. The subject stays in the user's language.
    if english != question and not _is_a_name(store, asked.files):
        translated = _sorted(english, llm)
        if translated and _is_a_name(store, translated.files):
            asked.files = translated.files
    said, mention = stems(f"{question} {english}"), read_period(asked.mention).rest
    if not stems(mention) <= said:
        return None
    files = [word for word in _own_words(asked.files, keeps=ANY_DOCUMENT) if stems(word) <= said]
    is_a_test = stems(" ".join(_own_words(asked.test))) & said - stems(" ".join(files))
    # A small LLM drops what it can't place, and a list would then answer another question.
    placed = {*words_of(" ".join([*files, mention]))}
    left = [w for w in _own_words(english) if english == question and {*words_of(w)} - placed]
    is_whole = set(left) <= set(matching(store, Description(" ".join([*files, *left]))).named)
    lacks = bool(mention and _LACKS.search(english))
    description = Description(
        " ".join([*files, *left] if is_whole else files),
        read_period(english).conditions,
        mention,
        lacks,
    )
    return Understood(
        description,
        asks_for_files=asked.task == "list" or bool(_ASKS_WHERE_IT_IS_SAID.search(english)),
        test=asked.test if is_a_test else "",
        is_whole=is_whole and (lacks or not _NEGATION.search(english)),
    )


def _sorted(question: str, llm: ChatModel) -> Sorted | None:
    try:
        return llm.extract(chat(_SORT, f"Question: {question}"), Sorted)
    except InvalidReplyError:
        return None


def _is_a_name(store: Store, files: str) -> bool:
    """Tell whether each word is of a folder, a kind, a title, or any document."""
    return not matching(store, Description(files)).mentions


def _own_words(text: str, keeps: Set[str] = frozenset()) -> list[str]:
    """List its words but for dates and the phrasing that any such question has."""
    words = re.findall(r"[\w'’-]+", read_period(text).rest)
    return [word for word in words if {*words_of(word)} - (_PHRASING - keeps)]


def _judging(store: Store, question: str, asked: Understood, llm: ChatModel) -> list[Call]:
    # "From 2023" dates the documents. In "expire in 2023" the date is for the LLM to judge.
    name, is_dated = (
        asked.description.name,
        re.search(r"(?i)\b(?:from|dated) (?:\w+ )?\d{4}", question),
    )
    found = matching(
        store, Description(name, asked.description.period if is_dated else ()), is_loose=True
    )
    is_of_files = {*words_of(name)[-1:]} & {*words_of(" ".join(found.named)), *ANY_DOCUMENT}
    if not (found.records and is_of_files):
        return []
    return [JudgeDocuments(found, question, asked.test, llm), Search(question)]  # if none passes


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
    embedder = scope.models.embedder
    is_near = likeness(embedder.passages([question])[0], _EXAMPLES, embedder) >= MIN_EXAMPLE_COSINE
    return in_english(question, language, llm) if is_near else question


def searches_by_date(scope: Scope, question: str) -> list[Call]:
    """Search the documents of the period that it names by themselves, if others rival them."""
    if (period := read_period(question).conditions) and _are_dated(find(scope, question)):
        return [SearchPeriod(question, period)]
    return []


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
