"""Telling a file that was deleted from one that can't be reached.

An unplugged drive leaves a folder that looks emptied. So each sync notes, for each root and each
folder where another drive begins, which mount and volume it lay on and which directory it was.
Device numbers would not do: a bind mount shares its number, and a replugged drive gets a new one.
"""

import os
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from holdgaze.core.paths import places_of
from holdgaze.indexing.walk import Found, on_disk, path_text
from holdgaze.store import FileRecord, Store, notes, sources

_NOTE = "drives"


class _Anchor(NamedTuple):
    mount: str
    volume: str
    inode: int
    is_out: bool = False  # at the last sync


def mount_points() -> set[str]:
    return {path_text(Path(each.mountpoint)) for each in psutil.disk_partitions(all=True)}


def forget(store: Store, places: Collection[str]) -> None:
    """Drop what was noted of these places, and of all in them."""
    noted = notes.read(store.location, _NOTE)
    kept = {at: each for at, each in noted.items() if set(places).isdisjoint(places_of(at))}
    notes.write(store.location, _NOTE, kept)


def move(store: Store, new_place: Callable[[str], str]) -> None:
    noted = notes.read(store.location, _NOTE)
    notes.write(store.location, _NOTE, {new_place(place): noted[place] for place in noted})


class Absence:
    """One walk's findings, set against the `known` files that it should have found."""

    def __init__(
        self,
        store: Store,
        roots: Collection[str],
        found: Mapping[str, Found],
        known: Sequence[FileRecord],
    ) -> None:
        self._store, self._found, self._mounts = store, found, mount_points()
        self._outermost = {e for e in roots if set(roots).isdisjoint(places_of(e)[1:]) or e == "/"}
        self._missing = [each for each in known if each.path not in found]
        self._present = [each for each in known if each.path in found]
        self._found_under = _counts(found)
        noted = notes.read(store.location, _NOTE)
        self._anchors = {place: _Anchor(*each) for place, each in noted.items()}
        self._out = dict(self._drives_that_are_out())

    def unreachable(self) -> dict[str, str]:
        """Give the reason for each missing file that may still exist. The others were deleted."""
        reasons = {each.path: self._why_unreachable(each.path) for each in self._missing}
        return {path: reason for path, reason in reasons.items() if reason}

    def note_drives(self, walked: Collection[str]) -> None:
        """Note where the files under these roots lie, unless their drive is out."""
        walked = set(walked)

        def is_seen(place: str) -> bool:
            above = places_of(place)
            return not walked.isdisjoint(above) and self._out.keys().isdisjoint(above)

        anchors = {
            place: anchor._replace(is_out=anchor.is_out or place in self._out)
            for place, anchor in self._anchors.items()
            if not is_seen(place)
        }
        folders = filter(is_seen, {*walked, *self._found_under.keys() - self._found.keys()})
        mounts = {folder: self._mount_of(folder) for folder in folders}
        for folder, mount in mounts.items():
            if folder in walked or mount != mounts.get(folder.rpartition("/")[0] or "/"):
                with suppress(OSError):
                    anchors[folder] = _Anchor(mount, _volume(folder), on_disk(folder).stat().st_ino)
        notes.write(self._store.location, _NOTE, {at: [*each] for at, each in anchors.items()})

    def _why_unreachable(self, path: str) -> str | None:
        for place in places_of(path):
            if reason := self._out.get(place) or (
                place in self._found and self._found[place].error
            ):
                return reason
        for place in sorted(places_of(path), key=len):
            try:
                on_disk(place).stat()
            except (FileNotFoundError, NotADirectoryError):
                is_link = on_disk(place).is_symlink()
                return (
                    f"The link {place} leads nowhere. Mend it, or delete it." if is_link else None
                )
            except OSError as error:
                return f"{place} can't be reached: {error.strerror}."
        return None  # it is there, and is ignored now

    def _drives_that_are_out(self) -> Iterator[tuple[str, str]]:
        missing = _counts(each.path for each in self._missing)
        present = _counts(each.path for each in self._present)
        stale = sources.stale(self._store)
        returned = _counts(each.path for each in self._present if each.path in stale)
        for place in missing.keys() & {*self._outermost, *self._anchors}:
            anchor, is_root = self._anchors.get(place), place in self._outermost
            or_remove = _or_remove(place)
            # What was written there while the drive was out is no sign that it is back.
            still_there = returned[place] if anchor and anchor.is_out else present[place]
            if anchor and anchor.mount not in self._mounts and missing[place] >= still_there:
                yield place, f"The drive at {anchor.mount} is not mounted. Mount it, {or_remove}"
            elif (
                anchor
                and _volume(place) not in ("", anchor.volume)
                and missing[place] > still_there
            ):
                yield place, f"Another drive is at {place}. Mount the earlier one, {or_remove}"
            elif not os.path.exists(on_disk(place)):
                if is_root:
                    yield place, f"{place} is missing. Put it back, {or_remove}"
            # That it is the very same directory is the sign that it was emptied on purpose.
            elif not (self._found_under[place] or (anchor and _has_inode(place, anchor.inode))):
                yield place, f"{place} is empty, as if its drive were out. Mount it, {or_remove}"
        yield from self._drives_with_no_note()

    def _drives_with_no_note(self) -> Iterator[tuple[str, str]]:
        """Go by device numbers until a root has its note, since an older index has only those."""
        devices = {None, *(each.device for each in self._present)}
        for record in self._missing:
            if record.root in self._anchors or record.device in devices:
                continue
            bare = min(
                (place for place in places_of(record.path) if not self._found_under[place]), key=len
            )
            with suppress(OSError, StopIteration):
                above = next(filter(Path.exists, (on_disk(bare), *on_disk(bare).parents)))
                if above.stat().st_dev != record.device and record.root in places_of(bare)[1:]:
                    # With no mount, it counts as out for as long as its files are missing.
                    self._anchors[bare] = _Anchor("", "", 0)
                    yield bare, f"Its drive is not mounted. Mount it, {_or_remove(bare)}"

    def _mount_of(self, folder: str) -> str:
        real = path_text(Path(os.path.realpath(on_disk(folder))))
        drive = f"{real.partition('/')[0]}/"
        return max(self._mounts.intersection([drive, *places_of(real)]), key=len, default="")


def _counts(paths: Iterable[str]) -> Counter[str]:
    """Count the paths that are, or lie under, each place."""
    return Counter(place for path in paths for place in places_of(path))


def _or_remove(place: str) -> str:
    quoted = f'"{place}"' if sys.platform == "win32" else shlex.quote(place)
    return f"or run: holdgaze remove {quoted}"


def _volume(place: str) -> str:
    """Identify the file system that a place lies on. It is empty if the place can't be reached."""
    with suppress(OSError):
        if sys.platform == "win32":
            return str(on_disk(place).stat().st_dev)  # the volume's serial number
        status = os.statvfs(on_disk(place))
        # FAT, which has no inodes, gives only its device number, so its size is added.
        return f"{status.f_fsid}" if status.f_files else f"{status.f_fsid} {status.f_blocks}"
    return ""


def _has_inode(place: str, inode: int) -> bool:
    with suppress(OSError):
        return on_disk(place).stat().st_ino == inode
    return False
