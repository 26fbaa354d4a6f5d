"""The files that a query names, by a word of their own name or of a folder's."""

import re
from collections import defaultdict
from collections.abc import Set
from dataclasses import replace
from pathlib import PurePosixPath

from holdgaze.core.records import Hit
from holdgaze.core.words import terms
from holdgaze.store import Store

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[a-zA-Z]{3})(?=\d)|_")
_MOST_PLACES, _MOST_FILES = 5, 500  # a word that more have in their paths names none of them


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


def place_named(path: str, word: str) -> str:
    """Give the outermost folder whose name has the word, or else the file."""
    found = path.lower().find(word)
    return path if found < 0 else path[:found] + path[found:].partition("/")[0]


def named_files(store: Store, query: str) -> list[str]:
    """Find them, by each word that names only a few files or folders."""
    paths, named_by = store.folded_paths(), defaultdict[str, set[str]](set)
    for word in {word for word in terms(query) if len(word.encode()) > 2}:
        holders = [path for path, folded in paths if word in folded]
        is_telling = len(holders) <= min(_MOST_FILES, max(len(paths) / 2, 1))
        if is_telling and len({place_named(path, word) for path in holders}) <= _MOST_PLACES:
            for path in holders:
                named_by[path].add(word)
    return [
        record.path
        for record in store.files_at(named_by)
        if record.is_document and name_terms(record.path, record.root) & named_by[record.path]
    ]
