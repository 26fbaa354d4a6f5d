"""Every speed figure, as a ratio to a baseline that is measured in the same run.

    uv pip install --link-mode copy llama-index-embeddings-huggingface
    uv run python benchmarks/speed DATA

Name parts after DATA to run only those. llama.cpp's `llama-bench` is used if it is on the PATH.
Nothing else should be running. The peers are copied because NLTK refuses uv's hard links.
"""

import os
import subprocess
import sys
from pathlib import Path

from timing import machine

PARTS = ("photos", "decoding", "cold", "indexing", "search")

if __name__ == "__main__":
    data, *parts = sys.argv[1:]
    print(machine(), end="\n\n")
    print(
        "| figure | n | holdgaze | baseline | ratio |\n| --- | --- | --- | --- | --- |", flush=True
    )
    here = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": str(here.parent), "HF_HUB_DISABLE_TELEMETRY": "1"}
    for part in parts or PARTS:  # a process each, so that none inherits models or memory
        subprocess.run([sys.executable, here / f"{part}.py", data], env=environment, check=True)
