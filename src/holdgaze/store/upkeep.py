"""Keeping the table quick and small, and erasing removed text.

A commit only appends. Each job here rewrites a share of the whole table, so it waits until enough
has changed, or enough time has passed.
"""

import time
import warnings
from datetime import timedelta
from typing import Any

import pyarrow as pa

from holdgaze.store import generations, indexes, notes
from holdgaze.store.location import Bucket, Folder

# Removed text is erased after two graces. That takes minutes in a large table, which waits a day.
_LARGE_ROWS, _LARGE_WAIT = 200_000, timedelta(days=1)
# Each search opens every fragment, and tokenises every row that is in no index yet.
_MOST_SMALL_FRAGMENTS, _MOST_UNINDEXED_ROWS, _UNINDEXED_SHARE = 64, 2000, 0.1
# A full fragment is not written again, unless it has lost rows.
_FULL_FRAGMENTS, _FRAGMENT_ROWS = 32, (1024, 2**20)
_FOR_EVER = timedelta(days=10_000)
_ERASURE = "erasure"  # the note of when the oldest text that is still on disk was removed


def note_removal(location: Folder | Bucket) -> None:
    """Start the wait for an erasure. Call it before the commit, which a kill may follow."""
    if not notes.read(location, _ERASURE).get("since"):
        notes.write(location, _ERASURE, {"since": time.time()})


def note_clean(location: Folder | Bucket) -> None:
    notes.write(location, _ERASURE, {"since": None})


def tidy(table: Any, location: Folder | Bucket, tolerated_rows: int = 0) -> None:
    """Erase or compact, if that is due. Up to `tolerated_rows` may stay out of the indexes."""
    if not (erasure := notes.read(location, _ERASURE)):  # nothing says that it is clean
        note_removal(location)
    wait = _LARGE_WAIT if table.count_rows() > _LARGE_ROWS else 2 * generations.GRACE
    if (since := erasure.get("since")) and time.time() - since >= wait.total_seconds():
        _erase(table, location)
    elif _is_scattered(table, tolerated_rows) or _has_old_versions(table):
        compact(table, location)


def compact(table: Any, location: Folder | Bucket, **options: Any) -> None:
    """Merge small commits, bring the indexes up to date, and delete versions past their grace."""
    pa.default_memory_pool().release_unused()  # building the keyword index needs the room
    indexes.rebuild_outgrown(table)
    _optimize(table, location, _FOR_EVER, **options)
    indexes.index_the_rest(table)
    # Apart, since LanceDB measures the age only after compacting, which may take minutes.
    _optimize(table, location, _age_to_keep(table))


def _erase(table: Any, location: Folder | Bucket) -> None:
    compact(table, location, materialize_deletions_threshold=0.0)
    indexes.index_words(table, again=True)  # which would keep the words of the deleted rows
    # A search that this cuts off reads again. A writer in S3 can't, so there the grace holds.
    if not location.is_shared:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "optimize.cleanup_older_than=0")
            _optimize(table, location, timedelta(0))
    if not table.stats()["num_deleted_rows"]:  # by another writer, meanwhile
        note_clean(location)


def _optimize(table: Any, location: Folder | Bucket, age: timedelta, **options: Any) -> None:
    table.optimize(
        cleanup_older_than=age,
        # What a killed writer left. Without a lock, it may be a live one's.
        delete_unverified=not location.is_shared,
        compaction_options={"target_rows_per_fragment": _full_fragment(table), **options},
    )


def _full_fragment(table: Any) -> int:
    least, most = _FRAGMENT_ROWS
    return int(min(max(table.count_rows() // _FULL_FRAGMENTS, least), most))


def _is_scattered(table: Any, tolerated_rows: int) -> bool:
    rows, fragments = table.count_rows(), table.stats()["fragment_stats"]["num_fragments"]
    # Compaction merges only neighbours, so it may leave a small one beside each full one.
    small = fragments - 2 * (rows // _full_fragment(table))
    allowed = max(min(rows * _UNINDEXED_SHARE, _MOST_UNINDEXED_ROWS), tolerated_rows)
    return small > _MOST_SMALL_FRAGMENTS or any(
        index.num_unindexed_rows > allowed for index in table.list_indices()
    )


def _version_ages(table: Any) -> list[timedelta]:
    now = time.time()
    return [timedelta(seconds=now - e["timestamp"].timestamp()) for e in table.list_versions()]


def _has_old_versions(table: Any) -> bool:
    """Tell whether one was replaced two graces ago. At one, every edit would bring a clean-up."""
    return sum(age > 2 * generations.GRACE for age in _version_ages(table)) > 1


def _age_to_keep(table: Any) -> timedelta:
    """LanceDB dates a version by when it was made, but one is in use until the next is made."""
    ages, grace = _version_ages(table), generations.GRACE
    if min(ages) > grace:  # the newest always stays
        return min(ages)
    return min((age for age in ages if age > grace), default=max(ages)) + timedelta(seconds=1)
