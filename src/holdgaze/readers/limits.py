"""How large a file may be. Past a limit it is refused at once, before the work that it would cost."""

from holdgaze.errors import TooLargeError

FILE_BYTES = 1024**3
PAGES = 10_000


def require_pages(count: int) -> None:
    if count > PAGES:
        raise TooLargeError(f"It has {count:,} pages, over the limit of {PAGES:,}. Split it.")
