"""Several captioners as one, which is stored, shared and searched like any other."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from zhcap.decoders.base import Decoder, Inputs, Tensors


class JointPredictor(nn.Module):
    """The members' mean keyword logits, which users see, and then each member's own."""

    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, features: Tensor) -> Tensor:
        logits = [member(features) for member in self.members]
        return torch.cat([torch.stack(logits).mean(0), *logits], 1)


class Ensemble(Decoder):
    """Its distribution of the next word is the mean of its members'.

    It reads a `JointPredictor`'s keywords. Memory and state are the members', end to end.
    """

    def __init__(self, members: Sequence[Decoder], example: Inputs) -> None:
        """`example` is what one member reads for some photo."""
        super().__init__(None, members[0].sizes)
        self.decoders, self.members = members, nn.ModuleList(members)
        self.reads_regions = members[0].reads_regions  # type: ignore[misc]
        memories = [member.encode(example) for member in members]
        self.memory_sizes = list(map(len, memories))
        self.state_sizes = [len(m.begin(own)) for m, own in zip(members, memories, strict=True)]

    def encode(self, inputs: Inputs) -> Tensors:
        _, *keywords = inputs.keywords.split(self.sizes.keywords, 1)
        pairs = zip(self.decoders, keywords, strict=True)
        return tuple(
            t for member, own in pairs for t in member.encode(inputs._replace(keywords=own))
        )

    def begin(self, memory: Tensors) -> Tensors:
        return tuple(part for member, own in self._each(memory) for part in member.begin(own))

    def step(self, word: Tensor, memory: Tensors, state: Tensors) -> tuple[Tensor, Tensors]:
        parts = zip(self._each(memory), _split(state, self.state_sizes), strict=True)
        steps = [member.step(word, own, before) for (member, own), before in parts]
        return _mean([logits for logits, _ in steps]), sum((after for _, after in steps), ())

    def forward(self, words: Tensor, memory: Tensors, real: Tensor) -> Tensor:
        return _mean([member(words, own, real) for member, own in self._each(memory)])

    def _each(self, memory: Tensors) -> Iterator[tuple[Decoder, Tensors]]:
        return zip(self.decoders, _split(memory, self.memory_sizes), strict=True)


def _split(tensors: Tensors, sizes: Sequence[int]) -> Iterator[Tensors]:
    for size in sizes:
        yield tensors[:size]
        tensors = tensors[size:]


def _mean(logits: Sequence[Tensor]) -> Tensor:
    return torch.stack(list(logits)).log_softmax(-1).logsumexp(0) - math.log(len(logits))
