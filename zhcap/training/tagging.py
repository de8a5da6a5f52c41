"""The tagger's labels, read from captions and tags, and its loss."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zhcap.common.arrays import Array
from zhcap.config import TaggerSettings
from zhcap.keywords.lexicon import SUBJECTS, Lexicon
from zhcap.keywords.tags import CONTESTS
from zhcap.networks.tagger import Tagger
from zhcap.training.loop import Objective

UNKNOWN, NONE = -1, -2  # For a contest: the labels do not say who wins, or say that nobody does.
_SURROUNDINGS = ("place", "nature", "furniture", "building", "clothing", "activity")


class Labels(NamedTuple):
    """Of one photo or sentence, by concept number."""

    named: list[int]  # Every concept in its captions and tags.
    winners: list[int]  # Its subject, main colour and count.


def read_labels(lexicon: Lexicon, captions: Sequence[Sequence[str]], tags: Sequence[str]) -> Labels:
    """The first tag is the subject, and a tagged colour or count is its own. Else captions vote."""
    tagged, *said = (
        [lexicon.number[word] for word in words if word in lexicon.number]
        for words in (tags, *captions)
    )

    def of_kind(numbers: Iterable[int], kinds: Sequence[str]) -> list[int]:
        return [number for number in numbers if lexicon.concepts[number].kind in kinds]

    named = sorted(set(tagged).union(*said))
    first_tag = of_kind(tagged[:1], SUBJECTS) if tags and tags[0] in lexicon.number else []
    attributes = [of_kind(tagged, kinds) for kinds in CONTESTS[1:]]
    if any(attributes):  # Such tags are complete, so they also tell when there is no colour.
        return Labels(named, [[*first_tag, UNKNOWN][0], *([*own, NONE][0] for own in attributes)])

    # In 桌子上放着一个蛋糕, the first thing is only where the subject is.
    things = [of_kind(numbers, SUBJECTS) for numbers in said]
    subject = _commonest(
        first_tag
        or [
            min(own, key=lambda n: lexicon.concepts[n].kind in _SURROUNDINGS)
            for own in things
            if own
        ]
    )
    modifiers = [n for words in captions for n in _modifiers(lexicon, words, subject)]
    return Labels(named, [subject, *(_commonest(of_kind(modifiers, k)) for k in CONTESTS[1:])])


def _modifiers(lexicon: Lexicon, words: Sequence[str], subject: int) -> list[int]:
    """The concepts between the subject's first mention and the thing or 在 before it.

    Clothes are passed over, since a person's colour is that of their clothes.
    """
    found: list[int] = []
    for word in words:
        number = lexicon.number.get(word)
        kind = "" if number is None else lexicon.concepts[number].kind
        if number == subject:
            return found
        if word in ("在", ",") or (kind in SUBJECTS and kind != "clothing"):
            found = []
        elif number is not None:
            found.append(number)
    return []


def _commonest(numbers: Sequence[int]) -> int:
    return Counter(numbers).most_common(1)[0][0] if numbers else UNKNOWN


def presence(lexicon: Lexicon, labels: Sequence[Labels]) -> Array:
    """[photos, concepts]: a photo of a 金毛犬 is also one of a 狗."""
    present = np.zeros((len(labels), len(lexicon.concepts)), bool)
    for row, own in zip(present, labels, strict=True):
        row[[term for number in own.named for term in lexicon.lineage(number)]] = True
    return present


class TaggerInputs(NamedTuple):
    """The frozen part of the tagger's work, done once for every photo."""

    pooled: Tensor  # [photos, D]
    local: Tensor  # [photos, C], in half precision
    table: tuple[Tensor, ...]

    def scores(self, tagger: Tagger, items: Array) -> tuple[Tensor, Tensor]:
        return tagger.score(self.pooled[items], self.local[items].float(), *self.table)


class TaggerLoss(Objective):
    """Binary cross-entropy on what is present, and cross-entropy on each contest's winner.

    The probes have a Gaussian prior around their starting values. Without it, a concept that no
    training photo shows would be pushed down for ever.
    """

    network: Tagger

    def __init__(
        self,
        network: Tagger,
        inputs: TaggerInputs,
        lexicon: Lexicon,
        labels: Sequence[Labels],
        settings: TaggerSettings,
        photos: int,
    ) -> None:
        super().__init__()
        self.network, self.inputs, self.lexicon, self.labels = network, inputs, lexicon, labels
        self.photos = photos
        probes = (
            (network.probe, settings.present_spread),
            (network.main_probe, settings.main_spread),
        )
        self.priors = [
            (weight, weight.detach().clone(), spread / (1 if weight.ndim > 1 else 2))
            for probe, spread in probes
            for weight in probe.parameters()
        ]
        is_root = torch.tensor([parent is None for parent in lexicon.parent])
        self.roots = inputs.table[2] * is_root.to(inputs.pooled.device)[:, None]

    def describe(self, loss: float) -> str:
        return f"tagging loss {loss:.2f}"

    def forward(self, items: Array) -> Tensor:
        logits, main = self.inputs.scores(self.network, items)
        labels = [self.labels[item] for item in items]
        present = torch.from_numpy(presence(self.lexicon, labels)).to(logits)
        loss = functional.binary_cross_entropy_with_logits(logits, present, reduction="sum")

        winners = torch.tensor([own.winners for own in labels], device=main.device)
        chance = torch.where(
            winners == NONE, 1 - main @ self.roots, main.gather(1, winners.clamp(min=0))
        )
        loss = loss - (chance.clamp(min=0) + 1e-5).log()[winners != UNKNOWN].sum()
        if not self.training:
            return loss
        prior = sum((w - start).square().sum() / (2 * s * s) for w, start, s in self.priors)
        return loss + prior * len(items) / self.photos
