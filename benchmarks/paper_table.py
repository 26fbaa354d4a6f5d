"""The MAD-RAG paper's main table: two 7B models on OK-VQA, E-VQA and InfoSeek, with gold contexts.

    uv run python benchmarks/paper_table.py DATA OUT

It needs a GPU. docs/evaluation.md says what DATA must hold. The same command resumes.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from holdgaze.evaluate.datasets import load_dataset

MODELS = ["llava-hf/llava-1.5-7b-hf", "Qwen/Qwen2.5-VL-7B-Instruct"]
# The file of questions, and that of gold passages where the questions bring none.
SETS = {
    "okvqa": ("OpenEnded_mscoco_val2014_questions.json", "gold.jsonl"),
    "evqa": ("test.csv", None),
    "infoseek": ("infoseek_val.jsonl", "gold.jsonl"),
}
METHODS = "closed,rag,cad,adacad,vcd,dola,opera,alfar,swap,dual,mad"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--limit", type=int, help="only the first N questions of each set")
    given = parser.parse_args()

    arguments = {}
    for name, (questions, gold) in SETS.items():
        file, corpus = given.data / name / questions, gold and given.data / name / gold
        load_dataset(file, limit=given.limit, corpus=corpus)  # a fault shows now, not in a day
        options = {"--corpus": corpus, "--limit": given.limit}
        arguments[name] = [file, *(f"{flag}={value}" for flag, value in options.items() if value)]

    for model in given.models:
        scores = {}
        for name in SETS:
            out = given.out / Path(model).name / name
            command = [sys.executable, "-m", "holdgaze", "eval", *arguments[name], "--json"]
            command += [
                "--context=gold",
                f"--methods={METHODS}",
                f"--model={model}",
                f"--out={out}",
            ]
            result = subprocess.run(command, check=True, stdout=subprocess.PIPE)
            scores[name] = json.loads(result.stdout)["methods"]
        print(f"\n| {model} | {' | '.join(SETS)} |\n{'| --- ' * (len(SETS) + 1)}|")
        for method in METHODS.split(","):
            cells = (
                "{mean:.1f} [{low:.1f}, {high:.1f}]".format(**own[method]["score"])
                for own in scores.values()
            )
            print(f"| {method} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
