"""What admits a caller: a user's key, the API key or else the token, and their cookies."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cachetools import LRUCache
from filelock import FileLock

from holdgaze.core.errors import HoldgazeError
from holdgaze.core.settings import Settings
from holdgaze.core.state import state_file, write_private
from holdgaze.server.users import OWNER, User, Users, digest_of

_MOST_SESSIONS = 10_000


def kept_token(index: Path | str) -> str:
    """Return this user's token for an index, making one the first time."""
    file = state_file("tokens", index)
    if token := _read(file):
        return token
    with _writing(file):  # two servers may start at once
        return _read(file) or _write(file)


def replace_token(index: Path | str) -> str:
    with _writing(file := state_file("tokens", index)):
        return _write(file)


def _read(file: Path) -> str | None:
    with suppress(OSError, ValueError):
        return file.read_text("utf-8").strip()
    return None


def _write(file: Path) -> str:
    write_private(file, token := secrets.token_hex(24))
    return token


@contextmanager
def _writing(file: Path) -> Iterator[None]:
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(file.parent / "lock"):
            yield
    except OSError as error:
        raise HoldgazeError(
            f"The server's token can't be kept in {file.parent} ({error.strerror}). "
            "Set XDG_STATE_HOME to a folder that you can write to, or set HOLDGAZE_API_KEY."
        ) from error


class Credentials:
    """A browser can't put a key on an <img> or a <video>, so the page trades it for a session."""

    def __init__(self, settings: Settings) -> None:
        self._api_key = settings.api_key.get_secret_value() if settings.api_key else None
        self._index, self.users = settings.index, Users(settings)
        self._digest_of_session: LRUCache[str, str] = LRUCache(_MOST_SESSIONS)

    def key(self) -> str:
        """Return the owner's key. The token is read each time, so a new one counts at once."""
        return self._api_key or kept_token(self._index)

    def user_of_key(self, key: str) -> User | None:
        return self._user_of(digest_of(key)) if key else None

    def user_of_session(self, session: str) -> User | None:
        digest = self._digest_of_session.get(session)
        return self._user_of(digest) if digest else None

    def open_session(self, earlier: str, key: str) -> str:
        """Return a browser's session for that key. It has only one at a time, to close."""
        if self._digest_of_session.get(earlier) == (digest := digest_of(key)):
            return earlier
        self.close_session(earlier)
        self._digest_of_session[session := secrets.token_urlsafe()] = digest
        return session

    def close_session(self, session: str) -> None:
        self._digest_of_session.pop(session, None)

    def _user_of(self, digest: str) -> User | None:
        is_owners = secrets.compare_digest(digest, digest_of(self.key()))
        return OWNER if is_owners else self.users.with_key(digest)
