"""Sparse geometric attention (Li and Jin): the Image Transformer, told where the boxes are,
and made to ignore the regions that it finds least relevant."""

import math
from typing import Annotated

from msgspec import Meta
from torch import Tensor, nn

from zhcap.decoders.attention import keep_top
from zhcap.decoders.base import Sizes, Tensors
from zhcap.decoders.geometry import SINUSOIDS, relative_geometry, sinusoids
from zhcap.decoders.image_transformer import (
    ImageTransformer,
    ImageTransformerSettings,
    RelationLayer,
)
from zhcap.networks.layers import Regions


class SparseGeometrySettings(ImageTransformerSettings):
    """The defaults are the paper's ImageTF_CR_P; keep=1 is ImageTF_CR."""

    geometry: bool = True
    keep: Annotated[float, Meta(gt=0, le=1)] = 0.5


def sparsify(logits: Tensor, real: Tensor, share: float) -> Tensor:
    """Equation 11's τ: keep a share of each row [B, heads, N, N], counted over real regions."""
    if share == 1:
        return logits
    counts = (real.sum(1) * share - 1e-4).ceil().clamp(min=1).long()  # 1e-4 absorbs rounding.
    return keep_top(logits, counts[:, None, None, None], math.ceil(real.shape[1] * share))


class GeometricLayer(RelationLayer):
    def __init__(self, settings: SparseGeometrySettings, kinds: int) -> None:
        super().__init__(settings, kinds)
        self.keep = settings.keep
        if settings.geometry:
            self.absolute = nn.Linear(4, settings.width, bias=False)
            self.relative = nn.Sequential(nn.Linear(SINUSOIDS, settings.heads), nn.ReLU())

    def logits(
        self, queries: Tensor, keys: list[Tensor], regions: Regions, *geometry: Tensor
    ) -> list[Tensor]:
        """Equation 10: (Q + A)(K + A)ᵀ / √d + R."""
        absolute = self.absolute(regions.boxes) if geometry else 0  # Equation 6.
        relative = self.relative(*geometry).permute(0, 3, 1, 2) if geometry else 0  # Equation 8.
        plain = super().logits(queries + absolute, [key + absolute for key in keys], regions)
        return [sparsify(logits + relative, regions.real, self.keep) for logits in plain]


class SparseGeometry(ImageTransformer):
    settings_type = SparseGeometrySettings
    layer_type = GeometricLayer

    def __init__(self, settings: SparseGeometrySettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.has_geometry = settings.geometry

    def geometry(self, boxes: Tensor) -> Tensors:
        if not self.has_geometry:
            return super().geometry(boxes)
        return *super().geometry(boxes), sinusoids(relative_geometry(boxes))
