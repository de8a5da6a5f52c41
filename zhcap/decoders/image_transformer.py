"""The Image Transformer (He et al. 2020): a region attends separately to its neighbours, its
parents and its children, and an LSTM reads the result through three attentions at once."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from zhcap.config import Count, Share
from zhcap.decoders.attending import AttendingDecoder, AttendingSettings
from zhcap.decoders.attention import FeedForward, dot_logits, join_heads, require_heads, split_heads
from zhcap.decoders.base import Sizes, Tensors, for_each_hypothesis
from zhcap.decoders.geometry import relations
from zhcap.networks.layers import Regions, real_mean


class ImageTransformerSettings(AttendingSettings):
    layers: Count = 3
    heads: Count = 8
    feed_forward: Count = 512
    encoder_dropout: Share = 0.1
    branches: Count = 3  # The decoder's parallel attentions.

    def __post_init__(self) -> None:
        require_heads(self.width, self.heads)


class RelationLayer(nn.Module):
    """One query projection, and a key and a value for each kind of relation."""

    def __init__(self, settings: ImageTransformerSettings, kinds: int) -> None:
        super().__init__()
        width, dropout = settings.width, settings.encoder_dropout
        self.heads = settings.heads
        self.query = nn.Linear(width, width)
        self.keys = nn.ModuleList(nn.Linear(width, width) for _ in range(kinds))
        self.values = nn.ModuleList(nn.Linear(width, width) for _ in range(kinds))
        self.output = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.norm = nn.LayerNorm(width)
        self.think = FeedForward(width, settings.feed_forward, dropout)

    def forward(self, regions: Regions, masks: Tensor, *geometry: Tensor) -> Tensor:
        hidden = regions.features
        logits = self.logits(
            self.query(hidden), [key(hidden) for key in self.keys], regions, *geometry
        )
        # Each kind of relation has its own softmax, and its mask is applied afterwards.
        first, *others = (
            (logits[kind].softmax(-1) * masks[:, kind, None])
            @ split_heads(value(hidden), self.heads)
            for kind, value in enumerate(self.values)
        )
        attended = sum(others, first)
        result: Tensor = self.think(self.norm(hidden + self.output(join_heads(attended))))
        return result

    def logits(
        self, queries: Tensor, keys: list[Tensor], regions: Regions, *geometry: Tensor
    ) -> list[Tensor]:
        """[B, heads, N, N] for each kind of relation."""
        queries = split_heads(queries, self.heads)
        return [dot_logits(queries, split_heads(k, self.heads), regions.padding) for k in keys]


class ImageTransformer(AttendingDecoder):
    settings_type = ImageTransformerSettings
    layer_type: ClassVar[type[RelationLayer]] = RelationLayer
    carried = 1  # The context.

    def __init__(self, settings: ImageTransformerSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes, lstms=1)
        width, hidden = settings.width, settings.hidden
        self.branches, self.heads = settings.branches, settings.branches * settings.heads
        # A grid's cells are all neighbours, so the other two kinds would only add zeros.
        kinds = 3 if sizes.nested else 1
        self.encoder = nn.ModuleList(
            self.layer_type(settings, kinds) for _ in range(settings.layers)
        )
        self.summary = nn.Identity() if width == hidden else nn.Linear(width, hidden)
        self.lstm = nn.LSTMCell(settings.embedding + hidden, hidden)
        self.query = nn.Linear(hidden, self.branches * width)
        self.keys_and_values = nn.Linear(width, 2 * self.branches * width)
        self.gate = nn.Sequential(nn.Linear(width + hidden, 2 * hidden), nn.GLU())

    def geometry(self, boxes: Tensor) -> Tensors:
        """What every layer receives about the boxes: here, their relations."""
        return (relations(boxes),)

    def remember(self, regions: Regions) -> Tensors:
        geometry = self.geometry(regions.boxes)
        for layer in self.encoder:
            regions = regions._replace(features=layer(regions, *geometry))
        keys, values = split_heads(self.keys_and_values(regions.features), 2 * self.heads).chunk(
            2, 1
        )
        mean = self.summary(real_mean(regions.features, regions.real))
        return mean, keys.contiguous(), values.contiguous()

    def core(
        self, word: Tensor, padding: Tensor, memory: Tensors, state: Tensors
    ) -> tuple[Tensor, Tensors]:
        (mean, keys, values), (h, c, context) = memory, state
        photo = for_each_hypothesis(mean, word.shape[0]) + self.dropout(context)
        h, c = self.lstm(torch.cat([word, photo], 1), (h, c))
        queries = split_heads(self.query(h).unflatten(0, (keys.shape[0], -1)), self.heads)
        weights = dot_logits(queries, keys, padding).softmax(-1)
        attended = join_heads(weights @ values).flatten(0, 1).unflatten(1, (self.branches, -1))
        context = self.gate(torch.cat([attended.mean(1), h], 1))
        return context, (h, c, context, weights.detach().mean(1).flatten(0, 1))
