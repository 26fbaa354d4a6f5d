"""Whether a host is this machine. No name but `localhost` counts, since DNS can say anything."""

from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit


def as_address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None


def host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def is_loopback(host: str) -> bool:
    return host == "localhost" or bool((address := as_address(host)) and address.is_loopback)


def is_local_url(url: str) -> bool:
    """Tell whether a request stays on this machine, as one to 0.0.0.0 does too."""
    host = host_of(url)
    return is_loopback(host) or host in ("0.0.0.0", "::")
