"""The tools that answer by a query, and what becomes of the passages when they can't."""

import time
from dataclasses import replace

from holdgaze.tools.evidence import Evidence, QueryTool, Request, Scope
from holdgaze.tools.tables import Tables, needs_many_rows
from holdgaze.tools.tables.choosing import is_of
from holdgaze.tools.tracks import Tracks

QUERY_TOOLS: tuple[QueryTool, ...] = (Tracks(), Tables())


def with_query(scope: Scope, request: Request, evidence: Evidence) -> Evidence:
    """With the first answer that a tool gives, or else the first reason why one gave none."""
    started = time.perf_counter()
    for tool in QUERY_TOOLS:
        if not (tool.is_available(scope) and (answer := tool.run(scope, request))):
            continue
        if not answer.abstained:
            answer = replace(answer, seconds=round(time.perf_counter() - started, 2))
            return replace(evidence, computed=answer, steps=[*evidence.steps, *answer.steps])
        evidence = replace(evidence, computed=evidence.computed or answer)
        # A model would take a few rows' sum for the table's.
        if isinstance(tool, Tables) and needs_many_rows(request):
            tables = scope.store.tables()
            evidence = replace(
                evidence, hits=[hit for hit in evidence.hits if not is_of(hit, tables)]
            )
    return evidence
