"""Let a caption name what its decoder has no word for, and say less when it is unsure.

The decoder calls a hippo by the nearest word that it knows, such as 大象. That word holds the
place and the grammar for any other of its class, so the right one can be put in afterwards.
"""

import re
from collections.abc import Sequence

import numpy as np

from zhcap.common.arrays import Array, unit
from zhcap.keywords.lexicon import Concept
from zhcap.keywords.open_vocabulary import Evidence, OpenVocabulary
from zhcap.text.vocabulary import Vocabulary

# A photo shows many of these at once, or the plain word is already right.
_NEVER_SWAPPED = {
    "",
    "colour",
    "person",
    "action",
    "medium",
    "breed",
    "nature",
    "clothing",
    "accessory",
}
_SETTINGS = {"room", "place", "nature", "landmark"}
_NUMBER, _MEASURE = r"[一两二三四五六七八九十几\d]+", "[只头匹条辆列架艘台座棵把]"
_COUNTED = re.compile(f"({_NUMBER}){_MEASURE}")
_GLUED = re.compile(f"({_NUMBER}{_MEASURE}|骑)?(.+?)([站坐躺趴蹲走跑停在里上旁])?")
_LEAST_TO_SWAP, _LEAST_TO_NAME, _LIKELY = 0.05, 0.15, 0.3  # Probabilities.
_COSINE_WEIGHT = 50
_MEDIUM_COSINE, _CLEAR_LEAD = 0.105, 0.012  # Cosines. No tuning photo reaches the first.


class Namer:
    def __init__(self, vocabulary: OpenVocabulary, known: Vocabulary) -> None:
        self.vocabulary, self.known = vocabulary, known
        self.concepts = vocabulary.table.concepts
        self.family = vocabulary.family
        self.is_medium = self.family == "medium"
        self.is_thing = ~np.isin(
            self.family, ["", "colour", "action", "medium", "breed", "clothing", "accessory"]
        )
        self.is_new = ~vocabulary.is_trained & ~np.isin(self.family, list(_NEVER_SWAPPED))
        # Each decoder word's concept, or −1.
        self.concept_of_token = np.array([self._concept_in(word) for word in known.words])

    @property
    def things(self) -> list[int]:
        """The decoder's words that name a thing, which one caption has no need to say twice."""
        return np.flatnonzero(np.append(self.is_thing, False)[self.concept_of_token]).tolist()

    def stand_in(self, word: str) -> str | None:
        """The trained word of its class that is most like this one."""
        if (index := self.vocabulary.concept_of.get(word)) is None:
            return None
        tokens = np.flatnonzero(
            [
                word in self.vocabulary.concept_of and self._parts(word) == [word]
                for word in self.known.words
            ]
        )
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
        self, words: list[str], cosine: Array, probability: Array, keep: Sequence[str]
    ) -> list[str]:
        """Put each clearly seen new thing in the place of the word of its class that it outdoes."""
        settings = self.vocabulary.settings
        words = [part for word in words for part in ([word] if word in keep else self._parts(word))]
        for new in self._ranked(self.is_new & (probability >= _LEAST_TO_SWAP), cosine):
            kin = self.family == self.family[new]
            said = {
                i: c
                for i, w in enumerate(words)
                if (c := self.vocabulary.concept_of.get(w)) is not None and kin[c]
            }
            if not said or new in said.values() or cosine[new] < cosine[kin].max():
                continue
            old = min(said.values(), key=lambda concept: cosine[concept])
            # The less likely the new thing, the further it must lead.
            needed = settings.naming_lead * (1 if probability[new] >= _LIKELY else 2.5)
            if cosine[new] - cosine[old] >= needed:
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
        self, words: list[str], confidence: float, cosine: Array, probability: Array
    ) -> tuple[str, float] | None:
        """Where the decoder is not trusted: a sentence that names one thing, and its confidence."""
        settings = self.vocabulary.settings
        if not settings.plain_sentences:
            return None
        medium, runner_up = self._ranked(self.is_medium, cosine)[:2]
        # A page is also like whatever its text is about, so the decoder's doubt counts too.
        leads = cosine[medium] > cosine[self.is_thing].max() or confidence < settings.plain_below
        if leads and cosine[medium] >= _MEDIUM_COSINE:
            name = self.concepts[medium].words[0]
            if name.endswith("截图") and cosine[medium] - cosine[runner_up] < _CLEAR_LEAD:
                name = "屏幕截图"
            return f"一张{name}", float(probability[medium])

        # Leaving out a new thing that is clearly there is a sign of being out of one's depth.
        said = [self.vocabulary.concept_of[w] for w in words if w in self.vocabulary.concept_of]
        if (
            confidence * (1 - np.delete(probability * self.is_new, said).max())
            >= settings.plain_below
        ):
            return None
        nameable = self.is_thing & (probability >= _LEAST_TO_NAME)
        if not nameable.any():
            return "一张图片", 0.0
        best = int((nameable * probability * np.exp(_COSINE_WEIGHT * cosine)).argmax())
        name, kind = self.concepts[best].words[0], self.concepts[best].kind
        return (f"一张{name}的照片" if kind in _SETTINGS else f"照片里有{name}"), float(
            probability[best]
        )

    def _parts(self, word: str) -> list[str]:
        """jieba glues some nouns to a neighbour: 几匹马, and 马站 in 一匹马站在."""
        if self._family_of(word):
            return [word]
        before, noun, after = _GLUED.fullmatch(word).groups("")  # type: ignore[union-attr]
        family = self._family_of(noun)
        # Only the living stand: 车站 is a station.
        if not family or (after == "站" and family not in ("animal", "person")):
            return [word]
        return [part for part in (before, noun, after) if part]

    def _family_of(self, word: str) -> str:
        index = self.vocabulary.concept_of.get(word)
        return "" if index is None else self.concepts[index].family

    def _concept_in(self, word: str) -> int:
        noun = next((part for part in self._parts(word) if self._family_of(part)), word)
        return self.vocabulary.concept_of.get(noun, -1)

    @staticmethod
    def _ranked(chosen: Array, cosine: Array) -> list[int]:
        return sorted(np.flatnonzero(chosen).tolist(), key=lambda index: -cosine[index])


def _agree(words: list[str], place: int, concept: Concept) -> None:
    """Give the count before a noun that noun's measure word: 一辆公交车 → 一列火车."""
    for before in range(place - 1, max(place - 6, -1), -1):
        if count := _COUNTED.fullmatch(words[before]):
            if concept.measure and concept.measure != "些":
                words[before] = count[1] + concept.measure
            return
        if words[before] in ("在", "和", "有", ","):
            return
