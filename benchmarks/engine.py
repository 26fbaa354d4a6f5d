"""The default LLM's speed, memory and answers, beside those of another checkout, in one run.

    uv run python benchmarks/engine.py BEFORE DATASET RUN [--skip 60] [--questions 40] [--timed 20]

BEFORE is the other checkout, and DATASET has `files/` and `questions.jsonl`. Each checkout has a
process and a copy of one index, and the two take turns, so that a busy host slows both. Rows are
kept in RUN, so it can resume.
Only the first questions are timed: the rest may share the machine.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import psutil
from shared import hardware, interval

from holdgaze.evaluate import intervals, metrics
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.run_folder import append_row, read_rows

AT_ONCE, COLD_QUESTIONS, PREFILLS, PREFILL_CHARACTERS = 4, 5, 8, 2200


class Checkout:
    def __init__(self, root, index):
        self.index = index
        variables = {"PYTHONPATH": str(root / "src"), "HOLDGAZE_USE_SERVER": "false"}
        self._environment = os.environ | variables | {"HOLDGAZE_INDEX": str(index)}

    def command(self, *arguments):
        """Run holdgaze, and give its time and the peak memory of all its processes."""
        started, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "holdgaze", *map(str, arguments)]
        process = psutil.Popen(command, env=self._environment, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return {"seconds": time.perf_counter() - started, "gb": peak / 1e9}

    def call(self, *task):
        print(json.dumps(task), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    @cached_property
    def _process(self):
        command = [sys.executable, Path(__file__).with_name("engine_subject.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=self._environment, **pipes)


def measure(before, after, batching, questions, timed, texts, file):
    """With no `batching` checkout, only warm answers are timed."""
    done = {row["task"]: row for row in read_rows(file)}

    def record(task, **sides):
        if task not in done:
            order = [*sides] if len(done) % 2 else [*sides][::-1]
            done[task] = {"task": task} | {side: sides[side]() for side in order}
            append_row(file, done[task])

    def pair(task, method, *arguments):
        record(
            task,
            before=lambda: method(before, *arguments),
            after=lambda: method(after, *arguments),
        )

    for question in questions[: COLD_QUESTIONS if batching else 0]:
        pair(f"cold {question.id}", Checkout.command, "ask", question.question)
    for number, text in enumerate(texts if batching else []):
        pair(f"prefill {number}", Checkout.call, "prefill", text)
    for start in range(0, timed, AT_ONCE):
        for question in (group := questions[start : start + AT_ONCE]):
            pair(f"warm {question.id}", Checkout.call, "ask", question.question)
        if not batching:
            continue
        asked = [question.question for question in group]
        record(
            f"together {start}",
            before=lambda group=group: {
                "seconds": sum(done[f"warm {each.id}"]["after"]["seconds"] for each in group)
            },
            after=lambda asked=asked: batching.call("ask_together", asked),
        )
    for question in questions[timed:]:
        pair(f"untimed {question.id}", Checkout.call, "ask", question.question)
    return done


def report(rows, questions, metric):
    def show(figure, kind, field="seconds"):
        pairs = [
            (row["before"][field], row["after"][field])
            for task, row in rows.items()
            if task.startswith(kind) and row["before"][field] and row["after"][field]
        ]
        if pairs:
            before, after = map(intervals.resampled, zip(*pairs, strict=True))
            ratio = "{mean:.2f} [{low:.2f}, {high:.2f}]".format(
                **intervals.interval(before / after, scale=1)
            )
            print(f"| {figure} | {len(pairs)} | {before[0]:.3g} | {after[0]:.3g} | {ratio} |")

    print(f"{hardware()}\n| figure | n | before | after | before / after |")
    show("prefill, s", "prefill")
    show("the tokens of that prompt", "prefill", "tokens")
    show("a warm answer, with its search, s", "warm")
    warm = [row for task, row in rows.items() if task.startswith("warm")]
    medians = (np.median([row[side]["seconds"] for row in warm]) for side in ("before", "after"))
    print("| its median, s | {} | {:.3g} | {:.3g} | |".format(len(warm), *medians))
    show("from the passages on, s", "warm", "seconds_from_passages")
    show("to the first sentence, s", "warm", "seconds_to_first_sentence")
    show(f"{AT_ONCE} questions, in turn and at once, both after, s", "together")
    show("a cold `ask`, s", "cold")
    show("its peak memory, GB", "cold", "gb")

    def scores(side):
        answers = [(rows.get(f"warm {q.id}") or rows[f"untimed {q.id}"])[side] for q in questions]
        return [
            metrics.score(metric, question, answer["answer"], abstained=answer["abstained"])
            for question, answer in zip(questions, answers, strict=True)
        ]

    if questions:
        before, after = scores("before"), scores("after")
        gain = interval(np.subtract(after, before))
        print(f"right: {interval(before)} before, {interval(after)} after, a gain of {gain}")


def main():
    parser = argparse.ArgumentParser()
    for name in ("before", "dataset", "run"):
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("--skip", type=int, default=60)
    parser.add_argument("--questions", type=int, default=40)
    parser.add_argument("--timed", type=int, default=20)
    parser.add_argument("--warm-only", action="store_true")
    given = parser.parse_args()
    before = Checkout(given.before, given.run / "before")
    after, batching = (
        Checkout(Path(__file__).parent.parent, given.run / "after") for _ in range(2)
    )
    if not after.index.exists():
        before.command("index", given.dataset / "files")
        shutil.copytree(before.index, after.index)
    dataset = load_dataset(given.dataset)
    questions = dataset.questions[given.skip :][: given.questions]
    texts = (file.read_text("utf-8") for file in sorted(given.dataset.glob("files/**/*.md")))
    long = [text[:PREFILL_CHARACTERS] for text in texts if len(text) > PREFILL_CHARACTERS]
    timed, file = min(given.timed, len(questions)), given.run / "rows.jsonl"
    batching = None if given.warm_only else batching
    rows = measure(before, after, batching, questions, timed, long[:PREFILLS], file)
    report(rows, questions, dataset.metric)


if __name__ == "__main__":
    main()
