"""The web sites that were given to `sync`, each with its pages and their HTTP validators."""

from holdgaze.store import notes
from holdgaze.store.table import Store

_NOTE = "sites"
Pages = dict[str, dict[str, str]]


def read(store: Store) -> dict[str, Pages]:
    return notes.read(store.location, _NOTE)


def note(store: Store, start: str, pages: Pages | None) -> None:
    """Note a site's pages. None forgets it."""
    noted = read(store) | {start: pages}
    notes.write(store.location, _NOTE, {url: own for url, own in noted.items() if own is not None})
