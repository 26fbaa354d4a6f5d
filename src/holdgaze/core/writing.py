"""Files that a kill never leaves half written."""

from pathlib import Path


def write_whole(file: Path, text: str) -> None:
    draft = file.with_suffix(".draft")
    draft.write_text(text + "\n", "utf-8", errors="replace")
    draft.replace(file)
