"""Listing the files under a folder."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from holdgaze.errors import InputError
from holdgaze.readers.text import read_text

IGNORE_FILE = ".holdgazeignore"
# What systems and programs leave beside people's files. A later `!pattern` takes one back.
_CLUTTER = [
    ".*",
    "~$*",
    "*~",
    "Thumbs.db",
    "desktop.ini",
    "__MACOSX/",
    "__pycache__/",
    "node_modules/",
]


@dataclass(frozen=True)
class Found:
    """A file, or a folder that could not be listed, and then why."""

    file: Path
    root: Path
    error: str | None = None

    @property
    def path(self) -> str:
        return path_text(self.file)


def path_text(path: Path) -> str:
    """A path as the index stores it: forward slashes, and valid Unicode even if the name isn't."""
    return os.fsencode(path.as_posix()).decode("utf-8", "backslashreplace")


def absolute(path: str | os.PathLike[str]) -> Path:
    """A folder's real path. A linked file keeps its own name, under which a walk would find it."""
    path = Path(path).expanduser()
    return path.parent.resolve() / path.name if path.is_file() else path.resolve()


def is_under(path: str, place: str) -> bool:
    return path == place or path.startswith(place.rstrip("/") + "/")


def walk(root: Path, ignore: Sequence[str], index_folder: Path) -> Iterator[Found]:
    """The files under `root`, in a fixed order. A linked folder is followed once."""
    if not root.is_dir():
        yield Found(root, root)
        return
    ignored = _patterns(root, ignore)
    linked: set[Path] = set()

    def is_new(folder: Path) -> bool:
        if not folder.is_symlink():
            return folder != index_folder
        target = folder.resolve()
        walked = (root, index_folder, *linked)
        if any(target.is_relative_to(other) or other.is_relative_to(target) for other in walked):
            return False
        linked.add(target)
        return True

    errors: list[OSError] = []
    for place, folders, files in os.walk(root, onerror=errors.append, followlinks=True):
        folder = Path(place)
        inside = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        folders[:] = [
            name
            for name in sorted(folders)
            if not ignored.match_file(f"{inside}{name}/") and is_new(folder / name)
        ]
        for name in sorted(files):
            file = folder / name
            leads_nowhere = file.is_symlink() and not file.exists()
            if not (ignored.match_file(inside + name) or leads_nowhere):
                yield Found(file, root)
    for error in errors:
        yield Found(Path(error.filename), root, f"The folder can't be listed: {error.strerror}.")


def _patterns(root: Path, ignore: Sequence[str]) -> GitIgnoreSpec:
    file = root / IGNORE_FILE
    try:
        own = read_text(file).splitlines() if file.is_file() else []
        return GitIgnoreSpec.from_lines([*_CLUTTER, *own, *ignore])
    except ValueError as error:
        raise InputError(f"Bad ignore pattern: {error}. Write it as for .gitignore.") from error
