"""`users`: who may call the server, and which files each may read."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import holdgaze
from holdgaze.cli.options import IndexOption, JsonOption
from holdgaze.cli.terminal import counted, short_path, show, show_json, warn
from holdgaze.core.errors import InputError

if TYPE_CHECKING:
    from holdgaze.server.users import User, Users

app = Typer(help="Give a team's members keys, and the folders that each may read.")
_Name = Annotated[str, Argument(metavar="NAME", help="As a proxy names them, if one signs in.")]
_Under = Annotated[
    list[str] | None,
    Option("--under", metavar="PATH", help="A folder or file that they may read. Can be repeated."),
]
_Where = Annotated[
    list[str] | None,
    Option(
        "--where",
        metavar="KEY=VALUE",
        help="Only documents with this path, type, modified, or metadata that a program gave. "
        "Can be repeated.",
    ),
]
_Admin = Annotated[bool, Option("--admin", help="They read everything, and manage the users.")]


@app.command()
def add(
    name: _Name,
    under: _Under = None,
    where: _Where = None,
    admin: _Admin = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a user, and print their key. With no scope they read all but others' uploads."""
    from holdgaze.server.scopes import checked_scope

    target = holdgaze.Index(index)
    scope = checked_scope(target, under or (), where or (), is_admin=admin)
    key = (users := _users(target)).add(name, *scope, admin)
    if not target._store.manifest():
        warn(f"Each index has its own users. There is no index yet at {target._store.location}.")
    _show_key(target, users.required(name), key, as_json)


@app.command("list")
def list_users(index: IndexOption = None, as_json: JsonOption = False) -> None:
    """List the users, and how many files each can read."""
    users = _users(target := holdgaze.Index(index)).all()
    if as_json:
        show_json({"users": [user.to_dict() for user in users]})
        return
    for user in users:
        show(_described(target, user))
    if not users:
        show("There are no users. Add one with: holdgaze users add NAME --under PATH")


@app.command()
def change(
    name: _Name,
    under: _Under = None,
    where: _Where = None,
    everything: Annotated[bool, Option("--all", help="Every folder.")] = False,
    admin: _Admin = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Replace a user's whole scope. It counts at once, in their old conversations too."""
    from holdgaze.server.scopes import checked_scope

    if bool(under) + everything + admin != 1:
        raise InputError("Say which folders they may read, with one of --under, --all and --admin.")
    target = holdgaze.Index(index)
    folders, filters = checked_scope(target, under or (), where or (), is_admin=admin)
    before = (users := _users(target)).required(name)
    warn(f"Before: {_described(target, before)}.")
    user = users.change(name, under=folders, where=filters, is_admin=admin)
    show_json(user.to_dict()) if as_json else show(_described(target, user))


@app.command()
def key(name: _Name, index: IndexOption = None, as_json: JsonOption = False) -> None:
    """Replace a user's key, and print the new one. The old one stops working at once."""
    new = (users := _users(target := holdgaze.Index(index))).replace_key(name)
    _show_key(target, users.required(name), new, as_json)


@app.command()
def remove(
    name: _Name,
    erase: Annotated[bool, Option("--erase", help="Delete their conversations too.")] = False,
    index: IndexOption = None,
    as_json: JsonOption = False,
) -> None:
    """Shut a user out, at once. Their uploads stay, for the admins."""
    from holdgaze.core.settings import conversations_folder
    from holdgaze.server.conversations.saved import Saved

    user = _users(target := holdgaze.Index(index)).remove(name)
    if erase:
        Saved(conversations_folder(target.settings)).of([user.id]).erase()
    show_json({"name": user.name}) if as_json else show(f"Removed {user.name}.")


def _users(index: "holdgaze.Index") -> "Users":
    from holdgaze.server.users import Users

    return Users(index.settings)


def _show_key(index: "holdgaze.Index", user: "User", key: str, as_json: bool) -> None:
    if as_json:
        show_json({"name": user.name, "key": key})
        return
    warn(f"{_described(index, user)}. Pass on this key now, as it can't be shown again:")
    print(key)


def _described(index: "holdgaze.Index", user: "User") -> str:
    if not (rights := user.rights(index.settings)):
        return f"{user.name} is an admin"
    own, whole = (len(each._store.files()) for each in (index._with_rights(rights), index))
    folders = ", ".join(map(short_path, user.under)) or "all folders"
    filters = f", where {' and '.join(user.where)}" if user.where else ""
    return f"{user.name} reads {folders}{filters} ({own:,} of {counted(whole, 'file')})"
