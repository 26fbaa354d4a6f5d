"""Write reference.md from the command line and the settings themselves."""

import json
from collections.abc import Iterator
from pathlib import Path

import typer

from holdgaze import Settings
from holdgaze.cli import app
from holdgaze.methods import METHODS

INTRODUCTION = """\
# Reference

<!-- Written by write_reference.py. Change the code, then run that. -->

Results go to standard output; progress and warnings to standard error. The exit status is 0 when
done, 1 if the run or some files failed, and 2 for bad usage or input. An error is one line; add
`--debug` for its traceback.
"""
SETTINGS = """
## Settings

A flag beats a variable such as `HOLDGAZE_PICTURE_SIZE=1024`, which beats a line such as
`picture_size = 1024` in the working directory's `holdgaze.toml`. In a variable, a list is JSON.
[`HOLDGAZE_PRECISION`](performance.md#precision) is a variable alone.

| setting | default | |
| --- | --- | --- |"""


def lines() -> Iterator[str]:
    yield INTRODUCTION
    for name, command in commands(typer.main.get_command(app)):
        yield f"## holdgaze {name}\n\n{command.help}\n\n| | |\n| --- | --- |"
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                usage = parameter.metavar or parameter.name.upper()
            else:
                usage = " ".join(
                    [", ".join(parameter.opts + parameter.secondary_opts), parameter.metavar or ""]
                )
            shown = (
                parameter.show_default
                if isinstance(parameter.show_default, str)
                else parameter.default
            )
            default = f" Default: {shown}." if shown else ""
            usage = usage.strip().replace("|", "\\|")
            yield f"| `{usage}` | {parameter.help}{default} |"
        yield ""
    yield "## Method options\n\n| option | default | |\n| --- | --- | --- |"
    for method in METHODS.values():
        yield from rows(type(method), f"{method.name}:")
    yield SETTINGS
    yield from rows(Settings)
    yield ""


def commands(group, prefix: str = ""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} ")
        else:
            yield prefix + name, command


def rows(model, prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        default = "" if field.default is None else f"`{json.dumps(field.default, default=str)}`"
        yield f"| `{prefix}{name}` | {default} | {field.description} |"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text("\n".join(lines()), "utf-8")
