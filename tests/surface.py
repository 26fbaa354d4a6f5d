"""Everything that a user's program can call or read, as lines of text.

Run this at a release, to add what is new to `data/released.txt`. No line ever leaves that file:
one that is removed is named in CHANGELOG.md, with its upgrade step.
"""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import get_args

import anyio
import typer

import holdgaze
from holdgaze.cli import app
from holdgaze.core.settings import Videos
from holdgaze.integrations import langchain, llama_index
from holdgaze.methods import METHODS
from holdgaze.readers.formats import READERS
from holdgaze.server.app import _app
from holdgaze.server.mcp_tools import mcp_server

RELEASED = Path(__file__).with_name("data") / "released.txt"
CHANGELOG = Path(__file__).parent.parent / "CHANGELOG.md"
# The kinds of line that go when the thing that they are part of does.
_PARTS = {
    "name": ("member", "parameter", "requires"),
    "member": ("parameter", "requires"),
    "command": ("flag",),
}


def surface():
    settings = holdgaze.Settings()
    return {
        *_settings(),
        *_library(),
        *_retrievers(),
        *_commands(),
        *_routes(settings),
        *_mcp_tools(settings),
        *(f"suffix {suffix}" for suffix in READERS),
    }


def removals(changelog):
    """Return the lines that a table under `### Removed` names in a row with an upgrade step."""
    tables = "".join(re.findall(r"(?ms)^### Removed\n(.*?)(?=^#|\Z)", changelog))
    rows = re.findall(r"(?m)^\|([^|\n]*)\|(.*)\|$", tables)
    return {
        f"{kind} {name}"
        for removed, step in rows
        if re.search(r"\w \S", step)
        for kind, name in re.findall(r"(\w+) `([^`]+)`", removed)
    }


def unannounced(gone, changelog):
    """Return those of the lines that are gone for which the changelog has no upgrade step."""
    announced = removals(changelog) & gone
    return {line for line in gone if not any(_is_part(line, whole) for whole in announced)}


def _is_part(line, whole):
    """Tell whether the line is that whole, or one of its members, parameters, options or flags."""
    (kind, name), (whole_kind, whole_name) = line.split(" ", 1), whole.split(" ", 1)
    is_within = re.match(rf"{re.escape(whole_name)}($|[ .:(])", name)
    return is_within and kind in (whole_kind, *_PARTS.get(whole_kind, ()))


def _settings():
    for name, field in holdgaze.Settings.model_fields.items():
        yield f"setting {name}"
        choices = (each for own in get_args(field.annotation) for each in get_args(own) or [own])
        yield from (f"setting {name} = {each}" for each in choices if isinstance(each, str))
    yield from (f"setting videos.{name}" for name in Videos.model_fields)


def _library():
    for method in METHODS.values():
        yield f"method {method.name}"
        yield from (f"method {method.name}:{option}" for option in type(method).model_fields)
    for name in holdgaze.__all__:
        value = getattr(holdgaze, name)
        yield f"name {name}"
        if inspect.isfunction(value):
            yield from _parameters(name, value)
        elif name != "Settings":
            if dataclasses.is_dataclass(value):
                fields = (each.name for each in dataclasses.fields(value))
                yield from (f"member {name}.{each}" for each in fields if each[0] != "_")
            for member in {*dir(value), "__init__"} - {*dir(Exception)} | {"__init__"}:
                if member[0] != "_" or (member == "__init__" and name != "Explanation"):
                    yield f"member {name}.{member}"
                    if inspect.isfunction(function := getattr(value, member)):
                        yield from _parameters(f"{name}.{member}", function)


def _retrievers():
    name = "integrations.langchain.HoldgazeRetriever"
    yield from (f"member {name}.{each}" for each in langchain.HoldgazeRetriever.__annotations__)
    name = "integrations.llama_index.HoldgazeRetriever.__init__"
    yield from _parameters(name, llama_index.HoldgazeRetriever.__init__)


def _parameters(name, function):
    """A positional one keeps its place, and an optional one stays optional."""
    parameters = inspect.signature(function).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty]
    yield f"requires {name}({', '.join(required)})"
    for at, each in enumerate(parameters):
        yield f"parameter {name}({each.name})"
        if each.kind is not each.KEYWORD_ONLY:
            yield f"parameter {name}({each.name}) at {at}"


def _commands(group=None, prefix=""):
    for own, command in (group or typer.main.get_command(app)).commands.items():
        name = prefix + own
        yield f"command {name}"
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} ")
        for parameter in command.params:
            yield from (f"flag {name} {flag}" for flag in parameter.opts + parameter.secondary_opts)


def _routes(settings):
    """REST's replies are also what the commands print with `--json`."""
    spec = _app(settings, "127.0.0.1").openapi()
    for path, operations in spec["paths"].items():
        for verb, operation in operations.items():
            yield f"route {verb} {path}"
            parameters = operation.get("parameters", [])
            yield from (f"route {verb} {path} {each['name']}" for each in parameters)
    for name, schema in spec["components"]["schemas"].items():
        yield from (f"json {name}.{field}" for field in schema.get("properties", ()))


def _mcp_tools(settings):
    for tool in anyio.run(mcp_server(settings).list_tools):
        yield from (f"mcp {tool.name}({name})" for name in tool.input_schema["properties"])


if __name__ == "__main__":
    earlier = RELEASED.read_text().splitlines() if RELEASED.exists() else []
    RELEASED.write_text("\n".join(sorted({*earlier, *surface()})) + "\n")
