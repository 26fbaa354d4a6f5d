"""Does a right answer keep its citation, and one with a number or name changed lose it?

    uv run python benchmarks/citations.py DATA/xquad-en N

The first N questions whose reference answer has a number or a name are checked against their gold
passage. `invented` puts in one from another question's answer. `borrowed` puts in another from the
same passage, which no comparison of words can rule out.
"""

import random
import re
import sys
from collections import defaultdict
from pathlib import Path

from shared import interval

from holdgaze import Settings
from holdgaze.answer.claims import Statement
from holdgaze.answer.verification import Checker
from holdgaze.evaluate.corpus import GivenPassages
from holdgaze.evaluate.datasets import load_dataset

KINDS = re.compile(r"\d+(?:[.,]\d+)*"), re.compile(r"(?<![.!?] )\b(?!The\b)[A-Z][a-z]{2,}")

if __name__ == "__main__":
    dataset, settings, seeded = load_dataset(Path(sys.argv[1])), Settings(), random.Random(0)
    answers = " , ".join(question.answers[0] for question in dataset.questions)
    cited: dict[str, list[bool]] = defaultdict(list)
    for question in dataset.questions:
        answer = question.answers[0]
        if not (kind := next((each for each in KINDS if each.search(answer)), None)):
            continue
        hits = GivenPassages(dataset, settings).unscored(question.gold)
        claims = {"unchanged": answer}
        for name, source in (("invented", answers), ("borrowed", hits[0].text)):
            if others := sorted(set(kind.findall(source)) - set(kind.findall(answer))):
                claims[name] = kind.sub(seeded.choice(others), answer, count=1)
        for model in ("small", "capable"):
            checker = Checker(
                question.question, hits, settings.verifier, is_capable=model != "small"
            )
            for name, claim in claims.items():
                checked = checker.check(Statement(claim, is_phrase=True))
                cited[f"{name}, as a {model} model's"].append(bool(checked.citations))
        if len(next(iter(cited.values()))) == int(sys.argv[2]):
            break
    for name, own in cited.items():
        print(f"{name}: {interval(own)} of {len(own)} are cited")
