"""Let a caption name what its decoder has no word for, and say less when it is unsure.

The decoder calls a hippo by the nearest word that it knows, such as 大象. That word holds the
place and the grammar for any other of its class, so the right one can be put in afterwards.
"""

import re
from collections.abc import Sequence

import numpy as np

from zhcap.keywords.lexicon import Concept
from zhcap.keywords.open_vocabulary import Evidence, OpenVocabulary, unit
from zhcap.runtime.sessions import Array
from zhcap.text.vocabulary import Vocabulary

# Classes whose words fit each other's sentences.
_FAMILIES = {
    **dict.fromkeys(["bird", "sealife", "insect"], "animal"),
    **dict.fromkeys(["fruit", "vegetable"], "food"),
    **dict.fromkeys(["aircraft", "boat"], "vehicle"),
    "flower": "plant",
    "landmark": "building",
    "appliance": "device",
}
# A photo shows many of these at once, or the plain word is already right.
_NEVER_SWAPPED = {"", "person", "action", "medium", "breed", "nature", "clothing", "accessory"}
_SETTINGS = {"room", "place", "nature", "landmark"}
_COUNTED = re.compile("([一两二三四五六七八九十几\\d]+)[只头匹条辆列架艘台座棵把]?")
_SWAP_PROBABILITY, _SURE_PROBABILITY = 0.15, 0.4


class Namer:
    def __init__(self, vocabulary: OpenVocabulary, known: Vocabulary) -> None:
        self.vocabulary, self.known = vocabulary, known
        self.concepts = concepts = vocabulary.table.concepts
        self.family = np.array([_FAMILIES.get(c.kind, c.kind) for c in concepts])
        self.is_medium = self.family == "medium"
        self.is_thing = ~np.isin(
            self.family, ["", "action", "medium", "breed", "clothing", "accessory"]
        )
        self.is_new = ~vocabulary.is_trained & ~np.isin(self.family, list(_NEVER_SWAPPED))
        # Each decoder word's concept, or −1.
        self.concept_of_token = np.array([vocabulary.concept_of.get(w, -1) for w in known.words])

    def stand_in(self, word: str) -> str | None:
        """The trained word of its class that is most like this one."""
        if (index := self.vocabulary.concept_of.get(word)) is None:
            return None
        tokens = np.flatnonzero(self.concept_of_token >= 0)
        concepts = self.concept_of_token[tokens]
        fits = self.vocabulary.is_trained[concepts] & (self.family[concepts] == self.family[index])
        embeddings = self.vocabulary.table.embeddings
        centred = unit(embeddings[[index, *concepts]] - embeddings.mean(0))
        return self.known.words[tokens[(centred[1:] @ centred[0] + 2 * fits).argmax()]]

    def discouragement(self, evidence: Evidence) -> Array:
        """[photos, decoder words], ≤ 0: added to the score of a thing that the keywords doubt."""
        settings = self.vocabulary.settings
        doubt = np.log(evidence.probability.clip(1e-6) / max(settings.support, 1e-6)).clip(max=0)
        doubt = np.pad(doubt * (self.family != ""), ((0, 0), (0, 1)))
        return (settings.grounding * doubt[:, self.concept_of_token]).astype(np.float32)

    def rename(
        self, words: list[str], likeness: Array, probability: Array, keep: Sequence[str]
    ) -> list[str]:
        """Put each clearly seen new thing in the place of the word of its class that it outdoes."""
        words, settings = list(words), self.vocabulary.settings
        for new in self._ranked(self.is_new & (probability >= _SWAP_PROBABILITY), likeness):
            kin = self.family == self.family[new]
            said = {
                i: c
                for i, w in enumerate(words)
                if (c := self.vocabulary.concept_of.get(w)) is not None and kin[c]
            }
            if not said or new in said.values() or likeness[new] < likeness[kin].max():
                continue
            old = min(said.values(), key=lambda concept: likeness[concept])
            if likeness[new] - likeness[old] >= settings.naming_lead:
                for place in (
                    i for i, concept in said.items() if concept == old and words[i] not in keep
                ):
                    words[place] = self.concepts[new].words[0]
                    _agree(words, place, self.concepts[new])
        return words

    def agree(self, words: list[str], included: Sequence[str]) -> list[str]:
        for place, word in enumerate(words):
            if (
                word in included
                and word not in self.known.ids
                and word in self.vocabulary.concept_of
            ):
                _agree(words, place, self.concepts[self.vocabulary.concept_of[word]])
        return words

    def plain(
        self, words: list[str], confidence: float, likeness: Array, probability: Array
    ) -> int | None:
        """The one concept to name instead, where the decoder's sentence cannot be trusted."""
        best = int(likeness.argmax())
        sure = probability[best] >= _SURE_PROBABILITY
        if self.is_medium[best] and probability[best] >= _SWAP_PROBABILITY:
            return best
        if (
            sure
            and self.is_new[best]
            and not any(w in "".join(words) for w in self.concepts[best].words)
        ):
            return best
        if confidence < self.vocabulary.settings.plain_below:
            return int((probability * (self.is_thing | self.is_medium)).argmax())
        return None

    def plain_sentence(self, index: int) -> list[str]:
        concept = self.concepts[index]
        if concept.kind == "medium":
            return ["一张", concept.words[0]]
        return (
            ["一张", concept.words[0], "的", "照片"]
            if concept.kind in _SETTINGS
            else ["照片", "里", "有", concept.words[0]]
        )

    @staticmethod
    def _ranked(chosen: Array, likeness: Array) -> list[int]:
        return sorted(np.flatnonzero(chosen).tolist(), key=lambda index: -likeness[index])


def _agree(words: list[str], place: int, concept: Concept) -> None:
    """Give the count before a noun that noun's measure word: 一辆公交车 → 一列火车."""
    for before in range(place - 1, max(place - 6, -1), -1):
        if (count := _COUNTED.fullmatch(words[before])) and count[1] != words[before]:
            if concept.measure and concept.measure != "些":
                words[before] = count[1] + concept.measure
            return
        if words[before] in ("在", "和", "有", ","):
            return
