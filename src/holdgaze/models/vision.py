"""What differs between vision-language families: the picture budget, and positions."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from holdgaze.pictures import Picture, shrink


def process(
    processor: Any, text: str, pictures: Sequence[Picture], size: int, add_special_tokens: bool
) -> Any:
    """The processor's inputs for `text`, with no picture seen larger than `size` or than it is."""
    options: dict[str, Any] = {}
    tile = getattr(getattr(processor, "image_processor", None), "max_image_size", None)
    if pictures and tile:
        # Idefics3 and SmolVLM enlarge every picture to 2,048 px first, which makes 13 tiles.
        own = max(max(picture.size) for picture in pictures)
        tiled = min(own, size) > tile["longest_edge"]
        options = {
            "do_image_splitting": tiled,
            "size": {"longest_edge": min(own, size) if tiled else own},
        }
    else:
        pictures = [shrink(picture, size) for picture in pictures]
    if pictures:
        options["images"] = list(pictures)
    return processor(
        text=text, add_special_tokens=add_special_tokens, return_tensors="pt", **options
    )


def positions(model: Any, ids: Tensor, picture: Mapping[str, Tensor], start: int) -> Tensor:
    """Positions from `start` for `ids` (1, tokens), which may end with one picture.

    The shape is (1, tokens), or (3, 1, tokens) for a picture under Qwen's time, height and width.
    Qwen keeps the offset that a picture causes on the model, where two prefixes would overwrite
    each other's. Passing positions on every call means that it is never read.
    """
    if picture and (rope_index := getattr(model.base_model, "get_rope_index", None)):
        is_picture = (ids == model.config.image_token_id).int()
        grid: Tensor = rope_index(ids, is_picture, image_grid_thw=picture["image_grid_thw"])[0]
        return grid + start
    return torch.arange(start, start + ids.shape[1], device=ids.device)[None]
