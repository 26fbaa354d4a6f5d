"""The metadata at the head of a Markdown file."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import yaml

from holdgaze.core.errors import InputError
from holdgaze.core.filters import METADATA_CHARACTERS, checked_metadata

FRONT_MATTER_AT = len("---\n")  # where its passage starts in the file
_MOST_KEYS = 200


def front_matter(text: str) -> dict[str, Any]:
    """A nested key is `outer.inner`. What can't be filtered on is left out, and stays text."""
    if len(text) > METADATA_CHARACTERS:
        return {}
    try:
        # Every value is loaded as text: YAML itself would make 007 the number 7, and NO false.
        fields = list(islice(_fields(yaml.load(text, yaml.BaseLoader)), _MOST_KEYS))
    except (yaml.YAMLError, RecursionError):  # as after a title with a colon
        lines = (line.partition(":") for line in text.splitlines() if line[:1].isalnum())
        fields = [(key, value.strip(" '\"")) for key, _, value in lines]
    metadata: dict[str, Any] = {}
    for key, value in fields:
        is_flat = isinstance(value, str) or all(isinstance(each, str) for each in value)
        with suppress(InputError):
            metadata = (
                checked_metadata(metadata | {key: _typed(value)}) if value and is_flat else metadata
            )
    return metadata


def _fields(value: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in value.items() if isinstance(value, Mapping) else ():
        if isinstance(inner, Mapping) and inner:
            yield from _fields(inner, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", inner


def _typed(value: Any) -> Any:
    """A number or a boolean, where that loses nothing of how it is written."""
    if isinstance(value, list):
        return [*map(_typed, value)]
    for convert in (int, float):
        with suppress(ValueError):
            if str(number := convert(value)) == value and value[-1].isdigit():
                return number
    return {"true": True, "false": False}.get(value, value)
