"""A stored model whose decoder copies the tagger's keywords, ready to run without torch."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from zhcap.common.arrays import Array, sigmoid
from zhcap.encoders.features import FeatureSpec
from zhcap.generation.stepper import Start, with_bias
from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.slots import DETAILED, Slot, slot_rows, voice, with_style
from zhcap.keywords.steering import UNSTEERED, Steering, excluded_concepts, steered_slots
from zhcap.keywords.tags import Chooser, Tags, tagger_table
from zhcap.models.manifest import CaptionerManifest
from zhcap.models.model import Encoded, Model
from zhcap.text.grammar import MEASURE_WORDS
from zhcap.text.vocabulary import FIRST_POINTER, POINTERS

_REPEAT_COST = 0.4
# Counted twice over: 一盘鱼盛在盘子里, 一群象群, 一堆洋葱堆在一起.
_TWICE = re.compile(r"[一两几](?:[盘碗盆杯锅][^,]+在[^,]*[盘碗盆杯锅]|([群堆])[^,和]+\1)|许多.群")


class CopyingModel(Model):
    table: ConceptTable

    def __init__(self, folder: Path, manifest: CaptionerManifest, own_words: Sequence[str]) -> None:
        super().__init__(folder, manifest, own_words)
        assert manifest.tagger
        self.settings, self.lexicon = manifest.tagger, self.table.lexicon
        self._tagger_table = tagger_table(self.table)
        self._chooser = Chooser(self.table, self.settings.specific)
        self.searchable = self._chooser.is_thing
        # Clothes earn nothing, or everyone would be said to wear 上衣.
        self._is_rewarded = self.searchable & [c.kind != "clothing" for c in self.table.concepts]
        words = manifest.vocabulary.words
        self._concept_of_token = np.array([self.lexicon.number.get(word, -1) for word in words])

    def encode(self, batch: Mapping[FeatureSpec, Array], steering: Steering = UNSTEERED) -> Encoded:
        specs, settings = self.feature_specs, self.settings
        assert specs.regions and settings.length is not None
        embedding = batch[specs.pooled]
        photos, *found = self._graphs["keywords"](
            embedding, batch[specs.regions], *self._tagger_table
        )
        tags = Tags(*found)
        for probabilities in tags:
            probabilities[:, excluded_concepts(self.lexicon, steering.exclude)] = 0
        rows = [tags.of(row) for row in range(len(photos))]
        least = settings.least_detailed if steering.detailed else settings.least
        slots = [
            steered_slots(
                self.table, own, self._chooser.choose(own, least, len(POINTERS)), steering
            )
            for own in rows
        ]
        length = DETAILED if steering.detailed else settings.length
        return Encoded(
            embedding,
            with_style(photos, length, voice(settings.voices)),
            None,
            tags.present,
            np.array([self._chooser.searchable(own) for own in rows]),
            slots=slots,
            detailed=np.full(len(photos), steering.detailed),
        )

    def start(self, encoded: Encoded) -> Start:
        """Grounding: the search pays for each word, and each keyword, that the tagger doubts."""
        assert encoded.slots is not None and encoded.detailed is not None
        settings, ids = self.settings, self.manifest.vocabulary.ids
        rows = slot_rows(self.table, ids, encoded.slots, len(POINTERS))
        support = np.where(
            self._concept_of_token < 0, 1, encoded.keywords[:, self._concept_of_token]
        )
        bias = settings.grounding * np.log((support / settings.support).clip(1e-3, 1))
        for own, slots, detailed in zip(bias, encoded.slots, encoded.detailed, strict=True):
            doubts = settings.copy_grounding * np.log([max(s.present, 1e-3) for s in slots])
            things = [s.concept is not None and self._is_rewarded[s.concept] for s in slots]
            rewards = settings.detail * detailed * np.array(things)
            own[FIRST_POINTER : FIRST_POINTER + len(POINTERS)] = -np.inf
            own[FIRST_POINTER : FIRST_POINTER + len(slots)] = doubts + rewards
            own[[ids[s.word] for s in slots if s.word in ids]] = -np.inf  # Or it is said twice.
            if "," in ids and not detailed:
                own[ids[","]] -= settings.brevity
        return with_bias(super().start(encoded._replace(keywords=rows)), bias.astype(np.float32))

    def spell(self, encoded: Encoded, row: int, words: list[str], steering: Steering) -> list[str]:
        assert encoded.slots is not None
        copied = dict(zip(POINTERS, (slot.word for slot in encoded.slots[row]), strict=False))
        spelt = [copied.get(word, word) for word in words]
        # The search sees only pointers, so it cannot know that 灰 before 灰色 is a stutter.
        following = zip(
            words, spelt, [*(copied.get(word, "") for word in words[1:]), ""], strict=True
        )
        return [
            own
            for word, own, after in following
            if word in copied or word in MEASURE_WORDS or not after.startswith(own)
        ]

    def clumsiness(self, words: Sequence[str]) -> float:
        """Keywords may overlap each other, as in 在电视前看电视, or their measure words."""
        text = "".join(words)
        again = sum(len(word) > 1 and text.count(word) > 1 for word in set(words))
        return _REPEAT_COST * (again + 3 * len(_TWICE.findall(text)))

    def confidence(self, encoded: Encoded, row: int, words: Sequence[str], score: float) -> float:
        """The chance that the caption is good, by a logistic regression on judged captions."""
        assert encoded.slots is not None
        return float(
            sigmoid(np.dot(self.settings.confidence, cues(encoded.slots[row], words, score)))
        )


def cues(slots: Sequence[Slot], words: Sequence[str], score: float) -> list[float]:
    """One; how sure the subject is; how sure all its keywords are; its score per word."""
    said = [slot for slot in slots if slot.word in words]
    subject = max((slot.main for slot in said), default=0.0)
    return [1, subject, sum(np.log(max(s.present, 1e-3)) for s in said), score / (len(words) + 1)]
