"""How often the pages that answer a question on a long PDF are among the top 12 hits.

uv run python benchmarks/gold_pages.py DATASET INDEX [--misses]
"""

import json
import sys
from pathlib import Path

from shared import interval

from holdgaze import Index, Settings

HITS = 12

if __name__ == "__main__":
    files = Path(sys.argv[1], "files").resolve()
    (index := Index(sys.argv[2], settings=Settings(picture_embedder="none"))).sync(files)
    lines = files.with_name("questions.jsonl").read_text("utf-8").splitlines()
    found = {}
    for question in (each for each in map(json.loads, lines) if each.get("pages")):
        hits = index.search(question["question"], k=HITS, under=files / question["under"])
        pages = [hit.page for hit in hits]
        found[question["id"]] = set(question["pages"]) <= set(pages)
        if "--misses" in sys.argv and not found[question["id"]]:
            print(question["question"], question["pages"], question["sources"], pages, sep="\t")
    print("".join(str(int(is_found)) for is_found in found.values()))
    print(f"every gold page is found for {interval([*found.values()])} of {len(found)} questions")
