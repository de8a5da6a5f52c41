"""Layers that several networks use."""

import torch
from torch import Tensor, nn


class Standardize(nn.Module):
    """Batch normalisation whose batch is the whole training set.

    The encoder is frozen, so its statistics never move and can be measured once. A photo's
    gradient then depends on no other photo, on one machine or on many.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def measure(self, features: Tensor) -> None:
        spread = features.std(0, correction=0)
        self.centre.copy_(features.mean(0))
        # The floor keeps a channel that is silent in training from exploding later.
        self.spread.copy_(spread.clamp(min=0.1 * float(spread.mean()) or 1.0))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.spread


def measure_features(network: nn.Module, features: Tensor) -> None:
    for layer in network.modules():
        if isinstance(layer, Standardize):
            layer.measure(features)
