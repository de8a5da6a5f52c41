"""Spatial-correlation attention (Zhang and Li): Up-Down with a second attention, over what a
Transformer makes of the regions and their places. The details are our reading."""

from typing import Literal

import torch
from torch import Tensor, nn

from zhcap.config import Count, Share, Whole
from zhcap.decoders.attention import (
    FeedForward,
    SelfAttention,
    SoftAttention,
    keep_top,
    require_heads,
    weigh,
)
from zhcap.decoders.base import Sizes, Tensors
from zhcap.decoders.updown import UpDown, UpDownSettings
from zhcap.networks.layers import Regions


class SpatialCorrelationSettings(UpDownSettings):
    boxes: Literal["add", "concat", "none"] = "add"  # How boxes join the features.
    top: Whole = 1  # The mask-softmax's K; 0 is a plain softmax.
    layers: Count = 2
    heads: Count = 8
    feed_forward: Count = 512
    encoder_dropout: Share = 0.1

    def __post_init__(self) -> None:
        require_heads(self.width, self.heads)


class CorrelationEncoder(nn.Module):
    def __init__(self, settings: SpatialCorrelationSettings) -> None:
        super().__init__()
        width, dropout, layers = settings.width, settings.encoder_dropout, range(settings.layers)
        self.place = nn.Linear(4, width) if settings.boxes != "none" else None
        self.join = nn.Linear(2 * width, width) if settings.boxes == "concat" else None
        self.attend = nn.ModuleList(
            SelfAttention(width, width, settings.heads, dropout) for _ in layers
        )
        self.think = nn.ModuleList(
            FeedForward(width, settings.feed_forward, dropout) for _ in layers
        )

    def forward(self, regions: Regions) -> Tensor:
        hidden = regions.features
        if self.place:
            places = self.place(regions.boxes)
            hidden = self.join(torch.cat([hidden, places], 2)) if self.join else hidden + places
        for attend, think in zip(self.attend, self.think, strict=True):
            hidden = think(attend(hidden, regions.padding))
        return hidden


def mask_softmax(logits: Tensor, top: int) -> Tensor:
    """A softmax over the `top` highest logits alone."""
    if not 0 < top < logits.shape[-1]:
        return logits.softmax(-1)
    weights = keep_top(logits, logits.new_full((1,), top, dtype=torch.long), top).softmax(-1)
    if top > 1 or not logits.requires_grad:
        return weights
    # Straight-through estimator: a top-1 softmax is constant, so use the full one's gradient.
    soft = logits.softmax(-1)
    return weights.detach() + soft - soft.detach()


class SpatialCorrelation(UpDown):
    settings_type = SpatialCorrelationSettings

    def __init__(self, settings: SpatialCorrelationSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.top, width = settings.top, settings.width
        self.encoder = CorrelationEncoder(settings)
        self.correlation_attention = SoftAttention(width, settings.hidden, settings.attention)
        self.gate = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.GLU())

    def remember(self, regions: Regions) -> Tensors:
        correlations = self.encoder(regions)
        keys = self.correlation_attention.keys(correlations)
        return *super().remember(regions), correlations, keys

    def attend(self, query: Tensor, padding: Tensor, memory: Tensors) -> tuple[Tensor, Tensor]:
        visual, weights = super().attend(query, padding, memory[:2])
        correlations, keys = memory[2:]
        chosen = mask_softmax(self.correlation_attention(query, keys, padding), self.top)
        return visual + self.gate(torch.cat([visual, weigh(chosen, correlations)], 1)), weights
