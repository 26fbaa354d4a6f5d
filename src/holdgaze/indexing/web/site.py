"""Which pages belong to a site, and what the crawler says of each."""

import posixpath
from dataclasses import dataclass, field
from typing import Literal, TypeAlias
from urllib.parse import unquote, urlsplit, urlunsplit

from w3lib.url import safe_url_string

from holdgaze.core.errors import InputError

Outcome: TypeAlias = Literal[
    "fetched", "unchanged", "gone", "forbidden", "moved", "skipped", "unreached", "limit"
]
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True)
class Visit:
    """What became of one address. If it is `gone`, the site says so; `unreached` may pass."""

    url: str
    outcome: Outcome
    reason: str = ""
    target: str = ""  # of a redirect
    referrer: str = ""  # the first page that linked to it
    file: str = ""  # with its content, under the suffix that it is to be read by
    validators: dict[str, str] = field(default_factory=dict)  # headers for the next request


def checked(url: str) -> str:
    """Give the one spelling of an address that a user typed."""
    try:
        if "@" in urlsplit(url).netloc:
            raise InputError("An address can't hold a password, since citations would show it.")
        if urlsplit(url).hostname:
            return normalised(url.strip())
    except ValueError:
        pass
    raise InputError(f"{url:.200} is no web address. Check it.")


def normalised(url: str) -> str:
    scheme, host, path, query, _ = urlsplit(safe_url_string(url))
    host = host.lower().removesuffix(_DEFAULT_PORTS.get(scheme, ""))
    return urlunsplit((scheme, host, path or "/", query, ""))


def is_below(url: str, start: str) -> bool:
    """Tell whether it is in the start's folder. That of `/docs/intro.html` is `/docs/`."""
    own, top = urlsplit(url), urlsplit(start)
    is_a_file = posixpath.splitext(top.path)[1][1:2].isalpha()  # unlike `/v2.1`
    folder = posixpath.dirname(top.path) if is_a_file else top.path
    inside, outside = (posixpath.normpath(unquote(e)).rstrip("/") + "/" for e in (own.path, folder))
    return own[:2] == top[:2] and inside.startswith(outside)


def is_the_same_site(url: str, start: str) -> bool:
    """Tell whether it is below the start, but for `https` or `www`, to which many sites lead."""
    own, top = urlsplit(url), urlsplit(start)
    is_same_host = own.netloc.removeprefix("www.") == top.netloc.removeprefix("www.")
    as_ours = urlunsplit((*top[:2], *own[2:]))
    return is_same_host and own.scheme in (top.scheme, "https") and is_below(as_ours, start)
