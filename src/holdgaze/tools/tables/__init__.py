"""Questions about tables, answered by one read-only query that the LLM writes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from holdgaze.core.prompt import Kind, Segment
from holdgaze.core.records import Answer, Step
from holdgaze.core.settings import DEFAULT_PICTURE_SIZE
from holdgaze.core.tables import Table
from holdgaze.core.words import terms
from holdgaze.tools.evidence import Request, Scope, computed, not_computed
from holdgaze.tools.sentence import sentence
from holdgaze.tools.tables import citing, sql, wording
from holdgaze.tools.tables.choosing import choose, is_of
from holdgaze.tools.tables.sandbox import MOST_ROWS, QueryLimitError, sandbox
from holdgaze.tools.tables.schema import relations, title
from holdgaze.tools.tables.writing import NO_SUCH_COLUMN, NoAnswerError, Queried, Writer

METHOD = "table"
_NEAR_THE_TOP = 3  # hits
_AS_NEAR = 0.02  # in cosine, as the nearest text
_WORTH_A_TRY = 0.1  # the same, where the passages have failed
_EASILY_SEARCHED = 100  # rows
_LISTED = 5  # values of one column that still make a sentence
_FACT_OR_TOTAL = """Classify the question. Reply "fact" if it asks for a fact, price or date about \
one or two named things. Reply "total" if it asks to add up, count, average or rank many records.
What is the price of the oak desk? fact
What did we spend on fuel in May? total
How many days of leave do I get? fact
Which shop sold the most? total
How did the rent change from 2020 to 2021? fact
How many orders are open? total

"""
_MAY_BE_A_TOTAL = 0.05  # a small LLM leans to "fact", but is sure of it where that is right


class Tables:
    where = "table"
    description = "calculate from the tables"

    def is_available(self, scope: Scope) -> bool:
        return bool(scope.store.tables())

    def run(self, scope: Scope, request: Request) -> Answer | None:
        if not (request.llm and (tables := _to_query(scope, request))):
            return None
        offered, reading = (
            relations(tables, scope.store.tables()),
            request.llm.reading(DEFAULT_PICTURE_SIZE),
        )
        try:
            with sandbox(scope.store, offered, scope.models.settings.query_timeout) as database:
                writer = Writer(request.question, offered, database, reading)
                if (confidence := writer.has_the_columns()) < request.threshold:
                    raise NoAnswerError(NO_SUCH_COLUMN)
                queried = writer.query()
                named = {each.name.lower() for each in queried.query.find_all(exp.Table)}
                read = [each for each in offered if each.name in named]
                cited = citing.citations(read, queried.query, database, scope.store)
        except (NoAnswerError, QueryLimitError) as error:
            return not_computed(request.question, METHOD, f"{title(tables[0])}: {error}")
        citations = [citation for _, citation in cited]
        names, rows = wording.shown(queried.result, queried.query, read, request.language)
        text = _text(names, rows, request, scope.models.settings.instructions)
        answer = computed(request.question, METHOD, request.llm.name, text, citations)
        marks = "".join(f" [{each.n}]" for each in citations) * (not request.as_phrase)
        return replace(
            answer,
            answer=f"{text}\n\n{marks.strip()}".rstrip() if "\n" in text else text + marks,
            notes=[
                *queried.notes,
                *citing.doubts(read, [table for table, _ in cited], queried.query),
                *_notes(queried, [part for each in read for part in each.parts], scope),
            ],
            steps=[Step("table", queried.query.sql(sql.DIALECT), list(citations))],
            confidence=round(confidence, 3),
            usage=queried.usage,
        )


def _to_query(scope: Scope, request: Request) -> list[Table]:
    """None of them where a text answers the question, or where one row does and is easily read."""
    tables, found = scope.store.tables(), request.found
    choice = choose(request.question, tables, found, scope.models.embedder)
    if request.is_for_the_tool:
        return choice.tables
    rows = [hit for hit in found if is_of(hit, tables)]
    texts = [hit for hit in found if all(hit is not each for each in rows)]
    by_rows, by_text = (
        max((hit.signals.get("reranker", -math.inf) for hit in hits), default=-math.inf)
        for hits in (rows, texts)
    )
    nearest_text = max((hit.signals.get("dense", 0) for hit in texts), default=0)
    is_near = choice.cosine >= nearest_text - _AS_NEAR or any(
        is_of(hit, choice.tables) for hit in found[:_NEAR_THE_TOP]
    )
    if by_text >= max(by_rows, 0):
        return []
    if not is_near:  # a policy on travel is nearer to "What did we spend on travel?" than a ledger
        is_next = choice.cosine >= nearest_text - _WORTH_A_TRY and not request.passages_answer()
        return choice.tables if is_next else []
    best = choice.tables[0]
    is_long = best.row_count > _EASILY_SEARCHED and found and is_of(found[0], [best])
    if (is_long or not texts) and not best.is_prose:
        return choice.tables
    return choice.tables if needs_many_rows(request) else []


def needs_many_rows(request: Request) -> bool:
    assert request.llm
    reading = request.llm.reading(DEFAULT_PICTURE_SIZE)
    asked = f"Question: {request.question}\nfact or total?"
    prompt = [Segment(Kind.SYSTEM, _FACT_OR_TOTAL), Segment(Kind.QUESTION, asked)]
    if not reading.fits(prompt, 8):
        return False
    if request.llm.profile.has_logprobs:
        return reading.probabilities(prompt, ["total"])[0] > _MAY_BE_A_TOTAL
    return reading.choose(prompt, ["fact", "total"]) == 1


def _text(names: list[str], rows: list[list[str]], request: Request, instructions: str) -> str:
    values = [value for row in rows for value in row if value]
    if (len(rows) > 1 and len(names) > 1) or len(values) > _LISTED:
        return wording.markdown(names, rows)
    if request.as_phrase:
        return ", ".join(values)
    pairs = zip(names, map(", ".join, zip(*rows, strict=True)), strict=True)
    plain = "; ".join(f"{name}: {value}" for name, value in pairs if value)
    # No check could tell that a sentence has picked the right one of the question's own words.
    if set(terms(" ".join(values))) <= set(terms(request.question)):
        return plain
    result = plain if len(names) > 1 else ", ".join(values)
    return sentence(request, result, values, instructions) or plain


def _notes(queried: Queried, read: Sequence[Table], scope: Scope) -> list[str]:
    notes = [f"Only the first {MOST_ROWS} rows are shown."] * (len(queried.result.rows) > MOST_ROWS)
    headers, ids = {each.header for each in read} - {""}, {each.id for each in read}
    if alike := [
        each for each in scope.store.tables() if each.header in headers and each.id not in ids
    ]:
        more = f" and {len(alike) - 3} more" if len(alike) > 3 else ""
        notes.append(
            f"Not queried, though with the same columns: {'; '.join(map(title, alike[:3]))}{more}."
        )
    return notes
