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
[`HOLDGAZE_PRECISION`](performance.md#precision) is a variable alone. Any other `HOLDGAZE_`
variable is an error, except those that Kubernetes sets for a service. Some lines of the file
[need allowing](#a-folders-settings).

| setting | default | |
| --- | --- | --- |"""
ALLOWING = """
## A folder's settings

A folder that you download may bring its own `holdgaze.toml`. So these lines are refused, by the
commands and the library, until you run `holdgaze allow` in that folder. It remembers their values
in your [state folder](serving.md#who-can-call), and a changed one needs allowing again. A flag or a
variable never does.

| line | needs allowing |
| --- | --- |
| `base_url` | if it is on another machine |
| `remote_key` | if it would go to another machine |
| `cluster`, `api_key`, `proxy_address` | always |
| `index` | if it is in S3, at a path like `//host/share`, or in another account's folder |
| `addable_folders`, `uploads`, `conversations` | if one is outside the file's folder |

A `base_url` on this machine works at once, but gets your `HOLDGAZE_REMOTE_KEY` only when allowed.
A file that is directly in your home folder, as a service's is, may name any folders.
`allowed_hosts` needs no allowing, since a caller by any name must still have the token or the key.
"""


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
    yield ALLOWING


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
