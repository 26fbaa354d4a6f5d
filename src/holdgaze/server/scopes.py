"""A user's scope as an admin writes it, checked against the index."""

from collections.abc import Sequence

from holdgaze.api.index import Index
from holdgaze.core.errors import InputError
from holdgaze.core.filters import conditions
from holdgaze.indexing.walk import absolute, path_text
from holdgaze.store import trusted_fields

_OF_ANY_FILE = ("path", "type", "modified")


def checked_scope(
    index: Index, under: Sequence[str], where: Sequence[str], *, is_admin: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Give the folders as the index has them, and the filters."""
    if is_admin and (under or where):
        raise InputError("An admin reads every file. Leave out either that or the scope.")
    records = index._store.files()
    keys = {*_OF_ANY_FILE, *(key for each in records.values() for key in trusted_fields(each))}
    for condition in conditions(where):
        if condition.key not in keys:
            raise InputError(
                f"A scope can't filter by `{condition.key:.60}`, as a file's own content could set "
                f"it. Filter by {', '.join(sorted(keys)[:20])}, or a key that was given to `add`."
            )
        # Mistyped, it would keep nothing out.
        is_exclusion = (condition.key, condition.operator) == ("path", "!=")
        if is_exclusion and all(condition.holds({"path": path}) for path in records):
            raise InputError(f"No indexed file has the path {condition.values[0]:.200}. Check it.")
    places = tuple(dict.fromkeys(_place(index, each) for each in under))
    for place in places:
        if place in records and (holder := records[place].inside):
            raise InputError(f"{place} is inside {holder}, which is shared whole or not at all.")
    return places, tuple(where)


def _place(index: Index, written: str) -> str:
    """Find it in the index or, for a folder with nothing indexed yet, on disk."""
    try:
        return index._places(written)[0]
    except InputError:
        if written.strip() and (folder := absolute(written)).is_dir():
            return path_text(folder)
        raise
