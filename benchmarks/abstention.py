"""Are answers given where the corpus has them, and held back where it doesn't?

    uv run python benchmarks/abstention.py DATA/xquad-en OUT N

N questions, evenly spaced, are asked of the whole corpus, and then of the corpus without any of
their gold passages. Both are ordinary runs of `eval`, kept under OUT, and can be resumed.
"""

import sys
from dataclasses import replace
from pathlib import Path

from holdgaze import Settings
from holdgaze.evaluate.datasets import load_dataset
from holdgaze.evaluate.runner import evaluate

if __name__ == "__main__":
    dataset, out, count = load_dataset(Path(sys.argv[1])), Path(sys.argv[2]), int(sys.argv[3])
    everyone = dataset.questions
    whole = replace(
        dataset, questions=[everyone[at * len(everyone) // count] for at in range(count)]
    )
    gold = {id for question in whole.questions for id in question.gold}
    rest = {id: item for id, item in dataset.corpus.items() if id not in gold}
    for name, own in (("whole", whole), ("without-gold", replace(whole, corpus=rest))):
        summary = evaluate(
            own, out / name, Settings(), method_names=["auto"], progress=lambda *_: None
        )
        verified = summary["methods"]["auto"]["verified"]
        print(f"{name}, {len(own.corpus)} passages")
        for key in ("score", "answered"):
            print(
                "  {}: {mean:.1f} [{low:.1f}, {high:.1f}]".format(key, **verified[key]), flush=True
            )
