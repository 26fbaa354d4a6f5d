"""What differs between vision-language families: the picture budget, positions and patches."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from holdgaze.core.pictures import Picture, shrink

PER_TOKEN_INPUTS = ("input_ids", "attention_mask", "mm_token_type_ids", "token_type_ids")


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


def noised(picture: Mapping[str, Tensor], step: int) -> Mapping[str, Tensor]:
    """The picture after `step` of VCD's 1,000 steps of diffusion. The noise is seeded."""
    if not step:
        return picture
    rates = 1e-5 + (5e-3 - 1e-5) * torch.linspace(-6, 6, 1000).sigmoid()
    kept = float((1 - rates).cumprod(0)[step])
    pixels = picture["pixel_values"]
    noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(0)).to(pixels)
    return {**picture, "pixel_values": math.sqrt(kept) * pixels + math.sqrt(1 - kept) * noise}


def patches(
    processor: Any, picture: Picture, ids: Sequence[int], inputs: Mapping[str, Tensor]
) -> tuple[list[int], Tensor] | None:
    """Which of a picture's tokens show it, and where: boxes in fractions of it, (tokens, 4)."""
    token = processor.tokenizer.convert_tokens_to_ids(str(processor.image_token))
    shown = [at for at, id in enumerate(ids) if id == token]
    settings = processor.image_processor
    if "image_grid_thw" in inputs:  # Qwen: one grid, in the picture's own proportions
        _, rows, columns = (inputs["image_grid_thw"][0] // settings.merge_size).tolist()
        return shown, _grid(rows, columns)

    # Idefics3 and SmolVLM: tiles that name their row and column, then the whole picture, small.
    tiles = re.findall(r"<row_(\d+)_col_(\d+)>", processor.tokenizer.decode(ids))
    side = math.isqrt(len(shown) // (len(tiles) + 1))
    if side**2 * (len(tiles) + 1) != len(shown) or "image_sizes" in inputs:
        return None
    square = _grid(side, side)
    if tiles:
        places = _grid(*map(int, tiles[-1]))
        return shown, torch.cat([*(_within(place, square) for place in places), square])
    if getattr(settings, "do_center_crop", False):  # LLaVA-1.5 sees the middle square
        x, y = ((1 - min(picture.size) / length) / 2 for length in picture.size)
        return shown, _within(torch.tensor([x, y, 1 - x, 1 - y]), square)
    return shown, square


def _grid(rows: int, columns: int) -> Tensor:
    """The boxes of its cells, row by row."""
    cells = [[x, y, x + 1, y + 1] for y in range(rows) for x in range(columns)]
    return torch.tensor(cells) / torch.tensor([columns, rows] * 2)


def _within(outer: Tensor, boxes: Tensor) -> Tensor:
    return outer[:2].repeat(2) + boxes * (outer[2:] - outer[:2]).repeat(2)
