"""JSON and JSON Lines, as `key: value` lines with each record apart, and as tables."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyjson5

from holdgaze.core.errors import InputError, TooLargeError
from holdgaze.core.records import Block, Document
from holdgaze.core.tables import Cells, typed_tables
from holdgaze.core.words import valid_unicode
from holdgaze.readers import limits
from holdgaze.readers.blocks import END_OF_SECTIONS
from holdgaze.readers.text import decode, unfenced


def read(path: Path) -> Document:
    text, remark = decode(path)
    return replace(_document(unfenced(text)), remark=remark)


def _document(text: str) -> Document:
    try:
        try:
            return _document_of(_parse(text))
        except json.JSONDecodeError as error:
            try:  # with comments or trailing commas
                return _document_of(pyjson5.decode(text, maxdepth=limits.NESTING))
            except pyjson5.Json5DecoderException:
                return _read_lines(text, error)
    except RecursionError as error:
        raise TooLargeError(f"It nests over {limits.NESTING} levels deep. Flatten it.") from error


def _read_lines(text: str, whole_file_error: json.JSONDecodeError) -> Document:
    """A value on each line, whatever the file's name says. A broken line costs only itself."""
    records, broken = [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += [_parse(line)] if line.strip() else []
        except json.JSONDecodeError:
            try:  # with a comma after it, or only a comment
                records += pyjson5.decode(
                    f"[{line.replace('#', '//', line[0] == '#')}\n]", limits.NESTING
                )
            except pyjson5.Json5DecoderException:
                broken.append(number)
    if len(broken) > len(records) or not any(isinstance(record, dict | list) for record in records):
        raise InputError(f"It is not valid JSON ({whole_file_error}). Correct it.")
    unread = None
    if broken:
        unread = (
            f"Lines that are not valid JSON: {len(broken):,}, the first being line {broken[0]}."
        )
    return replace(_document_of(records), unread=unread)


def _document_of(value: Any) -> Document:
    return Document(list(_paragraphs(value)), tables=list(typed_tables([*_record_lists(value)])))


def _record_lists(value: Any, key: str = "") -> Iterator[Cells]:
    """Each outermost list of objects is a table, and so is an object of like objects by name."""
    if isinstance(value, dict):
        if _are_records_by_name(value):
            yield from _record_lists([{"key": name} | each for name, each in value.items()], key)
            return
        for name, inner in value.items():
            yield from _record_lists(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        records = [dict(_fields(each)) for each in value if isinstance(each, dict)]
        names = [*dict.fromkeys(name for record in records for name in record)]
        if len(records) > 1 and len(names) <= limits.COLUMNS:
            rows = ([record.get(name, "") for name in names] for record in records)
            yield Cells([names, *rows], caption=valid_unicode(key), decimal_comma=False)


def _are_records_by_name(value: dict[str, Any]) -> bool:
    shapes = {tuple(each) if isinstance(each, dict) else None for each in value.values()}
    return len(value) > 2 and len(shapes) == 1 and None not in shapes


def _fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif value is not None:
            yield valid_unicode(prefix + name), valid_unicode(_shown(value))


def _shown(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return ", ".join(item if isinstance(item, str) else json.dumps(item) for item in items)


def _parse(text: str) -> Any:
    return json.loads(text, parse_int=str, parse_float=str, strict=False)  # numbers as written


def _paragraphs(value: Any) -> Iterator[Block]:
    for paragraph in "".join(_lines(value, "", 0)).split("\0"):
        yield from (END_OF_SECTIONS, Block(paragraph.strip())) if paragraph.strip() else ()


def _lines(value: Any, key: str, depth: int, *, in_record: bool = False) -> Iterator[str]:
    """Lines, with a NUL around each outermost record."""
    if depth > limits.NESTING:
        raise RecursionError
    if isinstance(value, dict):
        are_records = not in_record and _are_records_by_name(value)
        for name, inner in value.items():
            yield "\0" * are_records
            path = f"{key}.{name}" if key else name
            yield from _lines(inner, path, depth + 1, in_record=in_record or are_records)
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for item in value:
            is_record = not in_record and isinstance(item, dict)
            yield "\0" * is_record
            yield from _lines(item, key, depth + 1, in_record=in_record or is_record)
            yield "\0" * is_record
    elif value not in (None, "", []):
        shown = _shown(value)
        yield (f"{key}: {shown}\n" if key else f"{shown}\n").replace("\0", "")
