"""The memory of a `holdgaze serve` with the default settings, under every kind of question.

    uv run python benchmarks/serve_memory.py [MINUTES]

One client asks without a pause. No photo is sent twice. Resident memory is read every second, and
includes the server's worker processes.
"""

import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx2
import numpy as np
from shared import EXAMPLES, hardware, resident_gb, served

from holdgaze.core.pictures import data_url, load_picture
from holdgaze.evaluate.datasets import load_dataset

FOLDERS = ("manuals", "ledger", "company/files")
TEXT = [each.question for each in load_dataset(EXAMPLES / "company").questions]
PHOTO = ["What should I do about this?", "What colour is the light?", "What does this mean?"]
TABLE = [f"What is the {each} amount in the expenses?" for each in ("total", "highest", "average")]
SPAN = 5  # minutes


def requests(round: int) -> list[tuple[str, str, dict]]:
    def photo(offset: int) -> dict:
        picture = load_picture(EXAMPLES / ("panel.jpg", "panel-2.jpg")[round % 2])
        picture.paste("grey", (0, 0, 16 + 8 * round, 16 + 8 * offset))
        return {"question": PHOTO[round % 3], "images": [data_url(picture, 1024)]}

    return [
        ("text", "ask", {"question": TEXT[2 * round % len(TEXT)]}),
        ("photo", "ask", photo(0)),
        ("table", "ask", {"question": TABLE[round % 3]}),
        ("explain", "explain", photo(1) | {"methods": None if round % 3 == 0 else ["mad"]}),
        ("search", "search", {"query": TEXT[round % len(TEXT)]}),
        ("explain", "explain", {"question": TEXT[(2 * round + 1) % len(TEXT)], "methods": []}),
    ]


def ask_until(client: httpx2.Client, deadline: float) -> Counter[str]:
    answered = Counter[str]()
    for kind, route, body in (each for round in count() for each in requests(round)):
        if time.monotonic() > deadline:
            break
        client.post(f"/api/{route}", json=body).raise_for_status()
        answered[kind] += 1
    return answered


if __name__ == "__main__":
    minutes = float(sys.argv[1]) if sys.argv[1:] else 30
    sources = [part for each in FOLDERS for part in ("--from", EXAMPLES / each)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        served(*sources, "--index", f"{scratch}/kb") as (url, headers, server),
        httpx2.Client(base_url=url, headers=headers, timeout=None, trust_env=False) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        started, readings = time.monotonic(), []
        asking = thread.submit(ask_until, client, started + 60 * minutes)
        while not asking.done():
            readings.append(((time.monotonic() - started) / 60, resident_gb(server)))
            time.sleep(1)
        print(hardware(), dict(asking.result()), client.get("/api/memory").json(), sep="\n")
    at, gb = np.transpose(readings)
    for start in range(0, int(minutes), SPAN):
        own = gb[(start <= at) & (at < start + SPAN)]
        print(
            f"minutes {start} to {start + SPAN}: median {np.median(own):.2f}, peak {own.max():.2f}"
        )
    slope = np.polyfit(at[late := at > minutes / 3], gb[late], 1)[0]
    print(f"peak {gb.max():.2f} GB; over the last two thirds, {1000 * slope:+.1f} MB a minute")
