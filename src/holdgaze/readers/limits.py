"""How large a file may be. Past a limit it is refused at once, before the work it would cost."""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

from holdgaze.core.errors import InputError, TooLargeError

MIB = 1024**2
FILE_BYTES = 1024 * MIB
TEXT_FILE_BYTES = 256 * MIB  # these are read into memory whole
UNPACKED_BYTES = 2048 * MIB
PAGES = 10_000
RECORDING_HOURS = 48
NESTING = 100
MARKUP_NESTING = 2048  # libxml2's
FILES_IN_FILES = 5  # as a PDF in a zip in a mail in a mailbox is 3 deep
MEMBERS = 100_000  # of an archive or a mailbox, with those of any inside it
REPEATED_CELLS = 20_000_000  # that an OpenDocument sheet gives by a count, and not one by one
COLUMNS = 1000  # of a table that can be queried. A wider one is only searched
# An encrypted Office file is not a zip but a compound file, as the formats before 2007 were.
COMPOUND_FILE = bytes.fromhex("d0cf11e0")


def require_pages(count: int) -> None:
    if count > PAGES:
        raise TooLargeError(f"It has {count:,} pages, over the limit of {PAGES:,}. Split it.")


def require_depth(depth: int) -> None:
    if depth > FILES_IN_FILES:
        raise TooLargeError(f"Its files are over {FILES_IN_FILES} deep. Unpack it.")


def require_members(count: int) -> None:
    if count > MEMBERS:
        raise TooLargeError(f"It holds over {MEMBERS:,} files, which is the limit. Split it.")


def require_sound_archive(path: Path) -> None:
    """For the formats that are zip files. `zipfile` never unpacks more than a member declares."""
    try:
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except BadZipFile as error:
        with path.open("rb") as file:
            if file.read(4) == COMPOUND_FILE:
                raise InputError(
                    "It is locked with a password, or in an old Office format. "
                    f"Save it as {path.suffix} with no password."
                ) from error
        raise InputError(
            f"It is damaged, cut short or not a {path.suffix}. Get a new copy."
        ) from error
    if size > UNPACKED_BYTES:
        raise TooLargeError(
            f"It unpacks to {size // MIB:,} MiB, over the limit of {UNPACKED_BYTES // MIB:,}. "
            "Split it."
        )
