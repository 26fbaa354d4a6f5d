"""What retrieval did to one answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from holdgaze.answer.claims import without_marks
from holdgaze.answer.records import Query
from holdgaze.core.pictures import Picture, data_url
from holdgaze.core.progress import Progress
from holdgaze.core.records import Answer, Hit
from holdgaze.core.words import say_the_same
from holdgaze.evaluate.answers import answer_row
from holdgaze.evaluate.gaze import Floats, can_watch, heat_maps, watch
from holdgaze.evaluate.pages import heat_map, render
from holdgaze.methods import METHODS, Method, usable_methods
from holdgaze.methods.generation import Generation
from holdgaze.methods.writer import generation_of, pipeline_for
from holdgaze.tools.evidence import Scope

_PICTURE_SIDE = 520
_LONGEST_QUOTED = 80
# These decode one prompt greedily, so its attention is that of their answer.
_WATCHABLE = ("swap", "dual", "mad")


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """`str()` says what happened, and `to_html()` a self-contained page."""

    question: str
    summary: str
    answer: str  # as `ask` gives it
    abstained: bool  # if so, `answers` are drafts that were withheld
    method: str
    model: str
    answers: list[dict[str, Any]]
    attention: list[dict[str, Any]]  # empty if the generator doesn't show it
    passages: list[Hit]
    _pictures: Sequence[Picture] = field(repr=False)
    _maps: Sequence[Sequence[Floats]] = field(repr=False)  # by entry of `attention`, then picture

    def __str__(self) -> str:
        return self.summary

    def to_dict(self) -> dict[str, Any]:
        names = (
            "question",
            "summary",
            "answer",
            "abstained",
            "method",
            "model",
            "answers",
            "attention",
        )
        return {name: getattr(self, name) for name in names} | {
            "passages": [passage.to_dict() for passage in self.passages]
        }

    def heat_maps(self) -> list[list[str]]:
        """As `data:` URLs, by entry of `attention` and then by picture."""
        return [
            [
                data_url(heat_map(picture, grid / (grid.max() or 1), _PICTURE_SIDE), _PICTURE_SIDE)
                for picture, grid in zip(self._pictures, own, strict=True)
            ]
            for own in self._maps
        ]

    def to_html(self) -> str:
        pictures = [data_url(picture, _PICTURE_SIDE) for picture in self._pictures]
        maps = self.heat_maps()
        return render("explanation.html", **self.to_dict(), pictures=pictures, maps=maps)


def explain(
    scope: Scope, query: Query, asked: Sequence[Method], progress: Progress, *, with_all: bool
) -> Explanation:
    """Compare methods. The first is the user's, and the last only makes sure of passages."""
    chosen, *methods, _ = asked
    given = pipeline_for(scope, query, [chosen]).answer().answer
    pipeline = pipeline_for(scope, query, asked, runs_queries=False)
    plan, evidence = pipeline.gather()
    generation = generation_of(plan, pipeline.selections(evidence)[0], asked, scope.models)
    hits = [source.hit for source in generation.task.sources if source.hit]
    if with_all:
        methods = usable_methods(generation.generator, pictures=bool(query.pictures))
    answers = {}
    compared = dict.fromkeys([METHODS["closed"], METHODS["rag"], *methods, chosen])
    for done, method in enumerate(compared):
        progress("Answering", done, len(compared))
        row = answer_row(generation, method)
        read = {hit.id for hit in generation.fit(method).passages}
        answers[str(method)] = {
            name: row[name] for name in ("method", "ran", "answer", "seconds")
        } | {"passages": [n for n, hit in enumerate(hits, 1) if hit.id in read]}
    attention, maps = _attention(generation, hits, chosen) if can_watch(generation) else ([], [])
    summary = _summary(generation.plan.question, answers, str(chosen), attention)
    return Explanation(
        question=generation.plan.question,
        summary=_preface(given, generation.generator.name) + summary,
        answer=given.answer,
        abstained=given.abstained,
        method=str(chosen),
        model=generation.generator.name,
        answers=list(answers.values()),
        attention=attention,
        passages=list(hits),
        _pictures=generation.task.pictures,
        _maps=maps,
    )


def _attention(
    generation: Generation, hits: Sequence[Hit], chosen: Method
) -> tuple[list[dict[str, Any]], list[list[Floats]]]:
    third = chosen if generation.fit(chosen).method.name in _WATCHABLE else METHODS["mad"]
    fitted = {
        str(each): generation.fit(each) for each in (METHODS["closed"], METHODS["rag"], third)
    }
    gazes = {name: watch(generation, own) for name, own in fitted.items()}
    maps = heat_maps(generation)
    rows = []
    for name, gaze in gazes.items():
        read = dict(zip((hit.id for hit in fitted[name].passages), gaze.passages, strict=True))
        rows.append(
            {
                "method": name,
                "answer": "".join(generation.reply(fitted[name])),
                "picture_share": gaze.picture_share if gaze.pictures else None,
                "picture_share_by_layer": gaze.picture_by_layer.tolist() if gaze.pictures else None,
                "drift": maps.drift(gazes["closed"], gaze) if maps else None,
                "passage_shares": [read.get(hit.id) for hit in hits],
            }
        )
    return rows, [maps.of(gaze) for gaze in gazes.values()] if maps else []


def _preface(given: Answer, model: str) -> str:
    """Where the compared answers are not what the user was told."""
    if given.abstained:
        return "The answer was withheld, as nothing supports it, so these are only drafts. "
    answer = _quoted(without_marks(given.answer))
    if given.method in ("table", "tracks", "library"):
        return f"The answer, {answer}, came from a query. These are the model's own. "
    if given.model != model:
        return f"The answer, {answer}, was written by the LLM. These are the vision model's own. "
    return ""


def _summary(
    question: str, answers: dict[str, dict[str, Any]], chosen: str, attention: Sequence[Any]
) -> str:
    closed, rag, own = (answers[name]["answer"] for name in ("closed", "rag", chosen))
    if not say_the_same(question, own, closed):
        happened = (
            f"With the passages, {chosen} answered {_quoted(own)} rather than {_quoted(closed)}"
        )
    elif not say_the_same(question, rag, closed):
        happened = (
            f"The passages led plain RAG to {_quoted(rag)}, "
            f"but {chosen} kept to {_quoted(own)}, as with no passages"
        )
        chosen = "rag"
    else:
        happened = f"The passages did not change the answer, {_quoted(own)}"
    shares = {row["method"]: row["picture_share"] for row in attention}
    if not shares.get("closed"):
        return f"{happened}."
    watched = chosen if chosen in shares else "rag"
    return (
        f"{happened}; the picture's share of attention went from {shares['closed']:.1%} to "
        f"{shares[watched]:.1%} under {watched}."
    )


def _quoted(answer: str) -> str:
    text = " ".join(answer.split()).rstrip(".")
    cut = text if len(text) <= _LONGEST_QUOTED else text[:_LONGEST_QUOTED].rstrip() + "…"
    return f"“{cut}”" if text else "nothing"
