"""The README's question as a new process, against the least that such a process could cost.

That is importing torch and transformers, loading the five models' weights, and one warm answer.
"""

import subprocess
import sys
import tempfile
from functools import partial

from timing import EXAMPLES, VISION_MODEL, row, seconds

from holdgaze import Assistant, Index
from holdgaze.core.pictures import load_picture
from holdgaze.models import catalogue
from holdgaze.models.hub import fetch

RUNS = 3
QUESTION, PHOTO = "What should I do about this?", EXAMPLES / "panel.jpg"
BARE = """
import sys, torch, transformers
models = [transformers.AutoModel.from_pretrained(each, dtype="float32") for each in sys.argv[1:]]
"""

if __name__ == "__main__":
    run = partial(subprocess.run, check=True, capture_output=True)
    with tempfile.TemporaryDirectory() as scratch:
        index = Index(scratch)
        index.sync(EXAMPLES / "manuals")
        assistant, status, settings = Assistant(index), index.status(), index.settings
        assistant.ask(QUESTION, image=PHOTO)
        names = status.embedder, status.picture_embedder, settings.reranker, settings.verifier
        load = [sys.executable, "-c", BARE, *map(fetch, [VISION_MODEL, *names])]
        ask = [sys.executable, "-m", "holdgaze", "ask", QUESTION, "--image", PHOTO]
        ours, bare = [], []
        for count in range(RUNS):
            photo = load_picture(PHOTO)
            photo.putpixel((count, 0), (0, 0, 0))  # so that search has nothing kept of it
            catalogue.generator(VISION_MODEL).forget_pictures()
            bare.append(seconds(run, load) + assistant.ask(QUESTION, image=photo).seconds)
            ours.append(seconds(run, [*ask, "--index", scratch]))
    row("a cold `ask` against its bare cost", ours, bare)
