"""The loaded models of this process, within a memory budget. The least recently used go first."""

import ctypes
import gc
import logging
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from typing import Any, TypeAlias, TypeVar, cast
from weakref import WeakValueDictionary

BESIDE_THE_LARGEST = 2.5  # GB, by default: the encoders and a small vision model
_Model = TypeVar("_Model")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loaded:
    name: str
    role: str
    engine: str
    gb: float  # an estimate, from the size of its weights


# A loader calls it as soon as it knows the model's size, and before it takes the memory.
MakeRoom: TypeAlias = Callable[[Loaded], None]


class Pool:
    def __init__(self) -> None:
        self.limit_gb: float | None = None
        self._kept: OrderedDict[Hashable, Any] = OrderedDict()  # the latest last
        # One that was dropped in mid-answer is taken back, not loaded a second time.
        self._alive: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._about: dict[Hashable, Loaded] = {}
        self._loading: defaultdict[Hashable, Lock] = defaultdict(Lock)
        self._lock = Lock()

    def get(self, key: Hashable, load: Callable[[MakeRoom], _Model]) -> _Model:
        """A thread that wants a model which another is loading waits for it."""
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
                return cast(_Model, self._kept[key])
            loading = self._loading[key]
        with loading:
            if (model := self._alive.get(key)) is None:
                model = self._alive[key] = load(lambda about: self._make_room(key, about))
                return_freed_memory()
            with self._lock:
                self._kept[key] = model
            self._make_room(key, self._about[key])  # others may have come meanwhile
        return cast(_Model, model)

    def loaded(self) -> list[Loaded]:
        """The most recently used first."""
        with self._lock:
            return [self._about[key] for key in reversed(self._kept)]

    def budget_gb(self) -> float:
        return self._budget([each.gb for each in self.loaded()])

    def forget(self, role: str) -> None:
        """Their files have changed."""
        with self._lock:
            for key in [key for key, about in self._about.items() if about.role == role]:
                self._kept.pop(key, None)
                self._alive.pop(key, None)
        gc.collect()

    def _budget(self, sizes: list[float]) -> float:
        return self.limit_gb or max(sizes, default=0) + BESIDE_THE_LARGEST

    def _make_room(self, key: Hashable, about: Loaded) -> None:
        """A model that is over the budget by itself is still loaded, alone."""
        with self._lock:
            self._about[key] = about
            others = {each: self._about[each] for each in self._kept if each != key}
            budget = self._budget([each.gb for each in (about, *others.values())])
            excess = about.gb + sum(each.gb for each in others.values()) - budget
            is_over = excess > 0
            for other, theirs in others.items():
                if excess > 0:
                    del self._kept[other]
                    excess -= theirs.gb
                    _log.info("unloaded %s to make room for %s", theirs.name, about.name)
        if is_over:
            gc.collect()  # a torch model's hooks make cycles
            return_freed_memory()


def return_freed_memory() -> None:
    """glibc keeps what each thread has freed, which in a server adds up to gigabytes."""
    with suppress(OSError, AttributeError):  # another C library
        ctypes.CDLL("libc.so.6").malloc_trim(0)


POOL = Pool()
