"""Sixteen clients at once against a real `holdgaze serve` on loopback, with the default models.

    uv run python benchmarks/serve_load.py [SECONDS]

Each searches, asks and uploads at random. A reply must be a 429, or what one client alone got.
Questions are asked under the manuals' folder, but an upload changes BM25's statistics everywhere,
so the answers and the best hits are compared, and not their scores.
"""

import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
from shared import EXAMPLES, hardware, served

from holdgaze.core.pictures import data_url, load_picture

CLIENTS, PHASES, PAUSE = 16, 3, 3.0
PHOTO = data_url(load_picture(EXAMPLES / "panel.jpg"), 640)
UNDER = {"under": str((EXAMPLES / "manuals").resolve())}
REQUESTS = [
    ("search", {"query": "drain filter"}),
    ("search", {"query": "descale the kettle"}),
    ("ask", {"question": "How often should I descale the kettle?"}),
    ("ask", {"question": "Who won the 1998 World Cup?"}),
    ("ask", {"question": "What should I do about this?", "images": [PHOTO]}),
]


def call(client: httpx2.Client, at: int) -> tuple[int, object]:
    route, body = REQUESTS[at]
    response = client.post(f"/api/{route}", json=body | UNDER)
    if not response.is_success:
        return response.status_code, None
    found = response.json()
    if route == "search":
        return 200, found["hits"][0]["id"]
    return 200, (found["answer"], [each["quote"] for each in found["citations"]])


def one_client(client: httpx2.Client, seed: int, until: float, alone: list[object]) -> Counter[str]:
    chance, tally = random.Random(seed), Counter[str]()
    while time.monotonic() < until:
        if (at := chance.randrange(len(REQUESTS) + 1)) < len(REQUESTS):
            status, reply = call(client, at)
            route, is_right = REQUESTS[at][0], reply == alone[at]
        else:
            name = f"{chance.getrandbits(48)}.txt"
            response = client.put(f"/api/files/{name}", content=f"Invoice {name} is paid.")
            status, route, is_right = response.status_code, "upload", '"added"' in response.text
        tally[f"{route} {status}" + " DIFFERENT" * (status == 200 and not is_right)] += 1
        time.sleep(chance.uniform(0, 2 * PAUSE))
    return tally


def search_times(client: httpx2.Client) -> str:
    times = []
    for _ in range(10):
        started = time.perf_counter()
        assert call(client, 0)[0] == 200
        times.append(time.perf_counter() - started)
    return f"median {statistics.median(times):.2f} s, at most {max(times):.2f} s (n = 10)"


def load(client: httpx2.Client, server: psutil.Process, seconds: float) -> None:
    alone = [call(client, at)[1] for at in range(len(REQUESTS))]
    print("one client:", alone, "\nsearch when idle:", search_times(client))
    with ThreadPoolExecutor(CLIENTS) as threads:
        asking = [threads.submit(call, client, len(REQUESTS) - 1) for _ in range(4)]
        print("search during generation:", search_times(client))
        print("which was still going on:", not all(each.done() for each in asking))
        for phase in range(PHASES):
            until, seeds = (
                time.monotonic() + seconds / PHASES,
                range(phase, CLIENTS * PHASES, PHASES),
            )
            clients = [threads.submit(one_client, client, seed, until, alone) for seed in seeds]
            tally = sum((each.result() for each in clients), Counter[str]())
            print(f"{server.memory_info().rss / 1e9:.2f} GB after", dict(sorted(tally.items())))


if __name__ == "__main__":
    print(hardware())
    with (
        tempfile.TemporaryDirectory() as scratch,
        served("--from", UNDER["under"], "--index", f"{scratch}/kb") as (url, headers, server),
        httpx2.Client(base_url=url, headers=headers, timeout=600, trust_env=False) as client,
    ):
        load(client, server, float(sys.argv[1]) if sys.argv[1:] else 120)
