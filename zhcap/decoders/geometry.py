"""How boxes [B, N, 4] lie towards one another. Equations are those of Li and Jin."""

import torch
from torch import Tensor

SINUSOIDS = 64
_CONTAINED = 0.9
_LEAST = 1e-3


def relations(boxes: Tensor) -> Tensor:
    """Equation 9, [B, 3, N, N]: whether box j is box i's neighbour, parent or child."""
    first, second = boxes[:, :, None], boxes[:, None]
    starts = torch.maximum(first[..., :2], second[..., :2])
    ends = torch.minimum(first[..., 2:], second[..., 2:])
    # Clamp each side at 0: for disjoint boxes, two negative sides multiply to a positive area.
    overlap = _area((ends - starts).clamp(min=0))
    area = _area(boxes[..., 2:] - boxes[..., :2])
    inside = (overlap >= _CONTAINED * area[:, :, None]) & (area[:, :, None] < area[:, None])
    return torch.stack([~(inside | inside.mT), inside, inside.mT], 1)


def relative_geometry(boxes: Tensor) -> Tensor:
    """Equation 7, [B, N, N, 4]: the logarithms of i's offset from j, and of their sizes' ratio."""
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    sizes = (boxes[..., 2:] - boxes[..., :2]).clamp(min=_LEAST)  # Padding has no size.
    offsets = (centres[:, :, None] - centres[:, None]).abs() / sizes[:, :, None]
    return torch.cat([offsets.clamp(min=_LEAST), sizes[:, :, None] / sizes[:, None]], -1).log()


def sinusoids(geometry: Tensor) -> Tensor:
    """Equation 8's Emb, [..., 4] → [..., 64], at the wavelengths of Hu et al. 2018."""
    count = SINUSOIDS // 8
    frequencies = 100 / 1000 ** (torch.arange(count, device=geometry.device) / count)
    angles = (geometry[..., None] * frequencies).flatten(-2)
    return torch.cat([angles.sin(), angles.cos()], -1)


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]
