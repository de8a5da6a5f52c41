"""The multi-label keyword predictors. Each returns one logit for each keyword."""

import torch
from torch import Tensor, nn

from zhcap.networks.backbones import ImageNetwork
from zhcap.networks.layers import Standardize
from zhcap.specs import EncoderSpec


class LinearHead(nn.Module):
    """Reads the visual encoder's pooled feature [B, D], so one pass serves both branches."""

    def __init__(self, width: int, keywords: int, dropout: float) -> None:
        super().__init__()
        self.prepare = nn.Sequential(Standardize(width), nn.Dropout(dropout))
        self.classify = nn.Linear(width, keywords)
        nn.init.zeros_(self.classify.weight)

    def forward(self, pooled: Tensor) -> Tensor:
        logits: Tensor = self.classify(self.prepare(pooled))
        return logits


class ConvHead(nn.Module):
    """The paper's network over a feature map [B, H, W, C]: convolve, average, project.

    With a `trunk`, it reads pixels instead, and that network is fine-tuned with it.
    """

    channels = 1024

    def __init__(self, width: int, keywords: int, trunk: EncoderSpec | None = None) -> None:
        super().__init__()
        self.trunk = ImageNetwork(trunk) if trunk else None
        if trunk and self.trunk:
            cells = self.trunk(torch.zeros(1, trunk.size, trunk.size, 3))[1]
            width = cells.shape[-1]
            # Freeze the layers after the feature map, found as those that get no gradient.
            cells.sum().backward()
            for weight in self.trunk.parameters():
                weight.requires_grad_(weight.grad is not None).grad = None
        self.convolve = nn.Conv2d(width, self.channels, 3, padding=1)
        self.classify = nn.Linear(self.channels, keywords)
        for layer in (self.convolve, self.classify):
            nn.init.normal_(layer.weight, std=0.01)

    def forward(self, cells: Tensor) -> Tensor:
        return self.with_channels(cells)[0]

    def with_channels(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the map [B, channels, H, W] that they average, for heat maps."""
        if self.trunk:
            cells = self.trunk.eval()(cells)[1]  # Freeze batch norm: the batches are small.
        channels = self.convolve(cells.permute(0, 3, 1, 2)).relu()
        return self.classify(channels.mean((2, 3))), channels
