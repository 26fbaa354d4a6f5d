"""The files that a query names, by a word of their own name or of a folder's."""

import re
from collections import Counter
from collections.abc import Set
from dataclasses import replace
from pathlib import PurePosixPath

from holdgaze.core.records import Hit
from holdgaze.core.words import terms
from holdgaze.store import Store

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-zA-Z]{3})(?=\d)|_")
_MOST_FILES = 20  # a word that more have in their paths names none of them


def name_terms(path: str, root: str) -> set[str]:
    """Split the names below the indexed folder into words, as in `BrindleRoofQuote2025`."""
    file = PurePosixPath(path)
    folders = (
        file.parent.relative_to(root).parts if root and file.parent.is_relative_to(root) else ()
    )
    return _terms_of(" ".join([*folders, file.stem]))


def with_named_folders(hit: Hit, words: Set[str]) -> Hit:
    """Let the reranker and the generator see the folder that has one of these words."""
    *folders, _ = parts = PurePosixPath(hit.path).parts
    named = [at for at, folder in enumerate(folders) if words & _terms_of(folder)]
    return (
        replace(hit, origin=replace(hit.origin, name="/".join(parts[named[-1] :])))
        if named
        else hit
    )


def _terms_of(names: str) -> set[str]:
    return {*terms(names.replace("_", " ")), *terms(_WORD_BREAK.sub(" ", names))}


def named_files(store: Store, query: str) -> list[str]:
    """Find them, those with the rarest of its words first."""
    paths, weights = store.folded_paths(), dict[str, dict[str, float]]()
    for word in {word for word in terms(query) if len(word.encode()) > 2}:
        if len(holders := [path for path, folded in paths if word in folded]) <= _MOST_FILES:
            for path in holders:
                weights.setdefault(path, {})[word] = 1 / len(holders)
    named: Counter[str] = Counter()
    for record in store.files_at(weights):
        if record.root or record.added_as or record.inside:  # and no data set's item
            words = name_terms(record.path, record.root).intersection(weights[record.path])
            named[record.path] = sum(map(weights[record.path].get, words))  # type: ignore[arg-type]
    return [path for path, _ in (+named).most_common(_MOST_FILES)]
