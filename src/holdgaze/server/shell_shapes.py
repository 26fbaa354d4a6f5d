"""What a command and a server of the same release send each other: the library's records, whole."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from holdgaze.core.records import Answer, Hit, Step

HEARTBEAT_SECONDS = 2  # so that a command can tell a server that is busy from one that is paused


class _Message(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64", defer_build=True)


class Call(_Message):
    text: str  # the query, or the question
    settings: dict[str, Any]
    images: list[bytes]
    here: str  # the command's folder, where a relative `under` starts
    under: str | None
    where: list[str] | None
    k: int = 0  # of a search
    history: list[tuple[str, str]] = []


class Event(_Message):
    """One of these is set, or none in a heartbeat."""

    hits: list[Hit] | None = None
    step: Step | None = None
    progress: tuple[str, int, int] | None = None
    searched: str | None = None
    text: str | None = None
    answer: Answer | None = None
