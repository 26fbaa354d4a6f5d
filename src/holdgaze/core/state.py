"""What is kept for one user alone, away from any folder that may be downloaded or shared."""

import os
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

from platformdirs import user_state_path


def state_file(kind: str, subject: Path | str) -> Path:
    """Return the file of that kind for a path or a URL."""
    place = subject.rstrip("/") if isinstance(subject, str) else subject.expanduser().resolve()
    return user_state_path("holdgaze") / kind / sha256(os.fsencode(place)).hexdigest()[:20]


def write_private(file: Path, text: str) -> None:
    """Write the whole file in one step, so that only this user can ever read it."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    draft = file.with_suffix(f".{uuid4().hex}")
    try:
        draft.touch(0o600)
        draft.write_text(text, "utf-8")
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
