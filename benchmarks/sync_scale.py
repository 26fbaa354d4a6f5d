"""Time and memory of indexing 1,000 and 10,000 made-up notes, and of syncing them unchanged.

    uv run python benchmarks/sync_scale.py

A note is 60 words under a heading that four notes share. Each figure is for one whole
`holdgaze index` process with default settings, start-up included.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from shared import hardware

SIZES = 1_000, 10_000
WORDS = "pump seal valve filter motor hose tank clean check replace weekly after the a and of"
MEASURED = """
import sys, time, lancedb, shared, holdgaze.api.index, holdgaze.cli
started = time.perf_counter()
holdgaze.cli.main(sys.argv[1:])
print(time.perf_counter() - started, shared.peak_gb(), "torch" in sys.modules)
"""


def write_notes(folder: Path, count: int) -> None:
    chance = random.Random(0)
    for number in range(count):
        file = folder / str(number // 100) / f"{number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        words = " ".join(chance.choices(WORDS.split(), k=60))
        file.write_text(f"# Machine {number // 4}\n\n{words}.")


def index(label: str, folder: Path) -> None:
    command = [sys.executable, "-c", MEASURED, "index", folder, "--index", folder / ".index"]
    started = time.perf_counter()
    output = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
    seconds = time.perf_counter() - started
    working, peak, loaded = output.splitlines()[-1].split()
    print(
        f"{label}: {seconds:.1f} s ({float(working):.1f} s after start-up), "
        f"peak {float(peak):.2f} GB, loaded torch: {loaded}",
        flush=True,
    )


if __name__ == "__main__":
    print(hardware())
    for count in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            write_notes(Path(scratch), count)
            index(f"{count:,} new files", Path(scratch))
            index(f"{count:,} unchanged", Path(scratch))
