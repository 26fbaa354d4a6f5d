"""What the benchmarks have in common."""

import os
import platform
import re
import resource
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import psutil

from holdgaze.evaluate.intervals import estimate
from holdgaze.evaluate.run_folder import append_row, read_rows

EXAMPLES = Path(__file__).parent.parent / "examples"


def hardware() -> str:
    about = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = re.search(r"model name\s*: (.*)", about)
    return f"{name[1] if name else platform.machine()}, {os.cpu_count()} cores"


def peak_gb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def resident_gb(server: psutil.Process) -> float:
    """Add up the memory of a process and of its workers."""
    total = 0
    for each in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total / 1e9


def interval(values: list[float]) -> str:
    """The mean in points, with its 95% bootstrap interval."""
    return "{mean:.1f} [{low:.1f}, {high:.1f}]".format(**estimate(values))


def resumed(file, questions, answer, warm_up=lambda: None):
    """A timed row for each question. Those that `file` has already are not asked again."""
    done = {row["id"]: row for row in read_rows(file)}
    if due := [each for each in questions if each.id not in done]:
        warm_up()
    for question in due:
        started = time.perf_counter()
        row = answer(question)
        done[question.id] = row | {"id": question.id, "seconds": time.perf_counter() - started}
        append_row(file, done[question.id])
    return [done[each.id] for each in questions]


@contextmanager
def served(*flags):
    """The URL, a caller's headers and the process of a `holdgaze serve` on loopback."""
    command = [sys.executable, "-m", "holdgaze", "serve", "--port", "0", *map(str, flags)]
    server = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
    try:
        links = (re.search(r"(http://\S+)/#token=(\S+)", line) for line in server.stderr)
        url, token = next(filter(None, links)).groups()
        Thread(target=sys.stderr.writelines, args=[server.stderr], daemon=True).start()
        yield url, {"Authorization": f"Bearer {token}"}, server
    finally:
        server.terminate()
        server.wait()
