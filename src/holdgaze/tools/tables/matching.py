"""Matching the words of a question, and the names and values in a query, to those of the tables."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz, process
from sqlglot import exp

from holdgaze.core.cells import as_number
from holdgaze.core.words import fold, terms
from holdgaze.tools.tables import sql
from holdgaze.tools.tables.sandbox import Sandbox
from holdgaze.tools.tables.schema import Relation, literal

_LISTED = 3  # values of a column
_NEARLY = 90  # rapidfuzz's ratio
_YEARS = range(1900, 2100)  # a sheet may have them in two digits
# A value that the question quotes whole counts double.
_WITH_MOST_WORDS = """
SELECT value FROM (SELECT DISTINCT "{column}" AS value FROM "{table}"),
LATERAL (
    SELECT ' ' || trim(regexp_replace(lower(strip_accents(value)), '[^\\pL\\pN]+', ' ', 'g')) || ' '
    AS own
),
LATERAL (
    SELECT list_sum([length(word) FOR word IN $1::VARCHAR[] IF contains(own, word)])
    * (1 + contains($2, own)::INT) AS matched
)
WHERE matched > 0 QUALIFY matched = max(matched) OVER () ORDER BY length(value), value
"""
# Never a code or a number, where one sign makes it another.
_MISSPELT = """
lower(strip_accents(own)) = lower(strip_accents($1)) OR (
    length($1) > 5 AND NOT regexp_matches($1, '\\d')
    AND damerau_levenshtein(lower(own), lower($1)) = 1
)
"""


class Notes(NamedTuple):
    absent: list[str]  # on values that no row has
    mended: list[str]


class Matcher:
    def __init__(self, relations: Sequence[Relation], database: Sandbox) -> None:
        self._relations, self._database = relations, database

    def hints(self, question: str) -> Iterator[str]:
        """For each column of text, the values that have most of the question's words."""
        words = sorted(filter(None, map(_as_sought, set(terms(question)))))
        whole = " ".join(["", *re.findall(r"[^\W_]+", fold(question)), ""])
        for relation in self._relations if words else ():
            for name in (name for name, each in relation.columns.items() if each.type == "VARCHAR"):
                query = _WITH_MOST_WORDS.format(column=name, table=relation.name)
                values = [
                    row[0]
                    for row in self._database.run(query, words, whole, most_rows=_LISTED + 1).rows
                ]
                shared = [
                    w.strip() for w in words if all(w.strip() in fold(each) for each in values)
                ]
                if len(values) > _LISTED and shared:  # shown a few, an LLM would count those alone
                    yield f"many rows have {name} ILIKE {literal(f'%{max(shared, key=len)}%')}"
                elif values:
                    yield f"{name} has {', '.join(literal(each[:60]) for each in values)}"

    def mend(self, query: exp.Query) -> Notes:
        """In place."""
        notes = Notes([], [])
        self._match_names(query)
        self._match_years(query)
        for name, text in list(sql.compared_texts(query)):
            self._match_text(name, text, notes)
        for name, number in list(sql.compared_numbers(query)):
            self._match_number(name, number, notes)
        return notes

    def _match_text(self, name: str, text: exp.Literal, notes: Notes) -> None:
        """`name = 'ford'` matches nothing where the names are like `ford pinto`."""
        owners, test = [each for each in self._relations if name in each.columns], text.parent
        is_number = owners and owners[0].columns[name].is_number
        if is_number and (number := as_number(text.name)) and number.usual is not None:  # '2nd'
            text.replace(exp.Literal.number(number.usual))
        if not (test and owners) or any(each.columns[name].type != "VARCHAR" for each in owners):
            return
        comparison = "ILIKE" if isinstance(test, exp.ILike) else "="
        if any(self._values(each, name, f"own {comparison} $1", text.name) for each in owners):
            return
        column, asked = owners[0].columns[name], text.name.strip("%")
        is_listed = column.distinct <= len(column.examples)
        absent = f"No {column.name or name} is {literal(asked)}"
        # Whole words, or "paid" would match "unpaid"; and in a category the first, not "not paid".
        words = (
            "(?i)"
            + ("^" if is_listed else r"(^|\PL)")
            + re.escape(asked).replace("\\ ", " ")
            + r"($|[^\pL\pN])"
        )
        holders = self._values(owners[0], name, "regexp_matches(own, $1)", words)
        nearest = holders or self._values(owners[0], name, _MISSPELT, asked)
        if len(nearest) == 1:
            text.replace(exp.Literal.string(nearest[0]))
            notes.mended.append(f"{absent}, so {literal(nearest[0])} was taken.")
        elif holders and not isinstance(test, exp.In):
            test.replace(
                exp.RegexpLike(this=test.this.copy(), expression=exp.Literal.string(words))
            )
            notes.mended.append(f"{absent}, so all that hold it were taken.")
        else:
            known = f": they are {', '.join(map(literal, column.examples))}" if is_listed else ""
            notes.absent.append(f"{absent}{known}.")

    def _values(self, relation: Relation, column: str, test: str, parameter: str) -> list[str]:
        values = f'(SELECT DISTINCT "{column}" AS own FROM "{relation.name}")'
        found = self._database.run(f"FROM {values} WHERE {test}", parameter, most_rows=2)
        return [value for (value,) in found.rows]

    def _match_number(self, name: str, written: exp.Literal, notes: Notes) -> None:
        owners = [each.columns[name] for each in self._relations if name in each.columns]
        ends = [float(end) for each in owners if each.is_number for end in each.examples]
        if not ends or min(ends) <= (number := float(written.name)) <= max(ends):
            return
        absent = f"No {owners[0].name or name} is {written}"
        if number in _YEARS and min(ends) <= number % 100 <= max(ends) < 100:
            written.replace(exp.Literal.number(short := int(number) % 100))
            notes.mended.append(f"{absent}, so {short} was taken.")
        elif number > 1:  # a flag may be 0 or 1 throughout
            notes.absent.append(f"{absent}: they run from {min(ends):.15g} to {max(ends):.15g}.")

    def _match_years(self, query: exp.Query) -> None:
        """Compare a year with the year of a date: a column called `year` often holds dates."""
        dated = {
            name
            for relation in self._relations
            for name, column in relation.columns.items()
            if column.type in ("DATE", "TIMESTAMP")
        }
        for test in query.find_all(exp.Predicate):
            values = [each for each in test.iter_expressions() if each is not test.this]
            are_years = all(
                isinstance(each, exp.Literal) and re.fullmatch(r"\d{4}", each.name)
                for each in values
            )
            is_dated = isinstance(test.this, exp.Column) and test.this.name.lower() in dated
            if is_dated and values and are_years:
                test.set("this", exp.Year(this=test.this))

    def _match_names(self, query: exp.Query) -> None:
        """Mend a slip such as a plural. A name with another number is another column."""
        known = [name for each in self._relations for name in each.columns]
        aliases = {each.alias.lower() for each in query.find_all(exp.Alias)}
        for column in query.find_all(exp.Column):
            if (name := column.name.lower()) not in {*known, *aliases}:
                alike = [
                    each for each in known if re.findall(r"\d+", each) == re.findall(r"\d+", name)
                ]
                if nearest := process.extractOne(
                    name, alike, scorer=fuzz.ratio, score_cutoff=_NEARLY
                ):
                    column.set("this", exp.to_identifier(nearest[0]))


def _as_sought(word: str) -> str:
    """A word's start, a whole code or number, or in a script with no spaces, any pair of signs."""
    if not word.isascii():
        return word * (len(word) > 1)
    if word.isalpha():
        return f" {word.removesuffix('s')}" * (len(word) > 3)
    return f" {word} " * (len(word) > 1)
