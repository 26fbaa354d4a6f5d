"""Documents' paths as the index stores them: a file's, a web page's address, or a program's id."""

import re

_URL = re.compile(r"(?i)(https?):[/\\]{1,2}(?=[^/\\])")


def places_of(path: str) -> list[str]:
    """List a stored path, and each folder above it."""
    return [path, *(path[:at] or "/" for at, sign in enumerate(path) if sign == "/")]


def as_url(text: str) -> str | None:
    """Give the web address that it is, if any. As a `Path`, one has lost a slash."""
    return f"{found[1].lower()}://{text[found.end() :]}" if (found := _URL.match(text)) else None
