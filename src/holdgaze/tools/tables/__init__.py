"""Tables as a tool: one read-only query, which the LLM writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlglot import exp

from holdgaze.core.records import Step
from holdgaze.core.tables import Table
from holdgaze.core.words import terms
from holdgaze.models.chat.protocol import ChatModel, Request, chat
from holdgaze.readers import reader_for
from holdgaze.tools.evidence import Computed, Evidence, Scope
from holdgaze.tools.search import find
from holdgaze.tools.tables import citing, sql, wording
from holdgaze.tools.tables.choosing import choose, is_of
from holdgaze.tools.tables.sandbox import MOST_ROWS, QueryLimitError, sandbox
from holdgaze.tools.tables.schema import relations, title
from holdgaze.tools.tables.writing import NO_SUCH_COLUMN, NoAnswerError, Queried, QueryWriter

SMALL_TABLE_ROWS = 30  # so many are read as text
MAX_VALUES_IN_A_SENTENCE = 5
MAX_COSINE_GAP = 0.1  # a travel policy is nearer to "What did we spend on travel?" than the ledger
_FACT_OR_TOTAL = """Classify the question. Reply "fact" if it asks for a fact, price or date about \
one or two named things. Reply "total" if it asks to add up, count, average or rank many records.
What is the price of the oak desk? fact
What did we spend on fuel in May? total
How many days of leave do I get? fact
Which shop sold the most? total
How did the rent change from 2020 to 2021? fact
How many orders are open? total

"""
MIN_TOTAL_PROBABILITY = 0.05  # a small LLM leans to "fact", but is sure of it where that is right


@dataclass(frozen=True)
class QueryTables:
    question: str
    tables: Sequence[Table]  # the best, then any that a join may need
    llm: ChatModel
    language: str
    threshold: float  # for the LLM's confidence that they have the columns
    is_total: bool = False  # if so, a model would take a few rows' sum for the table's

    def run(self, scope: Scope) -> Evidence:
        long = [each for each in self.tables if each.row_count > SMALL_TABLE_ROWS]
        try:
            computed, notes = self._computed(scope)
        except (NoAnswerError, QueryLimitError) as error:
            misleads = partial(is_of, tables=long if self.is_total else ())
            return Evidence(failures=[f"{title(self.tables[0])}: {error}"], misleads=misleads)
        if not computed:
            return Evidence()
        is_of_many = self.is_total or any((c.row_count or 0) > 1 for c in computed.citations)
        step = Step("table", computed.formula or "", [*computed.citations])
        misleads = partial(is_of, tables=long if is_of_many else ())
        return Evidence(computed=computed, steps=[step], notes=notes, misleads=misleads)

    def _computed(self, scope: Scope) -> tuple[Computed | None, list[str]]:
        offered = relations(self.tables, scope.store.tables())
        with sandbox(scope.store, offered, scope.models.settings.query_timeout) as database:
            writer = QueryWriter(self.question, offered, database, self.llm)
            if (confidence := writer.has_the_columns()) < self.threshold:
                raise NoAnswerError(NO_SUCH_COLUMN)
            queried = writer.query()
            named = {each.name.lower() for each in queried.query.find_all(exp.Table)}
            read = [each for each in offered if each.name in named]
            cited = citing.citations(read, queried.query, database, scope.store)
        is_small = all(each.table.row_count <= SMALL_TABLE_ROWS for each in read)
        if is_small and len(queried.result.names) > 1 and not queried.query.find(exp.AggFunc):
            return None, []  # it only picks rows, and the LLM reads them all
        text, values = self._text(
            *wording.shown(queried.result, queried.query, read, self.language)
        )
        citations, formula = [citation for _, citation in cited], queried.query.sql(sql.DIALECT)
        notes = [
            *queried.notes,
            *citing.doubts(read, [table for table, _ in cited], queried.query),
            *_notes(queried, [part for each in read for part in each.parts], scope),
        ]
        return Computed("table", text, citations, self.llm.name, formula, values, confidence), notes

    def _text(self, names: list[str], rows: list[list[str]]) -> tuple[str, list[str]]:
        """Give the result as text, and its values if an LLM may put them in a sentence."""
        values = [value for row in rows for value in row if value]
        if (len(rows) > 1 and len(names) > 1) or len(values) > MAX_VALUES_IN_A_SENTENCE:
            return wording.markdown(names, rows), []
        pairs = zip(names, map(", ".join, zip(*rows, strict=True)), strict=True)
        plain = "; ".join(f"{name}: {value}" for name, value in pairs if value)
        # No check could tell that a sentence has picked the right one of the question's own words.
        is_a_choice = set(terms(" ".join(values))) <= set(terms(self.question))
        return plain, [] if is_a_choice else values


def table_query(
    scope: Scope, question: str, llm: ChatModel, language: str, threshold: float
) -> list[QueryTables]:
    """Make the call, if a table is near the question and reading its passages may not do."""
    if not (tables := scope.store.tables()):
        return []
    found = find(scope, question)
    choice = choose(question, tables, found, scope.models.embedder)
    best, texts = choice.tables[0], [hit for hit in found if not is_of(hit, tables)]
    nearest_text = max((hit.signals.get("dense", 0) for hit in texts), default=0)
    is_first = is_of(found[0], [best])
    is_small = best.row_count <= SMALL_TABLE_ROWS
    # A report's table has years across and totals down, which SQL on its columns gets wrong.
    is_in_a_report = reader_for(Path(best.path)) not in ("delimited", "spreadsheet", "json_data")
    if (is_small and is_in_a_report) or not (
        is_first or choice.cosine >= nearest_text - MAX_COSINE_GAP
    ):
        return []
    total = _probability_of_a_total(question, llm)
    is_count = is_first and "how many" in question.lower()
    is_needed = (
        is_count
        or total > MIN_TOTAL_PROBABILITY
        or (is_first and not is_small and not best.is_prose)
    )
    call = QueryTables(question, choice.tables, llm, language, threshold, is_total=total > 0.5)
    return [call] if is_needed else []


def _probability_of_a_total(question: str, llm: ChatModel) -> float:
    """Ask whether it needs many rows, as a sum, a count or a ranking does."""
    if not llm.fits(messages := chat(_FACT_OR_TOTAL, f"Question: {question}\nfact or total?"), 8):
        return 0.0
    if llm.profile.has_logprobs:
        return llm.probabilities(messages, ["total"])[0]
    return float("total" in llm.complete(Request(messages, 8)).lower())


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
