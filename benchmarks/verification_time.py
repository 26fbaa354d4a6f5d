"""How much time verification adds to an answer about a photo.

    uv run python benchmarks/verification_time.py DATASET RUN N

RUN is the --out folder of `holdgaze eval DATASET`, whose index serves here. Verification is the
checks of claims, the second look at the picture alone, and the search for files that disagree.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.stats import bootstrap

from holdgaze import Assistant, Index
from holdgaze.answer.abstain import Verdict
from holdgaze.answer.decide import Response
from holdgaze.answer.verify import Checker
from holdgaze.evaluate.datasets import load_dataset

spent, depth = 0.0, 0


def timed(function):
    def wrapper(*arguments):
        global spent, depth
        started, depth = time.process_time(), depth + 1
        result = function(*arguments)
        depth -= 1
        spent += 0 if depth else time.process_time() - started
        return result

    return wrapper


if __name__ == "__main__":
    Checker.check = timed(Checker.check)
    Verdict.conclude, Response.finish = timed(Verdict.conclude), timed(Response.finish)
    assistant = Assistant(Index(Path(sys.argv[2]) / "index"))
    rows = []
    for question in load_dataset(Path(sys.argv[1]), limit=int(sys.argv[3]) + 1).questions:
        spent, started = 0.0, time.process_time()
        answer = assistant.ask(question.question, image=question.image)
        rows.append((spent, time.process_time() - started - spent))
        print("{:.1f} s on {:.1f} s:".format(*rows[-1]), answer, flush=True)
    checking, rest = np.transpose(rows[1:])  # the first loads the models
    share = bootstrap((checking, rest), lambda a, b: a.sum() / b.sum(), paired=True, rng=0)
    low, high = share.confidence_interval
    print(f"{checking.sum() / rest.sum():.0%} [{low:.0%}, {high:.0%}] on {rest.mean():.1f} CPU s")
