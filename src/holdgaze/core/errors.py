"""The errors that holdgaze raises on purpose. Each message is one line: the cause, then the fix."""


class HoldgazeError(Exception):
    """The work could not be done."""


class InputError(HoldgazeError):
    """The caller asked for something impossible: a missing file, a bad setting, an unknown name."""


class InvalidReplyError(HoldgazeError):
    """A model did not keep to the schema that it was given."""


class TooLargeError(InputError):
    """A file is past one of the stated limits. Nothing need be wrong with it."""


class NotFoundError(InputError):
    """The index has no such passage or file."""


class ForbiddenError(InputError):
    """The user can see it, and may not change it."""


def install_command(extra: str) -> str:
    return f'uv tool install ".[{extra}]" --torch-backend auto'


def how_to_add(extra: str) -> str:
    return f'In holdgaze\'s folder, run: {install_command(extra)} (or pip install ".[{extra}]")'


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to stand inside one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(". ")
