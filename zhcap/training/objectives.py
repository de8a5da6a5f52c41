"""The losses that the loop minimises."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zhcap.common.arrays import Array
from zhcap.decoders.base import Decoder, Inputs, Tensors
from zhcap.text.vocabulary import BOUNDARY
from zhcap.training.corpus import Corpus
from zhcap.training.loop import Objective

Tokens = Sequence[int]
_GROUP_COST = 300  # On a CPU, running one more group costs about as much as so many words.


class KeywordLoss(Objective):
    """Equation 4: binary cross-entropy over the keywords, summed for each photo."""

    def __init__(
        self, network: nn.Module, features: Callable[[Array], Tensor], corpus: Corpus
    ) -> None:
        super().__init__()
        self.network, self.features, self.corpus = network, features, corpus

    def forward(self, items: Array) -> Tensor:
        logits = self.network(self.features(items)).float()
        labels = torch.from_numpy(self.corpus.labels(items)).to(logits)
        return functional.binary_cross_entropy_with_logits(logits, labels, reduction="sum")


class CaptionLoss(Objective):
    """Cross-entropy of each next word, given the true words before it."""

    network: Decoder

    def __init__(
        self,
        network: Decoder,
        inputs: Callable[[Array, bool], Inputs],
        corpus: Corpus,
        smoothing: float,
    ) -> None:
        super().__init__()
        self.network, self.inputs, self.smoothing = network, inputs, smoothing
        self.captions: list[list[Tokens]] = [
            sorted(map(corpus.vocabulary.encode, item), key=len, reverse=True)
            for item in corpus.tokens
        ]
        self.counts = np.array([sum(len(c) + 1 for c in item) for item in self.captions])

    def weight(self, items: Array) -> int:
        return int(self.counts[items].sum())

    def describe(self, loss: float) -> str:
        return f"perplexity {math.exp(loss):.2f}"

    def prompt(self, items: Array, training: bool) -> tuple[Inputs, Sequence[Sequence[str]]]:
        return self.inputs(items, training), [()] * len(items)

    def per_word(self, items: Array) -> Tensor:
        return self.train().forward(items) / self.weight(items)

    def forward(self, items: Array) -> Tensor:
        # Each photo is encoded once, for all its captions.
        memory = self.network.encode(self.inputs(items, self.training))
        device = memory[0].device
        loss = torch.zeros((), device=device)
        for group in self._groups(items, device.type == "cpu"):
            rows, captions = zip(*group, strict=True)
            photos = torch.tensor(rows, device=device)
            own = tuple(part.index_select(0, photos) for part in memory)
            logits, targets, _ = teacher_force(self.network, own, captions)
            loss = loss + functional.cross_entropy(
                logits, targets, reduction="sum", label_smoothing=self.smoothing * self.training
            )
        return loss

    def _groups(self, items: Array, by_length: bool) -> list[list[tuple[int, list[Tokens]]]]:
        """Bucket the captions for teacher forcing. A bundle is a photo's row and its captions."""
        own = [self.captions[item] for item in items]
        # A region decoder's memory is large, so a photo's captions share one copy of it.
        size = sorted(map(len, own))[len(own) // 2] if self.network.reads_regions else 1
        bundles = [
            (row, captions[first : first + size])
            for row, captions in enumerate(own)
            for first in range(0, len(captions), size)
        ]
        # On a CPU, bundles of like length run together, so little is spent on padding.
        bundles.sort(key=lambda bundle: len(bundle[1][0]))
        words = np.array([size * len(captions[0]) for _, captions in bundles])
        cuts = padding_cuts(words) if by_length else []
        return [bundles[first:last] for first, last in pairwise([0, *cuts, len(bundles)])]


def padding_cuts(lengths: Array) -> list[int]:
    """Where to cut ascending lengths into groups, wherever that saves enough padding to pay."""
    saved = np.arange(1, len(lengths) + 1) * (lengths[-1] - lengths)
    if saved.max() <= _GROUP_COST:
        return []
    cut = int(saved.argmax()) + 1
    return [*padding_cuts(lengths[:cut]), cut, *(cut + n for n in padding_cuts(lengths[cut:]))]


def teacher_force(
    decoder: Decoder, memory: Tensors, captions: Sequence[Sequence[Tokens]]
) -> tuple[Tensor, Tensor, Array]:
    """Teacher forcing on each photo's captions, longest first.

    Returns the logits [M, V] for every word and ending, what each should predict [M], and its
    caption's place in the table of photos × most captions.
    """
    longest = max(len(own[0]) for own in captions)
    lengths = np.full((len(captions), max(map(len, captions))), -1)
    table = np.full((*lengths.shape, longest + 2), BOUNDARY, np.int64)
    for row, own in enumerate(captions):
        for column, caption in enumerate(own):
            table[row, column, 1 : len(caption) + 1], lengths[row, column] = caption, len(caption)
    is_real = np.arange(longest + 1) <= lengths.reshape(-1, 1)
    words, real = (
        torch.from_numpy(part).to(memory[0].device)
        for part in (table.reshape(-1, longest + 2), is_real)
    )
    return decoder(words[:, :-1], memory, real).float(), words[:, 1:][real], is_real.nonzero()[0]
