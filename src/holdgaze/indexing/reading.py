"""Running the readers, so that no file can stop the run."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from holdgaze import readers
from holdgaze.errors import HoldgazeError, first_line
from holdgaze.records import Document


def read_all(files: Sequence[Path]) -> Iterator[Document | str]:
    """For each file in turn, its document or the reason why there is none."""
    return map(_read, files)


def _read(file: Path) -> Document | str:
    try:
        return readers.read(file)
    except HoldgazeError as error:
        return str(error)
    except Exception as error:  # parsers fail on damaged files in every way there is
        return f"It can't be read ({first_line(error)}). Check that it opens, and save it again."
