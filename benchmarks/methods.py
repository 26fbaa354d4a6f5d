"""Every method, and `auto` under five conditions, on the aokvqa and entities data sets.

    python benchmarks/methods.py answer DATA OUT [SHARD SHARDS]    resumable; hours on a CPU
    python benchmarks/methods.py report DATA OUT

It does what `holdgaze eval` does, but encodes each photo once for all its conditions.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from holdgaze import Settings
from holdgaze.answer.records import Plan
from holdgaze.core.pictures import load_pictures
from holdgaze.evaluate.answers import answer_row
from holdgaze.evaluate.corpus import GivenPassages
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.gaze import watch
from holdgaze.evaluate.intervals import interval, resampled
from holdgaze.evaluate.metrics import score
from holdgaze.methods import METHODS, find_method
from holdgaze.methods.generation import Generation
from holdgaze.models.bundle import Models
from holdgaze.search.signals import appraise

QUESTIONS = 100  # `auto` was fitted on later ones
TIMED = {"mixed": 18, "gold": 6, "noise": 6}  # the first so many questions
CONDITIONS = {"aokvqa": ("mixed", "noise"), "entities": ("mixed", "gold", "noise")}
FIXED = ("closed", "rag", "swap", "dual", "mad")
AUTOS = ("auto", "auto:mix=false", "auto:drop=false")
WATCHED = ("closed", "rag", "swap", "mad", "auto")
SETTINGS = Settings(max_new_tokens=32)


def answer(data: Path, out: Path, shard: int = 0, shards: int = 1) -> None:
    out.mkdir(parents=True, exist_ok=True)
    sets = {name: load_dataset(data / name, limit=QUESTIONS) for name in CONDITIONS}
    given = {name: GivenPassages(dataset, SETTINGS) for name, dataset in sets.items()}
    for number in range(shard, QUESTIONS, shards):
        for name, dataset in sets.items():
            if not (file := out / f"{name}-{number}.json").exists():
                rows = rows_of(number, dataset.questions[number], given[name], CONDITIONS[name])
                file.write_text(json.dumps(rows))


MODELS = Models(SETTINGS).using(style="phrase")


def answer_together(generation, methods):
    """Fill the cache with the greedy answers in shared passes: quicker, but it spoils the times."""
    fitted = map(generation.fit, methods)
    reading = generation.reading
    live = reading.branches([own for each in fitted for own in each.method.prompts(each.task)])
    for _ in range(SETTINGS.max_new_tokens):
        tokens = {branch: int(branch.logits.argmax()) for branch in live}
        tokens = {own: id for own, id in tokens.items() if id not in reading.generator.stop_tokens}
        live = reading.step(list(tokens), list(tokens.values()))


def rows_of(number, question, given, conditions):
    pictures = load_pictures(question.image)
    scored = given.scored(question.given("mixed"), question.question, pictures)
    hits, seconds = {}, {}
    for part in ("gold", "noise"):
        started = time.perf_counter()
        own = [hit for hit in scored if hit.id in question.given(part)]
        models = given.manifest.picture_embedder, MODELS.reranker
        hits |= {hit.id: hit for hit in appraise(own, question.question, pictures, *models)}
        seconds[part] = time.perf_counter() - started
    seconds["mixed"] = sum(seconds.values())
    whole = Generation(Plan.as_asked(question.question, pictures), list(hits.values()), [], MODELS)
    rows = {"signals": {id: dict(hit.signals) for id, hit in hits.items()}}
    for condition in conditions:
        generation = whole.offering([hits[id] for id in question.given(condition)], may_drop=True)
        names = [*FIXED, *AUTOS, *(METHODS if condition == "mixed" else ())]
        methods = {name: find_method(name) for name in names}
        if number >= TIMED[condition]:
            answer_together(generation, methods.values())
        rows[condition] = {}
        for name, method in methods.items():
            row = answer_row(generation, method, seconds[condition] * (name in AUTOS))
            if name in WATCHED:
                row["picture_share"] = watch(generation, generation.fit(method)).picture_share
            rows[condition][name] = row
    return rows


def report(data: Path, out: Path) -> None:
    runs = {}  # (set, condition) -> for each question, each method's row
    for name, conditions in CONDITIONS.items():
        dataset = load_dataset(data / name, limit=QUESTIONS)
        for number, question in enumerate(dataset.questions):
            if (file := out / f"{name}-{number}.json").exists():
                rows = json.loads(file.read_text())
                for condition in conditions:
                    for row in rows[condition].values():
                        row["score"] = score(dataset.metric, question, row["answer"])
                    runs.setdefault((name, condition), []).append(rows[condition])

    def column(key, method, field="score"):
        return np.array([rows[method][field] for rows in runs[key]])

    def ratio(key, method, base, field, count=None):
        own, other = (resampled(column(key, each, field)[:count]) for each in (method, base))
        return own / other

    def pooled(method):
        """A question's conditions are resampled together, since they share its photo."""
        by_set = [
            resampled(sum(column((name, each), method) for each in conditions), seed=seed)
            for seed, (name, conditions) in enumerate(CONDITIONS.items())
        ]
        return sum(by_set) / len(runs)

    mixed = [key for key in runs if key[1] == "mixed"]
    print("n:", {key: len(rows) for key, rows in runs.items()})
    print("\nScore, and time relative to rag:", mixed)
    for method in METHODS:
        cells = (
            f"{shown(resampled(column(key, method)))} | "
            f"{shown(ratio(key, method, 'rag', 'seconds', TIMED['mixed']), 1, '.2f')}"
            for key in mixed
        )
        print(f"| `{method}` |", " | ".join(cells), "|")
    print(
        "rag's seconds:",
        [round(column(key, "rag", "seconds")[: TIMED["mixed"]].mean(), 1) for key in mixed],
    )

    print("\nScores:", list(runs), "pooled")
    for method in (*FIXED, *AUTOS):
        cells = (f"{100 * column(key, method).mean():.1f}" for key in runs)
        print(f"| `{method}` |", " | ".join(cells), "|", shown(pooled(method)), "|")
    for key in runs:
        best = max(FIXED, key=lambda method, key=key: column(key, method).mean())
        lead = resampled(column(key, "auto") - column(key, best))
        cost = ratio(key, "auto", "mad", "seconds", TIMED[key[1]])
        print(key, f"auto minus {best}", shown(lead, form="+.1f"), "time", shown(cost, 1, ".2f"))
        print(
            "   ",
            Counter(
                ran.split(":")[0] + "+tail" * ("tail" in ran) for ran in column(key, "auto", "ran")
            ),
        )
    for one, other in [
        *(("auto", each) for each in (*FIXED, *AUTOS[1:])),
        *((each, base) for each in AUTOS[1:] for base in ("swap", "mad")),
    ]:
        print(f"pooled {one} minus {other}:", shown(pooled(one) - pooled(other), form="+.1f"))

    print("\nPicture share: closed, then the change in percent:", list(runs))
    shares = (resampled(column(key, "closed", "picture_share")) for key in runs)
    print("| `closed` |", " | ".join(map(shown, shares)), "|")
    for method in WATCHED[1:]:
        changes = (ratio(key, method, "closed", "picture_share") - 1 for key in runs)
        print(f"| `{method}` |", " | ".join(shown(each, form="+.0f") for each in changes), "|")


def shown(statistics, scale=100, form=".1f"):
    mean, low, high = interval(statistics, scale).values()
    return f"{mean:{form}} [{low:{form.lstrip('+')}}, {high:{form.lstrip('+')}}]".replace("-", "−")


if __name__ == "__main__":
    command, data, out, *shards = sys.argv[1:]
    {"answer": answer, "report": report}[command](Path(data), Path(out), *map(int, shards))
