"""What every decoder offers, so that one trainer and one search serve them all.

Memory has one row for each photo. Words and state have one for each hypothesis: every photo has
the same number of them, side by side, and they share its memory without copying it.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from zhcap.config import Settings

Tensors = tuple[Tensor, ...]


class Inputs(NamedTuple):
    pooled: Tensor  # [B, D], the encoder's summary of the photo
    keywords: Tensor  # [B, K], probabilities; or slots [B, K, ·], for a decoder that copies them
    regions: Tensor | None = None  # [B, N, C + 4], each region's features and box; zeros pad


class Sizes(NamedTuple):
    pooled: int
    keywords: int
    vocabulary: int
    region: int = 0  # C
    nested: bool = True  # Whether one box can lie inside another, as a grid's never do.
    concept: int = 0  # The width of a keyword's embedding, for a decoder that copies keywords.


class Decoder(nn.Module, ABC):
    settings_type: ClassVar[type[Settings]]
    reads_regions: ClassVar[bool] = False
    copies_keywords: ClassVar[bool] = False

    def __init__(self, settings: Any, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes

    def expect(self, frequencies: Tensor) -> None:
        """Before training, a decoder may note each word's share of the training captions."""

    @abstractmethod
    def encode(self, inputs: Inputs) -> Tensors:
        """The memory: everything that is worked out once for each photo."""

    @abstractmethod
    def begin(self, memory: Tensors) -> Tensors:
        """The state before the first word, for one hypothesis of each photo."""

    @abstractmethod
    def step(self, word: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        """Read word [R]; return the next word's logits [R, V] and the new state."""

    @abstractmethod
    def forward(self, words: Tensor, memory: Tensors, real: Tensor) -> Tensor:
        """Read words [R, T]; return logits [M, V] at the M places where real [R, T] is true."""


def for_each_hypothesis(values: Tensor, hypotheses: int) -> Tensor:
    """Rows for photos [B, D] → rows for their hypotheses [R, D]."""
    return values[:, None].expand(-1, hypotheses // values.shape[0], -1).flatten(0, 1)


def lstm_step(lstm: nn.LSTM, x: Tensor, state: Tensors) -> Tensors:
    """Read one word, with the weights of a fused LSTM that reads whole sentences in training."""
    weights = lstm.weight_ih_l0, lstm.weight_hh_l0, lstm.bias_ih_l0, lstm.bias_hh_l0
    return torch.lstm_cell(x, state, *weights)  # type: ignore[arg-type]
