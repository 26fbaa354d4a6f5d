"""`search` and `ask` as new processes, against the least that each could cost.

The index, of the example files, holds pictures: a search also loads the picture embedder.
"""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from shared import EXAMPLES, served
from timing import row, seconds

import holdgaze

SEARCHES = 10
FIRST, *QUESTIONS = [
    "Give me the main reason for which a delivery can be refused.",
    "On what grounds can we reject a lot of green coffee?",
    "When do we have to pay Brightpack's invoices?",
    "How often should I descale the kettle?",
    "What is the notice period with Swiftmoor?",
    "How many days of leave do I get?",
]
# It prints the time that the models take to load, once their libraries are imported.
LOAD = """
import time, onnxruntime
from holdgaze import Settings
from holdgaze.models.bundle import Models
from holdgaze.models.chat.protocol import Request
models, started = Models(Settings()), time.perf_counter()
llm = models.llm.model
models.reranker, models.verifier, models.embedder
llm.complete(Request([{"role": "user", "content": "?"}], 1))
print(time.perf_counter() - started)
"""


def python(*arguments: object, **variables: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    options = {"capture_output": True, "text": True, "env": os.environ | variables}
    return subprocess.run(command, check=True, **options).stdout


if __name__ == "__main__":
    compileall.compile_dir(Path(holdgaze.__file__).parent, quiet=1)  # as an installer does
    with tempfile.TemporaryDirectory() as index:
        holdgaze.Index(index).sync(EXAMPLES / "manuals", EXAMPLES / "company/files")
        warm = partial(python, "-m", "holdgaze", HOLDGAZE_INDEX=index)
        cold = partial(warm, HOLDGAZE_USE_SERVER="false")
        cold("search", "salt")  # the first on a machine prepares the encoders
        pairs = [
            (seconds(cold, "search", "drain filter"), seconds(python, "-c", "import lancedb"))
            for _ in range(SEARCHES)
        ]
        row("a cold `search`, against `import lancedb`", *zip(*pairs, strict=True))

        with served("--index", index):
            warm("ask", FIRST), warm("search", "salt")
            through = [seconds(warm, "search", "drain filter") for _ in range(SEARCHES)]
            row("`search` through a server, against a cold one", through, [a for a, _ in pairs])
            answers, shell, bare, alone = [], [], [], []
            for question in QUESTIONS:
                shell.append(seconds(lambda q=question: answers.append(warm("ask", q, "--json"))))
                bare.append(json.loads(answers[-1])["seconds"] + float(python("-c", LOAD)))
                alone.append(seconds(cold, "ask", question))
        row("a cold `ask`, against a warm answer and loading the weights", alone, bare)
        row("`ask` through a server, against a cold one", shell, alone)
