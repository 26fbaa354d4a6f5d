"""Keeps what the vision tower made of recent pictures, which is most of a short answer's cost.

Adapters leave the tower as it is, so all of a base model's share its features.
"""

import copy
import hashlib
from functools import wraps
from threading import Lock
from typing import Any

import torch
from cachetools import LRUCache, cached
from torch.utils._pytree import tree_leaves

_KEPT_BYTES = 256 * 2**20
_UNUSED = {"last_hidden_state", "hidden_states"}  # and large


def _size(features: Any) -> int:
    return sum(each.nbytes for each in tree_leaves(dict(features)) if torch.is_tensor(each))


_kept: LRUCache[tuple[str, bytes], Any] = LRUCache(_KEPT_BYTES, _size)
_turn = Lock()


def forget_features() -> None:
    with _turn:
        _kept.clear()


def remember_pictures(model: Any, name: str) -> None:
    body = model.base_model
    if not hasattr(body, "get_image_features"):
        return
    encode = body.get_image_features

    @cached(_kept, lambda *args, **kwargs: (name, digest([*args, *kwargs.values()])), _turn)
    @torch.no_grad()
    def features(*args: Any, **kwargs: Any) -> Any:
        whole = encode(*args, **kwargs)
        return type(whole)(**{part: whole[part] for part in whole.keys() - _UNUSED})

    @wraps(encode)  # `generate` reads its signature
    def copied(*args: Any, **kwargs: Any) -> Any:
        return copy.deepcopy(features(*args, **kwargs))

    body.get_image_features = copied


def digest(arguments: list[Any]) -> bytes:
    hashed = hashlib.sha256()
    for each in arguments:
        if torch.is_tensor(each):
            hashed.update(each.cpu().flatten().view(torch.uint8).numpy().data)
            hashed.update(repr((each.shape, each.dtype)).encode())
        else:
            hashed.update(repr(each).encode())
    return hashed.digest()
