"""Prompts for a small model, which follows one short instruction better than a general one.

The question's English wording picks the instruction. Asked to pick it, the model was wrong a third
of the time.
"""

import re

from holdgaze.core.language import asks_yes_or_no
from holdgaze.tools.compare import COMPARATIVE

REFUSAL = "unanswerable"
FORMS = {
    # Offered a word for refusing, it refuses too often. Not told to copy, it answers from memory.
    "fact": "Answer in {language}, in one or two sentences, by {copying} what the text above says. "
    "It may use other words than my question.",
    "list": "Answer in {language}. Give every step or item, briefly, and nothing else.",
    "whether": "Reply in {language} with two short sentences. First the rule or the figures from "
    'the documents. Then your verdict, starting with "Yes" or "No".',
    "compare": "Answer in {language}, in short sentences. Give the fact or the figure for each "
    "side, and then your conclusion.",
}
HAS_SIDES = re.compile(r"(?i)\b(?:or|than|versus|vs|both|differ\w*|compar\w+|, and)\b")
_ASKS_FOR_A_LIST = re.compile(r"(?i)\b(?:(?:how|what) (?:do|can|should) [Iw]e?|steps|list)\b")
_CHANGE = "(?:change|increase|decrease|difference|grow|growth|rise|fall)"
# Shown several formulas, it takes the longest. The first whose cue the question has is shown.
_FORMULAS = {
    "later date - earlier date, each written as YYYY-MM-DD": r"how many days .*between",
    "(new - old) / old * 100": rf"(?:percent(?:age)?|%) {_CHANGE}|what percent.* {_CHANGE}",
    "part / whole * 100": r"as a (?:percent|%)|what (?:percent|share|proportion)"
    r"|(?:percentage|proportion) of",
    "first / second": r"times (?:as|more|larger|bigger|higher)|\bratio\b",
    "new - old": rf"(?:the|much) (?:\w+ )?{_CHANGE}\b.*\d|how m\w+ (?:more|less|fewer)",
    "(first + second) / 2, or with as many figures as are asked of": r"\baverage\b|the mean\b",
    "made of + - * /": r"\b(?:total|sum) of|in total|altogether|combined"
    r"|how m\w+ .*\b(?:for|after) (?:\d{1,3}|two|three|four|five) \w",
}
# Naming the figures first keeps it to the right rows. Held to a schema, it got fewer right.
FORMULA = (
    "Find the figures that the question needs, and write the one formula that answers it. It is {}."
    ' Reply in JSON: {{"figures": {{"<what it is>": <its value>, ...}}, '
    '"formula": "only numbers and signs"}}'
)
WRITTEN_FORMULA = re.compile(r'"formula": *"([^"}=\n]+)["}=\n]')
WITH_FORMULA = "I worked it out: {}{fall}. Say this result in one short sentence, in {language}."
WITH_RESULT = (
    "It was worked out as {}. Unless the documents state another answer, say this result in one "
    "short sentence, in {language}."
)


def form_of(question: str) -> str:
    if asks_yes_or_no(question):
        return "whether"
    last = re.split(r"[.!?] ", question)[-1]
    if HAS_SIDES.search(last) or (
        COMPARATIVE.search(last) and re.search(r"(?i)\bwh(?:ich|o)\b", last)
    ):
        return "compare"
    return "list" if _ASKS_FOR_A_LIST.search(question) else "fact"


def has_parts(question: str) -> bool:
    return " and " in question or question.count("?") > 1


def formula_for(question: str) -> str | None:
    """Give the shape of the calculation that it asks for, if it asks for one."""
    shapes = (shape for shape, cue in _FORMULAS.items() if re.search(cue, question, re.IGNORECASE))
    return None if asks_yes_or_no(question) else next(shapes, None)
