"""Reading JSON and JSON Lines into checked rows. Every fault is named by file and line."""

import json
import json.scanner
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from holdgaze.core.errors import InputError
from holdgaze.core.pictures import load_pages
from holdgaze.evaluate.datasets.types import CorpusItem
from holdgaze.readers.text import decode

T = TypeVar("T")


def json_lines(file: Path, kind: type[T]) -> Iterator[tuple[str, T]]:
    """Each row, and its place. The rows may also be saved as one JSON list."""
    text = decode(file).text
    if text.lstrip().startswith("["):
        for number, row in enumerate(json_file(file, list[kind]), 1):  # type: ignore[valid-type]
            yield f"{file}, item {number}", row
        return
    adapter = TypeAdapter(kind)
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{file}, line {number}"
            try:
                yield place, adapter.validate_json(line)
            except ValidationError as error:
                raise refusal(place, error) from error


def json_file(file: Path, kind: type[T]) -> T:
    text = decode(file).text
    try:
        return TypeAdapter(kind).validate_python(json.loads(text))
    except ValidationError as error:
        line = _line_of(text, error.errors()[0]["loc"])
        raise refusal(f"{file}, line {line}", error) from error
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file}, line {error.lineno}: Invalid JSON: {error.msg}. Correct it."
        ) from error
    except RecursionError as error:
        raise InputError(f"{file} is nested too deeply to be a data set. Check it.") from error


def read_corpus(file: Path) -> dict[str, CorpusItem]:
    if not file.is_file():
        raise InputError(f"{file} does not exist. It should hold the passages, one a line.")
    corpus: dict[str, CorpusItem] = {}
    for place, item in json_lines(file, CorpusItem):
        if item.id in corpus:
            raise InputError(f"{place}: the id {item.id!r} is used twice. Make it unique.")
        if item.image:
            require_picture_file(picture := file.parent / item.image, place)
        corpus[item.id] = item.model_copy(update={"image": str(picture)} if item.image else {})
    return corpus


def require_picture_file(file: Path, place: str) -> None:
    try:
        load_pages(file)  # this reads its header alone
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def refusal(place: str, error: ValidationError) -> InputError:
    fault = error.errors()[0]
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in fault["loc"])
    cause = "It is empty" if fault["type"] == "string_pattern_mismatch" else fault["msg"]
    field = f"`{path.lstrip('.')}`: " if path else ""
    return InputError(f"{place}: {field}{cause}. Correct it.")


def _line_of(text: str, path: Sequence[int | str]) -> int:
    """Where the innermost object along `path` starts. Only Python's slow scanner can tell."""
    decoder: Any = json.JSONDecoder()
    starts: dict[int, int] = {}
    parse = decoder.parse_object

    def noting_its_start(place: tuple[str, int], *rest: Any) -> Any:
        parsed = parse(place, *rest)
        starts[id(parsed[0])] = place[1]
        return parsed

    decoder.parse_object = noting_its_start
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    value, start = decoder.decode(text), 0
    for key in path:
        try:
            value = value[key]
        except (LookupError, TypeError):
            break
        start = starts.get(id(value), start)
    return text.count("\n", 0, start) + 1
