"""Making a follow-up stand alone, so that it can be searched for.

A capable model rewrites it. Small ones can't, so for them there are a few rules, for English.
"""

from collections.abc import Sequence

import regex

from holdgaze.answer.figures import figures
from holdgaze.models.generator import Generator
from holdgaze.prompt import Kind, Segment
from holdgaze.settings import DEFAULT_PICTURE_SIZE

_TURNS = 4
_REWRITE = (
    "{}\n\nThe user's next message is: {}\n\nRewrite that message as one question that can be "
    "understood without the conversation, in its own language. If it already can, repeat it. "
    "Reply with the question alone."
)
_LEAD = regex.compile(r"(?i)(?:(?:and|but)\b\W*)?(?:(?:what|how) about\b\s*)?")
_ASKING = regex.compile(
    r"(?i)(?:wh(?:at|o|om|ose|ich|en|ere|y)|how|is|are|was|were|do|does|did|can|should|will)\b"
)
_REQUESTING = regex.compile(r"(?i)(?:please|could|would|tell|give|show|list|find|explain|i need)\b")
# The "it" of "how long does it take to" stands for nothing, and "IT" is a department.
_PRONOUN = regex.compile(
    r"\b(?:(it(?!(?: \w+){1,2} (?:to|that)\b)|they|them)|(its|their)|(he|she|him)|(his|her))\b"
)
_POINTING = regex.compile(r"(?i)\b(?:this|that|these|those|here|shown|photo|picture|image)\b")
_PREPOSITIONS = "in|on|at|for|from|of|with|by|to|during|after|before"
_FUNCTION_WORDS = rf"{_PREPOSITIONS}|is|are|was|were|and|or|that|have|has|be|do|does"
_COMMON_VERBS = (
    r"hold|cost|take|last|mean|use|need|weigh|run|work|say|make|include|\p{L}+[^e]ed"
    r"|bought|sold|made|built|sent|paid|written"
)
_NUMBER = regex.compile(r"\b\p{Lu}?\d+(?:[.,]\d+)*\b")
_NAME = regex.compile(r"(?<=\s)(?!(?:I|The|An?|It|He|She)\b)\p{Lu}[\w-]*(?: [\p{Lu}\d][\w-]*)*")
_THING = regex.compile(
    rf"\b(?:the|my|our) [\w-]+(?: (?!(?:{_FUNCTION_WORDS}|{_COMMON_VERBS})s?\b)[\w-]+){{0,2}}"
)


_TIME = r"[\d:.]+(?: ?[ap]m)?"
_TIMES = rf"(?:between|before|after|since|until|from|at) {_TIME}(?: (?:and|to) {_TIME})?"
_COUNTED = regex.compile(r"(?i)(?<=how many )\w+")
_PLACE = regex.compile(
    rf"(?i)(?<=\b(?:enter(?:ed)?|left|leave|were in|are in) ).+?(?= {_TIMES}|\?|$)"
)


def standalone(question: str, history: Sequence[tuple[str, str]], generator: Generator) -> str:
    """`history` has each earlier question and its answer."""
    if generator.follows_instructions:
        turns = (f"User: {asked}\nAssistant: {said}" for asked, said in history[-_TURNS:])
        prompt = [Segment(Kind.INSTRUCTION, _REWRITE.format("\n".join(turns), question))]
        reading = generator.reading(DEFAULT_PICTURE_SIZE)
        if reading.fits(prompt, 96):
            rewritten = "".join(reading.reply(prompt, 96)).strip('"“” ')
            # A reply that drops the follow-up's figures, or is no one question, is no rewriting.
            if regex.fullmatch(r".+[?？؟]", rewritten) and figures(question) <= figures(rewritten):
                return rewritten
    # A chat client gives the earlier follow-ups as they were typed.
    (asked, answered), *later = history[-_TURNS:]
    for follow_up, reply in later:
        asked, answered = by_rules(follow_up, asked, answered), reply
    return by_rules(question, asked, answered)


def refers_back(question: str) -> bool:
    """Whether it may be about an earlier picture. Only of English can it be said that it isn't."""
    opens = _ASKING.match(question) or _REQUESTING.match(question)
    is_whole = opens and len(question.split()) > 3
    return not is_whole or bool(_PRONOUN.search(question) or _POINTING.search(question))


def by_rules(question: str, asked: str, answered: str) -> str:
    question = question.strip()
    lead = _LEAD.match(question)[0]
    rest = question[len(lead) :].rstrip("?？. ")
    if not rest:
        return asked
    if pronoun := _PRONOUN.search(rest):
        return _with_antecedent(rest, pronoun, asked, answered) or question
    if _ASKING.fullmatch(rest):  # "Why?"
        return f"{asked} {answered.rstrip('.')}. {rest.capitalize()}?" if answered else asked
    is_fragment = not _ASKING.match(rest) and (lead or len(rest.split()) <= 3)
    return _with_replaced(asked, rest, bool(lead)) or question if is_fragment else question


def _with_antecedent(rest: str, pronoun: regex.Match, asked: str, answered: str) -> str | None:
    if _THING.search(rest, endpos=pronoun.start()) or _NAME.search(rest, endpos=pronoun.start()):
        return None  # it stands for something in its own sentence
    if pronoun[3] or pronoun[4]:
        candidates = _NAME.findall(f" {answered}") if asked.lower().startswith("who") else []
        candidates = [name for name in candidates if name not in asked][:1] or _NAME.findall(asked)
    else:
        candidates = _THING.findall(asked) or _NAME.findall(asked)
    if not candidates:
        return None
    named = candidates[-1] + "'s" * bool(pronoun[2] or pronoun[4])
    whole = rest[: pronoun.start()] + named + rest[pronoun.end() :]
    if not _ASKING.match(whole):  # "And its weight?"
        whole = f"what is {whole}"
    return f"{whole[0].upper()}{whole[1:]}?"


def _with_replaced(asked: str, fragment: str, continues: bool) -> str | None:
    """The earlier question, with the fragment's numbers, names and things put in for theirs."""
    if regex.fullmatch(_TIMES, fragment.lower()) and (old := regex.search(_TIMES, asked)):
        return asked.replace(old[0], fragment)
    if continues and _COUNTED.search(asked):  # "And cars?" "And the gate?"
        if regex.fullmatch(r"\p{L}+s|people", fragment):
            return str(_COUNTED.sub(lambda _: fragment, asked, count=1))
        if regex.fullmatch(r"(?:the )?\p{L}+(?: \d+)?", fragment) and _PLACE.search(asked):
            return str(_PLACE.sub(lambda _: fragment, asked, count=1))
    replaced, left = asked, f" {fragment}"
    for kind in (_THING, _NUMBER, _NAME):
        new, old = kind.search(left), list(kind.finditer(replaced))
        if new and kind is _NUMBER:  # a year goes for a year, and a code for a code
            old = [each for each in old if each[0][0].isdigit() == new[0][0].isdigit()]
            old = [each for each in old if len(each[0]) == len(new[0])] or old
        if new and old and (continues or kind is _NUMBER):
            replaced = f"{replaced[: old[-1].start()]}{new[0]}{replaced[old[-1].end() :]}"
            left = left[: new.start()] + left[new.end() :]
    if replaced != asked and regex.fullmatch(rf"(?i)(?:\W|{_PREPOSITIONS}|the)*", left):
        return replaced
    if continues or regex.match(rf"(?i)(?:{_PREPOSITIONS}) ", fragment):
        return f"{asked.rstrip('?？. ')} {fragment}?"
    return None
