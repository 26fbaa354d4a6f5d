"""The `holdgaze` command: it parses, calls the library and prints.

Each command imports the library only when it runs, which keeps `--help` instant.
"""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence
from importlib.metadata import version

import typer

from holdgaze.cli import (
    access,
    ask,
    evaluate,
    explain,
    files,
    machine,
    review,
    search,
    serve,
    train,
    trust,
    users,
)
from holdgaze.cli.terminal import warn
from holdgaze.core.errors import HoldgazeError, InputError, first_line

_OBJECTS_A_COLLECTION = 50_000  # at Python's 700, collecting is a large part of every import

app = typer.Typer(
    help="Cited answers about your documents, photos and video, from a local model.",
    epilog="Add --debug to any command for each stage's time and an error's traceback. "
    "--version shows the version.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(ask.ask)
app.command()(review.extract)
app.command()(review.check)
app.command()(explain.explain)
app.command()(search.search)
app.command()(files.index)
app.command()(files.remove)
app.command()(files.status)
app.command("eval")(evaluate.evaluate)
app.command()(trust.questions)
app.command()(trust.calibrate)
app.command()(train.train)
app.command()(serve.serve)
app.command()(access.token)
app.command()(serve.mcp)
app.command()(access.allow)
app.command()(machine.doctor)
models = typer.Typer(help="Prepare for use with no network.")
models.command()(machine.pull)
app.add_typer(users.app, name="users")
app.add_typer(models, name="models")


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0 done, 1 the run or some files failed, 2 bad usage or input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a console's code page lacks most letters
    if arguments is None:  # the process is ours, and needn't spend seconds tidying as it ends
        atexit.register(gc.freeze)
        gc.set_threshold(_OBJECTS_A_COLLECTION)
    given = list(sys.argv[1:] if arguments is None else arguments)
    rest = [argument for argument in given if argument != "--debug"]
    if rest != given and arguments is None:
        logging.basicConfig(format="%(name)s: %(message)s")
        logging.getLogger("holdgaze").setLevel(logging.DEBUG)
    if rest == ["--version"]:
        print(version("holdgaze"))
        return 0
    try:
        return app(rest or ["--help"], prog_name="holdgaze", standalone_mode=False) or 0
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "holdgaze"
        warn(f"Error: {error.format_message()} See: {command} --help")
        return 2
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except Exception as error:
        if rest != given:
            raise
        if isinstance(error, HoldgazeError):
            warn(f"Error: {error}")
        else:
            warn(f"Error: {first_line(error)} ({type(error).__name__}). Add --debug to see more.")
        return 2 if isinstance(error, InputError) else 1
