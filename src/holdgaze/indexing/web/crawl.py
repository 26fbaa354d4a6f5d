"""Running the crawler's process."""

import json
import subprocess
import sys
from collections.abc import Generator, Mapping
from pathlib import Path

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.settings import Settings
from holdgaze.indexing.web.site import Visit


def crawl(
    start: str, seeds: Mapping[str, Mapping[str, str]], settings: Settings, folder: Path
) -> Generator[Visit, None, None]:
    """Yield each address's visit, with any content in `folder`. Closing this ends the crawl."""
    job = {"root": start, "seeds": seeds, "folder": str(folder)}
    limits = {"limit": settings.web_pages, "delay": settings.web_delay}
    command = [sys.executable, "-P", "-m", "holdgaze.indexing.web.spider"]
    (job_file := folder / "job.json").write_text(json.dumps(job | limits), "utf-8")
    with (
        job_file.open("rb") as given,
        (folder / "crawler.log").open("w+", encoding="utf-8", errors="replace") as log,
        subprocess.Popen(command, stdin=given, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            yield from (Visit(**json.loads(line)) for line in process.stdout or ())
            if process.wait():
                log.seek(0)
                cause = log.read().strip().rpartition("\n")[2] or f"status {process.returncode}"
                raise HoldgazeError(f"The crawl of {start} broke off ({cause:.200}). Try again.")
        finally:
            process.kill()
