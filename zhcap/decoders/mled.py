"""MLED (Li and Zhang): ever narrower Transformer layers, fused from the top down like a feature
pyramid, and one LSTM for each level."""

from itertools import pairwise
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from zhcap.config import Count, Share
from zhcap.decoders.attending import AttendingDecoder, AttendingSettings
from zhcap.decoders.attention import SelfAttention, SoftAttention, require_heads, weigh
from zhcap.decoders.base import Sizes, Tensors
from zhcap.networks.layers import Regions

_LEVEL_SCALE = 0.2  # A level comes out of a LayerNorm, and at that scale saturates the gates.


class MledSettings(AttendingSettings):
    """levels=1 is the paper's SLED, and pyramid=false its MLED-NF."""

    levels: Annotated[int, Meta(ge=1, le=6)] = 3
    pyramid: bool = True
    heads: Count = 8
    attention: Count = 64
    encoder_dropout: Share = 0.1
    # Not in the paper: the levels are scaled like other models' regions, and each LSTM adds to
    # the output of the one below. Without this, the input from below is amplified instead.
    balanced: bool = True

    def __post_init__(self) -> None:
        require_heads(self.width, self.heads << (self.levels - 1))


class Pyramid(nn.Module):
    def __init__(self, settings: MledSettings) -> None:
        super().__init__()
        width = settings.width
        widths = [width >> level for level in range(settings.levels)]
        self.layers = nn.ModuleList(
            SelfAttention(before, after, settings.heads, settings.encoder_dropout)
            for before, after in pairwise([width, *widths])
        )
        self.own = nn.ModuleList(nn.Linear(each, width) for each in widths)
        above = widths[1:] if settings.pyramid else []
        self.from_above = nn.ModuleList(nn.Linear(each, width, bias=False) for each in above)

    def forward(self, regions: Regions) -> list[Tensor]:
        """P′, P″ and P‴, each [B, N, width]."""
        layers = [regions.features]
        for layer in self.layers:  # Equation 6: A′, A″ and A‴.
            layers.append(layer(layers[-1], regions.padding))
        levels = [own(layer) for own, layer in zip(self.own, layers[1:], strict=True)]
        for level, from_above in enumerate(self.from_above):  # Equations 7 to 9.
            levels[level] = levels[level] + from_above(layers[level + 2])
        return levels


class Mled(AttendingDecoder):
    settings_type = MledSettings

    def __init__(self, settings: MledSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes, lstms=settings.levels)
        width, hidden = settings.width, settings.hidden
        below = [settings.embedding] + [hidden] * (settings.levels - 1)
        self.encoder = Pyramid(settings)
        self.attentions = nn.ModuleList(
            SoftAttention(width, hidden, settings.attention) for _ in below
        )
        self.cells = nn.ModuleList(nn.LSTMCell(each + width, hidden) for each in below)
        self.balanced = settings.balanced
        if not self.balanced:
            for cell, each in zip(self.cells, below, strict=True):
                cell.get_parameter("weight_ih").data[:, :each] *= 6
                cell.get_parameter("weight_ih").data[:, each:] *= 0.3
        self.readout = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), *self.readout)

    def remember(self, regions: Regions) -> Tensors:
        levels = self.encoder(regions)
        keys = [a.get_submodule("keys")(p) for a, p in zip(self.attentions, levels, strict=True)]
        return *(level * _LEVEL_SCALE if self.balanced else level for level in levels), *keys

    def core(
        self, word: Tensor, padding: Tensor, memory: Tensors, state: Tensors
    ) -> tuple[Tensor, Tensors]:
        """Equations 10 to 18."""
        below, new_state, looks = word, [], []
        for level, (attention, cell) in enumerate(zip(self.attentions, self.cells, strict=True)):
            h, c = state[2 * level : 2 * level + 2]
            weights = attention(h, memory[self.lstms + level], padding).softmax(-1)
            h, c = cell(torch.cat([below, weigh(weights, memory[level])], 1), (h, c))
            below = below + h if self.balanced and level else h
            new_state += [h, c]
            looks.append(weights.detach())
        return below, (*new_state, torch.stack(looks).mean(0).flatten(0, 1))
