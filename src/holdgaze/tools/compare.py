"""Checking "more", "longer" and "later" against the figures that a reply gives, in English."""

from collections import defaultdict

import regex

from holdgaze.core.language import ENGLISH, opening_verdict
from holdgaze.core.quantities import quantities
from holdgaze.core.words import stems
from holdgaze.tools.calculate import dates_in

COMPARATIVE = regex.compile(
    r"(?i)(?P<negation>(?:\bno|\bnot|n't) (?:\w+ ){0,2}?)?(?<!\bor )\b(?:"
    r"(?P<up>more|higher|longer|larger|greater|bigger|later|dearer|increas\w+|rose|risen?|gr[eo]wn?"
    r"|(?:went|gone|go) up)"
    r"|less|lower|shorter|smaller|fewer|earlier|sooner|cheaper|decreas\w+|fell|fall(?:en)?"
    r"|declin\w+|drop(?:ped)?|(?:went|gone|go) down)\b(?! than \W?\d)"  # "more than 5" is a limit
)
_FIGURE = r"[-\p{Sc} ]*\d[\d.,]*(?: ?%| \p{L}+illion)?"
_GAP = r"(?: [\w-]+){0,5}?,? "
_CHANGE = regex.compile(
    rf"\bfrom(?P<old>{_FIGURE}){_GAP}to(?P<new>{_FIGURE})|\bto(?P<new>{_FIGURE}){_GAP}from(?P<old>{_FIGURE})"
)
_CLAUSE_END = regex.compile(
    r"[.,;:](?!\d| \d{4})|\n|\b(?:while|whereas|but|and|than|against|versus|vs|compared)\b"
)
_OTHER_SUBJECT = regex.compile(r"\b(?:as|because|while|whereas|but|and|despite)\b")
_DAYS = {"duration-day": 1, "duration-week": 7, "duration-month": 30.4, "duration-year": 364.8}


def contradicts_figures(sentence: str, question: str, reply: str) -> bool:
    """Tell whether the sentence's comparison goes against its own figures, or else the reply's."""
    says_yes = opening_verdict(sentence)
    claims = [(sentence, True)]
    if says_yes is not None:  # it affirms or denies the question's comparison
        claims.append((question, says_yes))
    for text, is_affirmed in claims:
        if not (word := COMPARATIVE.search(text)):
            continue
        rest = sentence[word.end() :] if text is sentence else sentence
        actual = _change(_OTHER_SUBJECT.split(rest)[0])
        if says_yes is not None and not _values(sentence):
            actual = _change(reply)
        if not actual and ("than" in text or COMPARATIVE.search(question)):
            has_both = len(_values(sentence)) > 1
            actual = _side(text, word, sentence if has_both else f"{sentence}\n{reply}")
        holds = actual == (1 if word["up"] else -1)
        if actual and holds != (is_affirmed and not word["negation"]):
            return True
    return False


def follows_from(sentence: str, facts: str) -> bool | None:
    """Tell whether the two figures in `facts` bear its comparison out. None if they can't say."""
    word = COMPARATIVE.search(sentence)
    if not (word and (actual := _side(sentence, word, facts))):
        return None
    return (actual == (1 if word["up"] else -1)) != bool(word["negation"])


def says_a_rise(sentence: str) -> bool:
    """Tell whether its one comparison is upwards, by an amount with no minus sign."""
    words = [*COMPARATIVE.finditer(sentence)]
    is_up = len(words) == 1 and words[0]["up"] and not words[0]["negation"]
    return bool(is_up) and all(each.value >= 0 for each in quantities(sentence, ENGLISH))


def _change(text: str) -> int:
    """Give the sign of its one "from A to B", or 0."""
    pairs = [(_values(each["old"]), _values(each["new"])) for each in _CHANGE.finditer(text)]
    signs = [_sign(new[0][0] - old[0][0]) for old, new in pairs if old and new]
    return signs[0] if len(signs) == 1 else 0


def _side(comparison: str, word: regex.Match, text: str) -> int:
    """Give 1 if what it is said of has the larger of the text's two quantities, -1, or 0."""
    sides: dict[tuple[float, frozenset[str]], set[str]] = defaultdict(set)
    for clause in _CLAUSE_END.split(text):
        if len(values := _values(clause)) == 1:
            sides[values[0]] |= stems(clause)
    if len(sides) != 2:
        return 0
    ((first, unit), first_words), ((second, other_unit), second_words) = sides.items()
    if unit and other_unit and unit.isdisjoint(other_unit):
        return 0
    end = _CLAUSE_END.search(comparison, word.end())
    subject = stems(comparison[: end.start() if end else None].rpartition(";")[2])
    is_first, is_second = (
        subject & (first_words - second_words),
        subject & (second_words - first_words),
    )
    return _sign(len(is_first) - len(is_second)) * _sign(first - second)


def _values(text: str) -> list[tuple[float, frozenset[str]]]:
    """List its dates, or else its quantities but for years. Lengths of time are in days."""
    if dates := dates_in(text):
        return [(day.toordinal(), frozenset({"date"})) for day in dates.values()]
    values = []
    for each in quantities(text, ENGLISH):
        if days := next((_DAYS[unit] for unit in each.units if unit in _DAYS), None):
            values.append((round(each.value * days, 1), frozenset({"days"})))
        elif each.units or not (each.is_word or each.is_year):
            values.append((each.value, each.units))
    return values


def _sign(number: float) -> int:
    return (number > 0) - (number < 0)
