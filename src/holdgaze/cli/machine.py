"""`doctor` and `models pull`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from rich.table import Table
from rich.text import Text
from typer import Option

from holdgaze.cli import options
from holdgaze.cli.terminal import counted, printable, show, show_json, warn
from holdgaze.core.errors import HoldgazeError, install_command

if TYPE_CHECKING:
    from holdgaze.api.checkup import Checkup

_TO_ADD = {
    "scans in other scripts": "install Tesseract, with their languages",
    ".doc and .ppt": "install LibreOffice",
    "video and sound": install_command("video"),
}


def doctor(
    model: options.ModelOption = None,
    base_url: options.BaseUrlOption = None,
    index: options.IndexOption = None,
    as_json: options.JsonOption = False,
) -> int:
    """Check this machine: its hardware, the models, the memory and disk that they need."""
    from holdgaze.api.checkup import check
    from holdgaze.cli.warm import WarmServer
    from holdgaze.core.settings import Settings

    settings = Settings(index=index, model=model, base_url=base_url)
    checkup, server = check(settings), WarmServer.running(settings)
    served = {"url": server.url, **server.memory()} if server else None
    if server and (other := server.differs_in()):
        checkup.notes.append(f"The server has another {other}, so `ask` doesn't use it.")
    if as_json:
        show_json(asdict(checkup) | {"server": served})
    else:
        _show_machine(checkup)
        _show_models(checkup)
        _show_the_rest(checkup, served)
    return int(bool(checkup.problems))


def pull(
    everything: Annotated[
        bool, Option("--all", help="Also the small generators that `train` and some methods use.")
    ] = False,
    model: options.ModelOption = None,
    adapter: options.AdapterOption = None,
    index: options.IndexOption = None,
) -> int:
    """Download and prepare the models, so that no later command needs a network."""
    from holdgaze.api.checkup import needed_models
    from holdgaze.core.settings import Settings

    settings, status = Settings(index=index, model=model, adapter=adapter), 0
    for need in needed_models(settings, for_any_method=everything):
        if not need.place:
            warn(f"Fetching {need.name}…")
        try:
            need.prepare()
            show(f"Ready: {need.name} ({need.role})")
        except HoldgazeError as error:  # the others are still of use
            warn(f"Error: {error}")
            status = 1
    return status


def _show_machine(checkup: "Checkup") -> None:
    gpu = f", with {checkup.gpu_gib:.1f} GiB free" if checkup.gpu_gib else ""
    show(f"holdgaze {checkup.version} on {checkup.system}", "bold")
    engine = f"; the LLM runs on {checkup.engine}" if checkup.engine else ""
    show(f"Device: {checkup.device}{gpu}; {counted(checkup.cores, 'core')}{engine}")
    memory = f"Memory: {checkup.memory_gb:.1f} GB, of which {checkup.free_memory_gb:.1f} are free."
    if checkup.models:
        memory += f" Text and photos need about {checkup.memory_needed_gb:.1f}."
    show(memory)
    more = checkup.disk_needed_gb
    needed = f" The missing models need up to {more:.1f} to prepare." if more else ""
    show(f"Disk: {checkup.free_disk_gb:.1f} GB are free at {checkup.models_folder}.{needed}")


def _show_models(checkup: "Checkup") -> None:
    table = Table("role", box=None, pad_edge=False, collapse_padding=True)
    table.add_column("model", overflow="fold")
    for name in ("disk", "RAM"):
        table.add_column(name, justify="right", no_wrap=True)
    for each in checkup.models:
        name = printable(each.name) + ("" if each.is_on_disk else " (missing)")
        sizes = ("?" if gb is None else f"{gb:.1f} GB" for gb in (each.disk_gb, each.memory_gb))
        table.add_row(each.role, Text(name), *sizes)
    if checkup.models:
        show()
        show(table)
    if not all(each.is_on_disk for each in checkup.models):
        show("A missing one is fetched when it is first needed, or by: holdgaze models pull")


def _show_the_rest(checkup: "Checkup", server: dict[str, Any] | None) -> None:
    show()
    for what, installed in checkup.optional.items():
        show(f"Reads {what}: " + (f"yes ({installed})" if installed else f"no ({_TO_ADD[what]})"))
    show(f"Index: {checkup.index}")
    if server:
        show(f"Server: {server['url']}, which holds {server['process_gb']:.1f} GB")
        for each in server["models"]:
            show(f"    {each['name']} ({each['engine']}), about {each['gb']:.1f} GB")
    show()
    for note in checkup.notes:
        show(f"Note: {note}")
    for problem in checkup.problems:
        show(f"Problem: {problem}", "bold red")
    if not checkup.problems:
        show("No problem was found.", "green")
