"""Writing the files inside an archive or a mail to a scratch folder, to be read as any others."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from holdgaze import readers
from holdgaze.core.errors import HoldgazeError, NotFoundError, TooLargeError, first_line
from holdgaze.indexing.walk import walk
from holdgaze.readers import limits
from holdgaze.store import FileRecord


@dataclass
class Allowance:
    """What one file may unpack to, with all that is nested in it."""

    bytes: int = field(default_factory=lambda: limits.UNPACKED_BYTES)
    files: int = field(default_factory=lambda: limits.MEMBERS)

    def take(self, size: int) -> None:
        self.bytes, self.files = self.bytes - size, self.files - 1
        if self.bytes < 0 or self.files < 0:
            raise TooLargeError(
                f"It unpacks to over {limits.UNPACKED_BYTES // limits.MIB:,} MiB or "
                f"{limits.MEMBERS:,} files, which is the limit. Split it."
            )


@dataclass
class Unpacked:
    holder: FileRecord  # with how the unpacking went
    members: list[tuple[Path, FileRecord]]  # a record that has a `reason` could not be unpacked
    has_failed: bool = False


@contextmanager
def unpacked(
    file: Path, holder: FileRecord, ignore: Sequence[str], allowance: Allowance, depth: int
) -> Iterator[Unpacked]:
    """A member has the path `outer.zip/inner.pdf`, and its holder's metadata."""
    with ExitStack() as stack:
        try:
            folder = Path(stack.enter_context(TemporaryDirectory(prefix="holdgaze-"))).resolve()
            limits.require_depth(depth + 1)
            faults = _write(file, folder, allowance)
        except Exception as error:  # parsers fail on damaged files in every way there is
            is_large = isinstance(error, TooLargeError)
            holder = replace(holder, status="skipped" if is_large else "failed", members=0)
            holder = replace(holder, status="partial") if holder.passages else holder
            if isinstance(error, OSError):  # which may pass, so it must not count as up to date
                holder = replace(holder, stamp="")
            yield Unpacked(replace(holder, reason=_reason(error)), [], has_failed=True)
            return
        members = []
        for found in walk(folder, ignore):
            name = found.file.relative_to(folder).as_posix()
            member = FileRecord(f"{holder.path}/{name}", holder.root, inside=holder.path)
            members.append(
                (found.file, replace(member, metadata=holder.metadata, reason=faults.get(name)))
            )
        if not (members or holder.passages):
            holder = replace(holder, status="skipped", reason="It holds no files.")
        yield Unpacked(replace(holder, members=len(members)), members)


def _write(file: Path, folder: Path, allowance: Allowance) -> dict[str, str]:
    """Why not, for each member that could not be written. It is left as an empty file."""
    faults = {}
    with closing(readers.members_of(file)) as members:
        for member in members:
            is_read = readers.reader_for(Path(member.name))
            allowance.take(member.size if is_read else 0)
            try:
                (member if is_read else member.emptied()).write(folder)
            except OSError:
                raise
            except Exception as error:
                faults[member.name] = _reason(error)
                member.emptied().write(folder)
    return faults


def _reason(error: Exception) -> str:
    if isinstance(error, HoldgazeError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        folder = tempfile.tempdir or "the temporary folder"
        return f"It can't be unpacked to {folder} ({error.strerror})."
    return f"It can't be unpacked ({first_line(error)}). Get a new copy."


def extract(outer: Path, chain: Sequence[FileRecord], folder: Path) -> Path:
    """`chain` leads from the file on disk, which is `outer`, to the member that is wanted."""
    for depth, member in enumerate(chain):
        name = str(PurePosixPath(member.path).relative_to(member.inside or ""))
        with closing(readers.members_of(outer)) as members:
            if not (found := next((each for each in members if each.name == name), None)):
                raise NotFoundError("The file has changed or gone since it was indexed. Sync it.")
            outer = found.write(folder / str(depth))
    return outer
