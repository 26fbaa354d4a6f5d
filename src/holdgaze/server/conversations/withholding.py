"""Hiding the stored answers that drew on files which their user may no longer read."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from holdgaze.core.filters import conditions
from holdgaze.core.rights import Rights
from holdgaze.server.audit import paths_in
from holdgaze.server.conversations.saved import Turn

WITHHELD = "This answer is hidden, as it may draw on files that you can no longer read."
_HIDDEN = ("answer", "partial", "mark", "expected", "scope")  # of a turn
_COUNTING_METHODS = ("library", "table", "tracks")  # which read more files than they cite


@dataclass(frozen=True)
class Withholding:
    rights: Rights
    readable: Callable[[], Collection[str]]  # the paths that those permit now

    def __call__(self, turns: Sequence[Turn]) -> list[Turn]:
        """Censor a conversation. A follow-up may repeat a hidden answer, so it goes too."""
        shown, has_hidden = [], False
        for turn in turns:
            is_at_risk = (turn.answer or turn.partial) and not self._covers(turn)
            if is_at_risk and (has_hidden := has_hidden or not self._is_readable(turn)):
                hidden: dict[str, Any] = dict.fromkeys(_HIDDEN)
                turn = replace(turn, **hidden, under=[], fault=WITHHELD)
            shown.append(turn)
        return shown

    def _covers(self, turn: Turn) -> bool:
        """Tell whether the user may still read all that they could when it was answered."""
        if not (scope := turn.scope):
            return False
        then = replace(self.rights, under=tuple(scope["under"]), where=conditions(scope["where"]))
        return self.rights.covers(then)

    def _is_readable(self, turn: Turn) -> bool:
        if not turn.answer or turn.answer["method"] in _COUNTING_METHODS:
            return False
        readable = self.readable()
        return all(path in readable for path in paths_in(turn.answer))
