"""The losses that the loop minimises."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from zhcap.decoders.base import Decoder, Inputs
from zhcap.runtime.sessions import Array
from zhcap.text.vocabulary import BOUNDARY
from zhcap.training.corpus import Corpus
from zhcap.training.loop import Objective

_GROUP_SIZE = 48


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
        self.captions = [[corpus.vocabulary.encode(c) for c in item] for item in corpus.tokens]
        self.counts = np.array([sum(len(c) + 1 for c in item) for item in self.captions])

    def weight(self, items: Array) -> int:
        return int(self.counts[items].sum())

    def forward(self, items: Array) -> Tensor:
        # Each photo is projected once, for all its captions.
        memory = self.network.encode(self.inputs(items, self.training))
        device = memory[0].device
        pairs = [
            (row, caption) for row, item in enumerate(items) for caption in self.captions[item]
        ]
        pairs.sort(key=lambda pair: len(pair[1]))
        # Captions of like length run together, so little is spent on padding.
        groups = 1 if device.type != "cpu" else min(4, max(1, len(pairs) // _GROUP_SIZE))
        loss = torch.zeros((), device=device)
        for group in np.array_split(np.arange(len(pairs)), groups):
            rows, captions = zip(*(pairs[index] for index in group), strict=True)
            words, real = (torch.from_numpy(part).to(device) for part in _pad(captions))
            photos = torch.tensor(rows, device=device)
            logits = self.network(
                words[:, :-1], tuple(m.index_select(0, photos) for m in memory), real
            )
            loss = loss + functional.cross_entropy(
                logits.float(),
                words[:, 1:][real],
                reduction="sum",
                label_smoothing=self.smoothing if self.training else 0.0,
            )
        return loss


def _pad(captions: tuple[list[int], ...]) -> tuple[Array, Array]:
    """Words [B, T + 1] between boundaries, and which of the T predictions are real."""
    lengths = np.array([len(caption) for caption in captions])
    words = np.full((len(captions), lengths.max() + 2), BOUNDARY, np.int64)
    for row, caption in enumerate(captions):
        words[row, 1 : len(caption) + 1] = caption
    return words, np.arange(lengths.max() + 1) <= lengths[:, None]
