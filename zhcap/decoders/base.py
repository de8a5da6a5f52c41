"""What every decoder offers, so that one trainer and one search serve them all."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from zhcap.config import Settings

Tensors = tuple[Tensor, ...]  # Each has one row for each hypothesis.


class Inputs(NamedTuple):
    pooled: Tensor  # [B, D], the encoder's summary of the photo
    keywords: Tensor  # [B, K], probabilities


class Sizes(NamedTuple):
    pooled: int
    keywords: int
    vocabulary: int


class Decoder(nn.Module, ABC):
    settings_type: ClassVar[type[Settings]]

    def __init__(self, settings: Any, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes

    @abstractmethod
    def encode(self, inputs: Inputs) -> Tensors:
        """The memory: everything that is worked out once for each photo."""

    @abstractmethod
    def begin(self, memory: Tensors) -> Tensors:
        """The state before the first word."""

    @abstractmethod
    def step(self, word: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        """Read word [B]; return the next word's logits [B, V] and the new state."""

    @abstractmethod
    def forward(self, words: Tensor, memory: Tensors, real: Tensor) -> Tensor:
        """Read words [B, T]; return logits [N, V] at the N places where real [B, T] is true."""
