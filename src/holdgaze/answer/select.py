"""Select: fill the writer's budget with the best passages, whole and with what they lead to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from holdgaze.answer.records import Budget, Selection
from holdgaze.core.records import Hit, values_of
from holdgaze.core.selection import in_reading_order, is_answering
from holdgaze.store import Store, file_id, neighbour_id
from holdgaze.tools.evidence import Computed, Evidence, Scope

# The best hit brings the rest of its section, or of a short document.
MAX_SECTION_PASSAGES = 2  # on each side
SHORT_DOCUMENT_PASSAGES = 4


def selections(
    scope: Scope, evidence: Evidence, budget: Callable[[], Budget | None]
) -> list[Selection]:
    """Select within the budget, unless the passages are given. Asking for it may load a model."""
    is_whole = not evidence.hits or (evidence.is_fixed and not scope.models.settings.trim)
    return select(scope.store, evidence, None if is_whole else budget())


def select(store: Store, evidence: Evidence, budget: Budget | None) -> list[Selection]:
    """Choose what each prompt holds. Only a summary has more than one."""
    if evidence.parts:
        return [Selection(part, evidence) for part in evidence.parts]
    hits, computed = evidence.hits, evidence.computed
    if computed:
        hits, computed = _judged(hits, computed)
    if budget is None:
        return [Selection(hits, evidence, computed)]
    chosen: dict[str, Hit] = {}
    spent, labelled = 0, set[str]()
    for hit in hits if evidence.is_fixed else _with_context(store, hits):
        if evidence.misleads(hit) and hit not in hits:
            continue
        label = "" if hit.path in labelled else str(hit.origin)
        cost = budget.count_tokens(f"{label}\n{hit.text}")
        if hit.id not in chosen and (spent + cost <= budget.tokens or not chosen):
            chosen[hit.id] = hit
            labelled.add(hit.path)
            spent += cost
    paths = [hit.path for hit in chosen.values()]
    in_order = sorted(
        chosen.values(), key=lambda hit: (paths.index(hit.path), in_reading_order(hit))
    )
    return [Selection(in_order, evidence, computed)]


def _judged(hits: Sequence[Hit], computed: Computed) -> tuple[Sequence[Hit], Computed | None]:
    """Keep beside a query's result only its own table, and texts that may answer instead."""
    queried = {citation.path for citation in computed.citations}
    answering = [*filter(is_answering, hits)]
    if computed.values and computed.tool == "table":
        return [hit for hit in hits if hit.path in queried or hit in answering], computed
    # This result is shown as it is, so it is that or the texts.
    is_outdone = computed.tool == "table" and answering and answering[0].path not in queried
    return (hits, None) if is_outdone else ([], computed)


def _with_context(store: Store, hits: Sequence[Hit]) -> Iterator[Hit]:
    for best in hits[:1]:
        yield best
        yield from _rest_of(store, best)
    yield from hits[1:]


def _rest_of(store: Store, hit: Hit) -> Iterator[Hit]:
    """Yield the rest of a short document, or else of the hit's section."""
    record = store.file(hit.path)
    if record and record.passages <= SHORT_DOCUMENT_PASSAGES:
        ids = [f"{file_id(hit.path)}-{at}" for at in range(record.passages)]
        yield from _stored(store, ids, hit)
        return
    for direction in (1, -1):
        ids = [
            neighbour_id(hit.id, direction * n) or "" for n in range(1, MAX_SECTION_PASSAGES + 1)
        ]
        for other in _stored(store, ids, hit):
            if other.title != hit.title:
                break
            yield other


def _stored(store: Store, ids: Sequence[str], beside: Hit) -> list[Hit]:
    passages = {entry.passage.id: entry.passage for entry in store.entries(ids)}
    return [
        replace(beside, **values_of(passages[id]), signals={}, chain=())
        for id in ids
        if id in passages and passages[id].text
    ]
