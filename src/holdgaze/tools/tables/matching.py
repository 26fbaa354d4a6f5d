"""Matching the words of a question, and the names and values in a query, to those of the tables."""

import re
from collections.abc import Iterator, Sequence

from rapidfuzz import fuzz, process
from sqlglot import exp

from holdgaze.core.words import fold, terms
from holdgaze.tools.tables import sql
from holdgaze.tools.tables.sandbox import QueryError, Sandbox
from holdgaze.tools.tables.schema import Relation, literal

_LISTED = 3  # values of a column
_NEARLY = 90  # rapidfuzz's ratio
_YEARS = range(1900, 2100)  # a sheet may have them in two digits
_WITH_MOST_WORDS = """
SELECT value FROM (SELECT DISTINCT "{column}" AS value FROM "{table}"),
LATERAL (SELECT list_sum([length(word) FOR word IN $1::VARCHAR[] IF contains(
    ' ' || regexp_replace(lower(strip_accents(value)), '[^\\pL\\pN]+', ' ', 'g') || ' ', word
)]) AS matched)
WHERE matched > 0 QUALIFY matched = max(matched) OVER () ORDER BY length(value), value
"""


class Matcher:
    def __init__(self, relations: Sequence[Relation], database: Sandbox) -> None:
        self._relations, self._database = relations, database

    def hints(self, question: str) -> Iterator[str]:
        """For each column of text, the values that have most of the question's words."""
        words = sorted(filter(None, map(_as_sought, set(terms(question)))))
        for relation in self._relations if words else ():
            for name in (name for name, each in relation.columns.items() if each.type == "VARCHAR"):
                query = _WITH_MOST_WORDS.format(column=name, table=relation.name)
                values = [
                    row[0] for row in self._database.run(query, words, most_rows=_LISTED + 1).rows
                ]
                shared = [
                    w.strip() for w in words if all(w.strip() in fold(each) for each in values)
                ]
                if len(values) > _LISTED and shared:  # shown a few, an LLM would count those alone
                    yield f"many rows have {name} ILIKE {literal(f'%{max(shared, key=len)}%')}"
                elif values:
                    yield f"{name} has {', '.join(literal(each[:60]) for each in values)}"

    def mend(self, query: exp.Query) -> None:
        """In place. It raises for a value that no row has, since a count of 0 would hide that."""
        self._match_names(query)
        self._match_texts(query)
        self._match_numbers(query)

    def _match_texts(self, query: exp.Query) -> None:
        """`name = 'ford'` matches nothing where the names are like `ford pinto`."""
        for name, text in list(sql.compared_texts(query)):
            owners = [each for each in self._relations if name in each.columns]
            if not owners or any(each.columns[name].type != "VARCHAR" for each in owners):
                continue
            test = text.parent
            assert test
            is_pattern = isinstance(test, exp.ILike)
            if self._has(owners, name, text.name, "ILIKE" if is_pattern else "="):
                continue
            if not isinstance(test, exp.In) and self._has(owners, name, f"%{text.name}%", "ILIKE"):
                part = exp.Literal.string(f"%{text.name.strip('%')}%")
                test.replace(exp.ILike(this=test.this.copy(), expression=part))
            elif spelled := self._nearest(owners[0], name, text.name.strip("%")):
                text.replace(exp.Literal.string(spelled))
            else:
                raise QueryError(f"No {name} is {literal(text.name)}.")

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

    def _match_numbers(self, query: exp.Query) -> None:
        for name, written in list(sql.compared_numbers(query)):
            owners = [each.columns[name] for each in self._relations if name in each.columns]
            ends = [float(end) for each in owners if each.is_number for end in each.examples]
            if not ends or min(ends) <= (number := float(written.name)) <= max(ends):
                continue
            if number in _YEARS and min(ends) <= number % 100 <= max(ends) < 100:
                written.replace(exp.Literal.number(int(number) % 100))
            elif number > 1:  # a flag may be 0 or 1 throughout
                raise QueryError(
                    f"No {name} is {written}: they run from {min(ends):g} to {max(ends):g}."
                )

    def _has(self, relations: Sequence[Relation], column: str, value: str, test: str) -> bool:
        queries = (
            f'SELECT 1 FROM "{each.name}" WHERE "{column}" {test} ? LIMIT 1' for each in relations
        )
        return any(self._database.run(query, value).rows for query in queries)

    def _nearest(self, relation: Relation, column: str, value: str) -> str | None:
        """The one value that it is a part, a longer form or a misspelling of. Never a code."""
        found = self._database.run(
            f'SELECT DISTINCT "{column}" FROM "{relation.name}", LATERAL (SELECT '
            f'lower(strip_accents("{column}")) AS own, lower(strip_accents($1)) AS asked) '
            "WHERE own = asked OR contains(own, asked) OR (NOT regexp_matches(asked, '\\d') AND "
            "(jaro_winkler_similarity(own, asked) > 0.93 OR (length(own) > 2 AND asked ^@ own)))",
            value,
        ).rows
        return found[0][0] if len(found) == 1 else None


def _as_sought(word: str) -> str:
    """A word's start, a whole code or number, or in a script with no spaces, any pair of signs."""
    if not word.isascii():
        return word * (len(word) > 1)
    if word.isalpha():
        return f" {word.removesuffix('s')}" * (len(word) > 3)
    return f" {word} " * (len(word) > 1)
