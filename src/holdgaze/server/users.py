"""A server's users, each with a key and a scope, in a file beside the conversations."""

import json
import re
import secrets
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from filelock import FileLock

from holdgaze.core.errors import HoldgazeError, InputError, NotFoundError, first_line
from holdgaze.core.filters import conditions
from holdgaze.core.rights import Rights
from holdgaze.core.settings import Settings, conversations_folder, uploads_folder
from holdgaze.core.state import state_file, write_private
from holdgaze.core.writing import writing_to
from holdgaze.indexing.walk import path_text

_FORMAT = 1
_NAME = re.compile(r"\w[\w.@+-]{0,63}")


@dataclass(frozen=True)
class User:
    """Two are equal if they are one person with the same rights, whatever their keys."""

    name: str
    id: str  # of what they own. A later user of the same name gets another
    under: tuple[str, ...] = ()
    where: tuple[str, ...] = ()
    is_admin: bool = False
    key_digest: str = field(default="", compare=False, repr=False)

    @property
    def folder(self) -> str:
        """Name their folder among the uploads. Admins have the whole of it."""
        return "" if self.is_admin else f"@{self.id}"

    def rights(self, settings: Settings) -> Rights | None:
        """Give what they may read, or None for everything."""
        if self.is_admin:
            return None
        uploads = (path_text(folder),) if (folder := uploads_folder(settings)) else ()
        return Rights(self.under, conditions(self.where), uploads, self.folder)

    def to_dict(self) -> dict[str, Any]:
        scope = {"under": [*self.under], "where": [*self.where]}
        return {"name": self.name, **scope, "admin": self.is_admin}


OWNER = User("(owner)", id="", is_admin=True)  # whoever has the server's own key or token


def digest_of(key: str) -> str:
    """Hash a key. It is random and long, so it needs no salt and no slow hash."""
    return sha256(key.encode()).hexdigest()


class Users:
    """The file is read at every call, so a change counts at once in a running server."""

    def __init__(self, settings: Settings) -> None:
        self._file = conversations_folder(settings) / "users.json"
        self._is_shared = bool(settings.api_key)

    def all(self) -> Sequence[User]:
        try:
            return _parsed(self._file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return ()
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise HoldgazeError(
                f"The users in {self._file} can't be read ({first_line(error)}). "
                "Restore the file, or delete it and add them again."
            ) from error

    @property
    def exist(self) -> bool:
        with suppress(HoldgazeError):  # which must not shut the owner out
            return bool(self.all())
        return True

    def named(self, name: str) -> User | None:
        return next((each for each in self.all() if _folded(each.name) == _folded(name)), None)

    def with_key(self, digest: str) -> User | None:
        """Find whose key it is. A folder that was downloaded may bring users of its own.

        So with no API key, only keys that were made under this account count.
        """
        user = next((each for each in self.all() if each.key_digest == digest), None)
        return user if user and (self._is_shared or _receipt(digest).exists()) else None

    def add(self, name: str, under: Sequence[str], where: Sequence[str], is_admin: bool) -> str:
        """Add a user, and give their key."""
        if not _NAME.fullmatch(name := unicodedata.normalize("NFC", name.strip())):
            raise InputError("A name is up to 64 letters, digits and . _ - + @, with no space.")
        with self._changing() as users:
            if taken := self.named(name):
                raise InputError(
                    f"There is a user {taken.name} already. Change their scope or replace their "
                    "key, or choose another name."
                )
            id, key = f"{name[:32]}-{secrets.token_hex(4)}", _new_key()
            users.append(User(name, id, tuple(under), tuple(where), is_admin, digest_of(key)))
        return key

    def change(self, name: str, **values: Any) -> User:
        with self._changing() as users:
            at = users.index(self.required(name))
            users[at] = replace(users[at], **values)
        return users[at]

    def replace_key(self, name: str) -> str:
        self.required(name)
        self.change(name, key_digest=digest_of(key := _new_key()))
        return key

    def remove(self, name: str) -> User:
        with self._changing() as users:
            users.remove(user := self.required(name))
        return user

    def relocate(self, moved: Callable[[str], str]) -> None:
        """Give the folders of every scope their new places."""
        if self.all():
            with self._changing() as users:
                users[:] = [replace(each, under=(*map(moved, each.under),)) for each in users]

    def required(self, name: str) -> User:
        if not (user := self.named(name)):
            raise NotFoundError(f"There is no user {name:.64}. `holdgaze users list` has them.")
        return user

    @contextmanager
    def _changing(self) -> Iterator[list[User]]:
        with writing_to(folder := self._file.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            with FileLock(folder / "users.lock"):
                yield (users := [*self.all()])
                listed = {"format": _FORMAT, "users": [*map(asdict, users)]}
                write_private(self._file, json.dumps(listed, indent=2))


@lru_cache(1)
def _parsed(content: bytes) -> tuple[User, ...]:
    if (stored := json.loads(content))["format"] > _FORMAT:
        raise InputError("The users were stored by a newer holdgaze. Upgrade holdgaze.")
    return tuple(
        User(**each | {"under": tuple(each["under"]), "where": tuple(each["where"])})
        for each in stored["users"]
    )


def _new_key() -> str:
    receipt = _receipt(digest_of(key := secrets.token_hex(24)))
    with writing_to(receipt.parent):
        write_private(receipt, "")
    return key


def _receipt(digest: str) -> Path:
    return state_file("keys", digest)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()
