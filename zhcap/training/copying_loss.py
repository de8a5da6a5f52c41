"""The captioning loss of a decoder that copies keywords, over pairs and sentences alike."""

import math
import random
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zhcap.common.arrays import Array
from zhcap.decoders.base import Decoder, Inputs
from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.slots import Slot, length_class, slot_rows, with_style
from zhcap.networks.stand_in import StandIn
from zhcap.text.vocabulary import POINTERS
from zhcap.training.corpus import Corpus
from zhcap.training.loop import Objective
from zhcap.training.objectives import padding_cuts, teacher_force
from zhcap.training.offering import Offers, likely_slots


class CopyingLoss(Objective):
    """Its items are captions, not photos, since each caption is offered slots of its own."""

    network: Decoder

    def __init__(
        self,
        network: Decoder,
        corpus: Corpus,
        table: ConceptTable,
        offers: Offers,
        tagged: Sequence[Sequence[Slot]],
        features: Tensor,
        stand_in: StandIn,
        voices: Array,
    ) -> None:
        """`features` and `voices` have a row for each photo, and then one for each sentence."""
        super().__init__()
        self.network, self.table, self.offers, self.tagged = network, table, offers, tagged
        self.features, self.stand_in, self.voices = features, stand_in, voices
        self.captions = [words for own in corpus.tokens for words in own]
        self.owners = np.repeat(np.arange(len(corpus.tokens)), list(map(len, corpus.tokens)))
        self.counts = np.array([len(words) + 1 for words in self.captions])
        self.lengths = np.array([length_class(len("".join(words))) for words in self.captions])

    def captions_of(self, items: Array) -> Array:
        return np.flatnonzero(np.isin(self.owners, items))

    def weight(self, items: Array) -> int:
        return int(self.counts[items].sum())

    def describe(self, loss: float) -> str:
        return f"perplexity {math.exp(loss):.2f}"

    def forward(self, items: Array) -> Tensor:
        # The loop seeds torch for every step, so a resumed run draws the same.
        draw = random.Random(int(torch.randint(2**62, ())))
        by_length = items[np.argsort(self.counts[items], kind="stable")]
        cuts = padding_cuts(self.counts[by_length]) if self.features.is_cpu else []
        return torch.stack([self._loss(group, draw) for group in np.split(by_length, cuts)]).sum()

    def inputs(
        self, owners: Array, slots: Sequence[Sequence[Slot]], lengths: Array | int, room: int = 1
    ) -> Inputs:
        """There are rows for at least `room` slots."""
        features = self.features[owners]
        is_photo = torch.from_numpy(owners < len(self.tagged)).to(features.device)
        photos = torch.where(is_photo[:, None], features, self.stand_in(features).float())
        parts = (
            with_style(photos.cpu().numpy(), lengths, self.voices[owners]),
            slot_rows(self.table, self.offers.ids, slots, max(room, *map(len, slots))),
        )
        return Inputs(*(torch.from_numpy(part).to(features.device) for part in parts))

    def _loss(self, items: Array, draw: random.Random) -> Tensor:
        owners = self.owners[items]
        slots, tokens = zip(
            *(
                self.offers.for_photo(self.tagged[owner], owner, self.captions[item], draw)
                if owner < len(self.tagged)
                else self.offers.for_sentence(owner, self.captions[item], draw)
                for item, owner in zip(items.tolist(), owners.tolist(), strict=True)
            ),
            strict=True,
        )
        inputs = self.inputs(owners, slots, self.lengths[items])
        logits, targets, _ = teacher_force(
            self.network, self.network.encode(inputs), [[own] for own in tokens]
        )
        return functional.cross_entropy(logits, targets, reduction="sum")


class CopyingPrompts:
    """For self-critical training: photos, each offered its slots as it would be in captioning."""

    def __init__(self, loss: CopyingLoss, least: float, length: int) -> None:
        self.network, self._loss, self._least, self._length = loss.network, loss, least, length

    def prompt(self, items: Array, training: bool) -> tuple[Inputs, Sequence[Sequence[str]]]:
        slots = [likely_slots(self._loss.tagged[photo], self._least) for photo in items]
        # With a row for every pointer, those that point at nothing cannot be drawn.
        inputs = self._loss.inputs(items, slots, self._length, len(POINTERS))
        return inputs, [[slot.word for slot in own] for own in slots]

    def per_word(self, items: Array) -> Tensor:
        captions = self._loss.captions_of(items)
        return self._loss.forward(captions) / self._loss.weight(captions)
