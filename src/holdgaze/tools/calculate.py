"""Arithmetic by code: working out the formulas in a reply, and finding one for a bare result."""

import ast
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import permutations

import regex
from babel.numbers import format_decimal
from dateutil.relativedelta import relativedelta

from holdgaze.core.cells import as_date
from holdgaze.core.language import ENGLISH, REFUSALS
from holdgaze.core.quantities import Quantity, quantities

_NUMBER = r"\d+(?:[.,]\d+)*"
_OPERAND = rf"[-−]?(?:\p{{Sc}} ?)?[-−]?{_NUMBER}(?: ?%|(?:[ /](?!x )\p{{L}}+){{0,3}})"
_TERM = rf"(?:[-−]?[(\[] ?)*+{_OPERAND}(?: ?[)\]])*"
_EXPRESSION = rf"{_TERM}(?: ?(?:[-−–+*×/÷]|x ) ?{_TERM})+"
_RESULT = rf"(?P<result>[-−]?(?P<currency>\p{{Sc}} ?)?[-−]?(?P<digits>{_NUMBER}|\?))"
_EQUALS = r" ?[=≈] ?(?:approximately |about )?\**"
_ANY_OPERATOR = r"[-−–+×/÷·⋅^]|(?<!\*)\*(?!\*)| \*\* |\b(?:[xX]|times|cdot)\b"
# What follows "price ×" is the tail of a formula, and doesn't give the result.
_UNREAD_TERM = rf"\S ?(?:{_ANY_OPERATOR})[-−(\[\p{{Sc}} ]*"
_NUMBERED_LABEL = rf"(?<=^\W*\p{{L}}+ )\d [-–] {_EXPRESSION}"  # "Step 1 - 12 × 30"
_EQUATION = regex.compile(
    rf"(?<![-−–\w\p{{No}}.,)\]]|\w\*\*|\d |of |{_UNREAD_TERM})(?!{_NUMBERED_LABEL})"
    rf"(?:(?P<formula>{_EXPRESSION}){_EQUALS})+"
    rf"(?:[-−]?{_NUMBER}{_EQUALS})?{_RESULT}"
    r"(?![\d^]|[.,/-]\d| \d{3}| ?[*×/÷+] ?\d| - \d)"
)
_DATE = (
    r"\d{4}-\d\d-\d\d|\d\d?\p{L}{0,2}\.? \p{L}{3,}\.?,? \d{4}|\p{L}{3,}\.? \d\d?\p{L}{0,2},? \d{4}"
)
_SPAN = r"(?P<count>\d{1,5}) (?P<unit>day|week|month|year)s?"
_DATE_EQUATION = regex.compile(
    rf"(?P<start>{_DATE}) ?(?P<sign>[-−–+]) ?(?:(?P<end>{_DATE})|{_SPAN}){_EQUALS}"
    rf"(?P<result>{_DATE}|-?\d+(?= (?P<unit>day|week|month|year))|\?)"
)
_SIGNS = str.maketrans({"−": "-", "–": "-", "×": "*", "x": "*", "÷": "/", "[": "(", "]": ")"})
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
PERCENT = "concentr-percent"
MAX_SENTENCE_CHARACTERS = 1000


@dataclass(frozen=True)
class Calculation:
    formula: str  # with its result
    operands: Sequence[Quantity]
    result: Sequence[Quantity]  # a date has several


class Calculator:
    """For one reply. A result that the model got wrong is corrected wherever it is repeated."""

    def __init__(self, language: str) -> None:
        self._language, self._locale = language, language if language in REFUSALS else ENGLISH
        self._corrections: dict[str, str] = {}

    def work_out(self, sentence: str) -> tuple[str, list[Calculation]]:
        """Put code's result after each formula, in place of the model's and its steps."""
        calculations: list[Calculation] = []

        def solved(equation: regex.Match) -> str:
            with suppress(ArithmeticError, SyntaxError, ValueError):
                if equation.re is _DATE_EQUATION:
                    formula, result = _on_dates(equation)
                else:
                    formula, result = self._on_numbers(equation)
                after = equation.string[equation.end() :]
                operands = [*self._figures(formula)]
                figures = self._figures(result + after)[: len(self._figures(result))]
                calculations.append(
                    Calculation(f"{_balanced(formula)} = {result}", operands, figures)
                )
                # A short number elsewhere in the reply may well be something else.
                if len(written := _unsigned(equation["result"])) > 2:
                    self._corrections[written] = _unsigned(result)
                return f"{formula} = {result}"
            return str(equation[0])

        if len(sentence) > MAX_SENTENCE_CHARACTERS:
            return sentence, []
        sentence = self._corrected(sentence)
        pattern = _DATE_EQUATION if _DATE_EQUATION.search(sentence) else _EQUATION
        sentence = sentence if "`" in sentence else pattern.sub(solved, sentence)
        for calculation in calculations:  # a wrong result may happen to be an operand too
            for operand in regex.findall(_NUMBER, calculation.formula):
                self._corrections.pop(operand, None)
        return self._corrected(sentence), calculations

    def _corrected(self, text: str) -> str:
        for wrong, right in self._corrections.items():
            text = regex.sub(rf"(?<![\d.,]){regex.escape(wrong)}(?![.,]?\d)", right, text)
        return text

    def _on_numbers(self, equation: regex.Match) -> tuple[str, str]:
        # "(2019 sales - 2018 sales)" names the terms, and the next step gives their figures.
        steps = equation.captures("formula")
        formula = next((s for s in steps if not regex.search(r"\b(19|20)\d\d \p{L}", s)), "")
        bare = _balanced(formula)
        # In "3 × 4 = 12 + 5 = 17" each step goes on from the last.
        later = steps[steps.index(formula) + 1 :]
        if any(
            len(regex.findall(_NUMBER, each)) >= len(regex.findall(_NUMBER, formula))
            for each in later
        ):
            raise ValueError(formula)
        operands = [self._figures(each)[0] for each in regex.findall(_OPERAND, formula)]
        is_mixed = not all(PERCENT in each.units for each in operands)
        if equation["digits"] != "?" and _is_ambiguous(formula, operands):
            raise ValueError(formula)

        def number(found: regex.Match) -> str:
            figure = self._figures(regex.sub(r"^[-−]", "", found[0]))[0]
            is_share = is_mixed and PERCENT in figure.units and figure.value != 100
            sign = "-" if found[0][0] in "-−" else ""
            return f"{sign}{figure.value / 100 if is_share else figure.value}"

        value = _evaluate(ast.parse(regex.sub(_OPERAND, number, bare).translate(_SIGNS)))
        (written, *_) = self._figures(equation.string[equation.start("result") :]) or operands
        if equation["digits"] == "?":
            return formula, self._formatted(value, equation)
        # The result may be a percentage or in millions where the formula is not, or the reverse.
        factors = {1, 1 / written.scale, 1 / max(each.scale for each in operands)}
        factors |= (
            {100}
            if PERCENT in written.units
            and not regex.search(r"[*×x] ?100\b(?![.,]\d)", formula)
            and is_mixed
            else set()
        )
        size = abs(written.value / written.scale)
        value = min((value * each for each in factors), key=lambda each: _ratio(abs(each), size))
        # In "40 - 52 = 12 fewer", the sign is in the word.
        is_right = any(
            written.is_rounded_from(each * written.scale) for each in (value, abs(value))
        )
        return formula, equation["result"] if is_right else self._formatted(value, equation)

    def _formatted(self, value: float, equation: regex.Match) -> str:
        decimals = max(2, 2 - math.floor(math.log10(abs(value) or 1)))
        digits = format_decimal(
            round(abs(value), decimals), locale=self._locale, decimal_quantization=False
        )
        return f"{'-' if value < 0 else ''}{equation['currency'] or ''}{digits}"

    def _figures(self, text: str) -> list[Quantity]:
        return [each for each in quantities(text, self._language) if not each.is_word]


def derivations(figure: Quantity, operands: Sequence[Quantity]) -> Iterator[Calculation]:
    """Find each formula of one step over the operands that gives this figure."""
    for one, other in permutations(operands, 2):
        a, b = one.value, other.value
        formulas: dict[str, float] = {}
        if one.is_like(other) and figure.is_like(one) and figure.is_like(other):
            formulas |= {"{a} + {b}": a + b, "{a} - {b}": a - b, "({a} + {b}) / 2": (a + b) / 2}
        if b and one.is_like(other) and PERCENT in figure.units:
            formulas |= {
                "{a} / {b} × 100": a / b * 100,
                "({a} - {b}) / {b} × 100": (a / b - 1) * 100,
            }
        elif PERCENT in figure.units or not (figure.is_like(one) or figure.is_like(other)):
            pass
        elif PERCENT in other.units:
            formulas |= {"{a} × {b}%": a * b / 100}
        elif 1 not in (a, b) and b:
            formulas |= {"{a} / {b}": a / b}
            if one.units or other.units:  # two bare numbers give a round one by chance
                formulas |= {"{a} × {b}": a * b}
        for formula, value in formulas.items():
            # "Fell by 12%" has its sign in the verb.
            is_signed = figure.value < 0 or "-" not in formula or "×" not in formula
            for scale in {1, figure.scale}:
                if figure.is_rounded_from((value if is_signed else abs(value)) * scale):
                    written = formula.format(a=f"{a:,.15g}", b=f"{b:,.15g}")
                    yield Calculation(f"{written} = {value:,.6g}", [one, other], [figure])


def date_derivations(claim: str, context: str, language: str) -> Iterator[Calculation]:
    """Find the dates and lengths of time in `context` that give one of the claim's."""
    known, spans = dates_in(context), [*regex.finditer(_SPAN, context)]

    def calculation(formula: str, operands: str, result: str) -> Calculation:
        return Calculation(formula, quantities(operands, language), quantities(result, language))

    for (written, start), (other, end) in permutations(known.items(), 2):
        for span in regex.finditer(_SPAN, claim):
            if _between(start, end, span["unit"]) == int(span["count"]):
                yield calculation(f"{end} - {start} = {span[0]}", f"{written}; {other}", span[0])
    for result, day in dates_in(claim).items():
        for (written, start), span, sign in (
            (each, span, sign) for each in known.items() for span in spans for sign in "+-"
        ):
            if day != start and _moved(start, sign, span) == day:
                formula = f"{start} {sign} {span[0]} = {day}"
                yield calculation(formula, f"{written}; {span[0]}", result)


def dates_in(text: str) -> dict[str, date]:
    readings = {written: as_date(written) for written in regex.findall(_DATE, text)}
    return {written: each.usual.date() for written, each in readings.items() if each and each.usual}


def _evaluate(node: ast.AST) -> float:
    """Work out numbers and the four operations, and refuse anything else."""
    match node:
        case ast.Module(body=[ast.Expr(value=value)]):
            return _evaluate(value)
        case ast.Constant(value=int() | float() as value):
            return float(value)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
    raise ValueError(node)


def _on_dates(equation: regex.Match) -> tuple[str, str]:
    formula = regex.sub(
        _EQUALS + r"$", "", equation.string[equation.start() : equation.start("result")]
    )
    (start,) = dates_in(equation["start"]).values()
    if equation["end"]:
        (end,) = dates_in(equation["end"]).values()
        return formula, str(abs(_between(end, start, equation["unit"] or "day")))
    day = _moved(start, equation["sign"], equation)
    is_right = day in dates_in(equation["result"]).values()
    return formula, equation["result"] if is_right else day.isoformat()


def _between(start: date, end: date, unit: str) -> int:
    days, span = (end - start).days, relativedelta(end, start)
    months = 12 * span.years + span.months
    return {"day": days, "week": int(days / 7), "month": months, "year": span.years}[unit]


def _moved(start: date, sign: str, span: regex.Match) -> date:
    count = int(span["count"]) * (1 if sign == "+" else -1)
    days, months = {"day": (1, 0), "week": (7, 0), "month": (0, 1), "year": (0, 12)}[span["unit"]]
    try:
        return start + relativedelta(days=count * days, months=count * months)
    except (OverflowError, ValueError):
        return date.max


def _is_ambiguous(formula: str, operands: Sequence[Quantity]) -> bool:
    """Tell whether it may be a range, a fraction or a date, or needs its units converted."""
    is_a_sum = bool(regex.search(r"[-−–+]", formula[1:])) and not regex.search("[*×x/÷]", formula)
    kinds = {PERCENT in each.units for each in operands}
    is_unlike = len(kinds) > 1 or not all(operands[0].is_like(each) for each in operands)
    is_tight = regex.search(r"\d[-–/]\d", formula) and "(" not in formula
    return bool(is_tight or (is_unlike if is_a_sum else kinds == {True}))


def _balanced(formula: str) -> str:
    """Drop a bracket that opens before the formula, and closes after its result."""
    return formula.replace("(", "", max(formula.count("(") - formula.count(")"), 0))


def _unsigned(result: str) -> str:
    return str(regex.sub(r"^[-−\p{Sc} ]+", "", result))


def _ratio(one: float, other: float) -> float:
    return max(one, other) / (min(one, other) or 1)
