"""The agent beside a single search.

    uv run python benchmarks/agent.py DATASET RUN N

RUN is the --out folder of `holdgaze eval DATASET --retrieval-only`, whose index serves here.
The first N questions are each asked in each way. Rows are kept in RUN, so it can resume.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from shared import interval

from holdgaze import Assistant, Index, Settings
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.metrics import f1

WAYS = {"one search": {}, "one search, -k 2": {"k": 2}, "agent": {"agent": True}}

if __name__ == "__main__":
    dataset, run = load_dataset(Path(sys.argv[1]), limit=int(sys.argv[3])), Path(sys.argv[2])
    assistant = Assistant(Index(run / "index", settings=Settings(model="google/flan-t5-base")))
    (file := run / "agent.jsonl").touch()
    rows = {(row["id"], row["way"]): row for row in map(json.loads, file.read_text().splitlines())}
    assistant.ask("Are the models loaded?")
    for question in dataset.questions:
        for way in [each for each in WAYS if (question.id, each) not in rows]:
            started = time.process_time()
            answer = assistant.ask(question.question, **WAYS[way])
            score = f1(" ".join(claim.text for claim in answer.claims), question.answers)
            row = rows[question.id, way] = {
                "id": question.id,
                "way": way,
                "f1": score,
                "verified": score * (not answer.abstained),
                "steps": len(answer.steps),
                "seconds": time.process_time() - started,
            }
            with file.open("a") as lines:
                print(json.dumps(row), file=lines)

    def column(way: str, name: str) -> np.ndarray:
        return np.array([rows[question.id, way][name] for question in dataset.questions])

    print("F1 | minus one search | abstentions as 0 | minus one search | steps | CPU seconds")
    for way in WAYS:
        scores = [
            interval(own)
            for name in ("f1", "verified")
            for own in (column(way, name), column(way, name) - column("one search", name))
        ]
        print(
            way,
            *scores,
            *(f"{column(way, name).mean():.1f}" for name in ("steps", "seconds")),
            sep=" | ",
        )
