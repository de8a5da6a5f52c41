"""Layers that several networks use."""

from contextlib import nullcontext
from typing import NamedTuple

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
        # Floor the deviation, or a channel that is constant in training explodes at test time.
        self.spread.copy_(spread.clamp(min=0.1 * float(spread.mean()) or 1.0))

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.centre) / self.spread


class Regions(NamedTuple):
    features: Tensor  # [B, N, width]
    boxes: Tensor  # [B, N, 4]
    real: Tensor  # [B, N], false for padding
    padding: Tensor  # [B, N], added to attention's logits: 0, or −∞ for padding


class RegionProjection(nn.Module):
    """Stored regions [B, N, C + 4] → their features at a model's own width, and their boxes."""

    def __init__(self, channels: int, width: int, dropout: float) -> None:
        super().__init__()
        self.standardize = Standardize(channels)
        self.network = nn.Sequential(nn.Dropout(dropout), nn.Linear(channels, width))
        # Scale by 1/√channels, or hundreds of unit-variance inputs saturate the next layer.
        self.gain = 1.4 / channels**0.5
        self.network.get_parameter("1.weight").data /= self.gain**0.5

    def forward(self, regions: Tensor) -> Regions:
        boxes = regions[..., -4:]
        real = boxes[..., 3] > 0
        features = self.gain * self.network(self.standardize(regions[..., :-4]))
        padding = torch.zeros_like(real, dtype=torch.float32).masked_fill(~real, -torch.inf)
        return Regions(features, boxes, real, padding)


def real_mean(values: Tensor, real: Tensor) -> Tensor:
    """The mean of values [B, N, C] over the places where real [B, N] is true."""
    return (values * real[..., None]).sum(1) / real.sum(1, keepdim=True)


def measure_features(network: nn.Module, pooled: Tensor, regions: Tensor | None = None) -> None:
    """Give every `Standardize` the statistics of what it reads."""
    if isinstance(network, RegionProjection) and regions is not None:
        network.standardize.measure(regions[regions[..., -1] > 0][:, :-4])
    elif isinstance(network, Standardize):
        network.measure(pooled)
    else:
        for layer in network.children():
            measure_features(layer, pooled, regions)


def run_recurrent(
    rnn: nn.RNNBase, inputs: Tensor, state: tuple[Tensor, ...] | None = None
) -> Tensor:
    """The hidden state after each input.

    cuDNN's recurrent layers autocast to float16 even under bfloat16, and with no loss scaler
    their small gradients would underflow. So on CUDA they run in float32.
    """
    with torch.autocast("cuda", enabled=False) if inputs.is_cuda else nullcontext():
        hidden: Tensor = rnn(inputs.float() if inputs.is_cuda else inputs, state)[0]
    return hidden
