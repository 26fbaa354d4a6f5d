"""Rounds weights to llama.cpp's Q4_0, more closely than its own quantiser does."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

BLOCK = 32  # weights that share a scale
_BLOCKS_AT_ONCE = 4096  # to stay in the CPU's cache
# Levels to which a block's largest weight may be mapped. llama.cpp's own rounding tries only -8.
_LEVELS = (-8.0, -8.6, -7.4, -6.8)


def quantise_q4_0(weight: Tensor) -> NDArray[np.uint8]:
    """Q4_0 blocks, each with the scale that gives the least squared error of those tried."""
    packed = [_q4_0_blocks(part) for part in weight.reshape(-1, BLOCK).split(_BLOCKS_AT_ONCE)]
    return torch.cat(packed).view(len(weight), -1).numpy()


def _q4_0_blocks(blocks: Tensor) -> Tensor:
    """From (blocks, 32) floats to (blocks, 18) bytes: a float16 scale, then 32 nibbles."""
    largest = blocks.gather(1, blocks.abs().argmax(1, keepdim=True))
    unit = (blocks / largest).nan_to_num_()
    tried = torch.stack([(unit * level).round_().clamp_(-8, 7) for level in _LEVELS])
    products = (tried * blocks).sum(-1)  # (levels, blocks)
    scales = products / tried.square().sum(-1).clamp_(min=1)  # by least squares
    best = (scales * products).T.argmax(1), torch.arange(len(blocks))
    low, high = (tried[best] + 8).to(torch.uint8).chunk(2, dim=1)
    return torch.cat([scales[best].half()[:, None].view(torch.uint8), low | high << 4], dim=1)
