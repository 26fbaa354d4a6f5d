"""Sixteen users with different scopes, at once, against a real `holdgaze serve` on loopback.

    uv run python benchmarks/serve_load.py [SECONDS]

Each searches, asks and uploads at random, often about another's subject. User n reads the folders
of team n and of the next n % 3 teams. Every file holds a code that says whose it is, and every
reply is searched for the codes and the paths of others. Memory includes the server's workers.
"""

import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
from shared import hardware, resident_gb, served

USERS, PHASES, PAUSE = 16, 5, 6.0
THINGS = ("boiler", "van", "safe", "gate", "printer", "lift", "freezer", "alarm")
OWNED = re.compile(r"(team|user)-?(\d+)")


def write_files(folder: Path) -> None:
    for team in range(USERS):
        (own := folder / f"team-{team}").mkdir(parents=True)
        for at, thing in enumerate(THINGS):
            (own / f"{thing}.md").write_text(f"# The {thing}\n\nIts code is team{team}x{at}.")


def teams_of(user: int) -> list[int]:
    return [(user + step) % USERS for step in range(1 + user % 3)]


def one_user(client: httpx2.Client, user: int, seed: int, until: float):
    chance, tally, seconds = random.Random(seed), Counter[str](), defaultdict(list)
    readable = {("user", str(user)), *(("team", str(team)) for team in teams_of(user))}
    while time.monotonic() < until:
        thing, started = chance.choice(THINGS), time.perf_counter()
        kind = chance.choices(["search", "ask", "upload"], [6, 1, 1])[0]
        if kind == "search":
            query = f"{thing} code team{chance.randrange(USERS)}x0"
            reply = client.post("/api/search", json={"query": query})
        elif kind == "ask":
            reply = client.post("/api/ask", json={"question": f"What is the code of the {thing}?"})
        else:
            text = f"The spare {thing} has the code user{user}x{chance.getrandbits(16)}."
            reply = client.put(f"/api/files/{chance.getrandbits(48)}.txt", content=text)
        seconds[kind].append(time.perf_counter() - started)
        owners = {*OWNED.findall(reply.text)}
        tally[f"{kind} {reply.status_code}"] += 1
        tally["with their own files"] += bool(owners & readable)
        tally["WITH ANOTHER'S"] += bool(owners - readable)
        time.sleep(chance.uniform(0, 2 * PAUSE))
    return tally, seconds


def client_for(url: str, headers: dict[str, str]) -> httpx2.Client:
    return httpx2.Client(base_url=url, headers=headers, timeout=None, trust_env=False)


def add_user(admin: httpx2.Client, user: int, folder: Path) -> httpx2.Client:
    under = [str(folder / f"team-{team}") for team in teams_of(user)]
    key = admin.post("/api/users", json={"name": f"user{user}", "under": under}).json()["key"]
    return client_for(str(admin.base_url), {"Authorization": f"Bearer {key}"})


def main() -> None:
    print(hardware())
    span = (float(sys.argv[1]) if sys.argv[1:] else 600) / PHASES
    with tempfile.TemporaryDirectory() as scratch:
        write_files(folder := Path(scratch, "files").resolve())
        with (
            served("--from", folder, "--index", f"{scratch}/kb") as (url, headers, server),
            ThreadPoolExecutor(USERS) as threads,
        ):
            clients = [add_user(client_for(url, headers), user, folder) for user in range(USERS)]
            clients[0].post("/api/ask", json={"question": "What is the code of the van?"})
            until = time.monotonic() + span * PHASES
            runs = [threads.submit(one_user, own, n, n, until) for n, own in enumerate(clients)]
            for phase in range(PHASES):
                readings = [resident_gb(server) for _ in range(10) if not time.sleep(span / 10)]
                print(f"part {phase + 1}: {statistics.median(readings):.2f} GB", flush=True)
            results = [run.result() for run in runs]
    tally = Counter[str]()
    for own, _ in results:
        tally.update(own)
    print(dict(sorted(tally.items())))
    for kind in ("search", "ask", "upload"):
        if times := [each for _, seconds in results for each in seconds[kind]]:
            print(f"{kind}: a median of {statistics.median(times):.1f} s, at most {max(times):.1f}")


if __name__ == "__main__":
    main()
