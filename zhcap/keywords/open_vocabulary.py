"""Keywords beyond a trained predictor's own, for a captioner on SigLIP 2 that copies none.

A logistic regression joins each concept's cosine with the photo to the predictor's output.
"""

from collections.abc import Sequence

import numpy as np

from zhcap.common.arrays import Array, sigmoid, unit
from zhcap.config import OpenVocabularySettings
from zhcap.keywords.concept_table import ConceptTable

# Kinds whose members are each other's rivals.
_FAMILIES = {
    **dict.fromkeys(["bird", "sealife", "insect"], "animal"),
    **dict.fromkeys(["fruit", "vegetable"], "food"),
    **dict.fromkeys(["aircraft", "boat"], "vehicle"),
    "flower": "plant",
    "landmark": "building",
    "appliance": "device",
}


class OpenVocabulary:
    def __init__(
        self,
        table: ConceptTable,
        trained: Sequence[str],
        tag_rates: Sequence[float],
        settings: OpenVocabularySettings,
    ) -> None:
        self.table, self.settings = table, settings
        # [concepts, synonyms]: each word's column among the trained keywords, or −1.
        column = {word: index for index, word in enumerate(trained)}
        self.columns = np.full((len(table.concepts), max(len(c.words) for c in table.concepts)), -1)
        for index, concept in enumerate(table.concepts):
            self.columns[index, : len(concept.words)] = [
                column.get(word, -1) for word in concept.words
            ]
        self.is_trained = self.columns.max(1) >= 0
        self._merged = np.flatnonzero((self.columns[:, 1:] >= 0).any(1))
        self._tag_rates = np.array([*tag_rates, 0])[self.columns[self._merged]]
        self.family = family = np.array([_FAMILIES.get(c.kind, c.kind) for c in table.concepts])
        members = (np.flatnonzero(family == name) for name in set(family.tolist()) - {""})
        self._families = [own for own in members if len(own) > 1]
        things = ~np.isin(family, ["", "colour", "medium"])
        self._rivals = self.is_trained & things if (self.is_trained & things).any() else things

    def weigh(self, photos: Array, trained: Array, familiar: Array) -> tuple[Array, Array]:
        """[photos, concepts]: probabilities, and which synonym people would likeliest tag with.

        For a photo like its training photos, the trained predictor needs no correction.
        """
        cues, synonym = self._cues(photos, trained)
        weights = np.where(
            self.is_trained[:, None], self.settings.trained, [*self.settings.unseen, 0]
        )
        logits = np.einsum("pck,ck->pc", cues, weights.astype(np.float32))
        logits = np.where(familiar[:, None] & self.is_trained, cues[:, :, 4], logits)
        return sigmoid(logits), synonym

    def _cues(self, photos: Array, trained: Array) -> tuple[Array, Array]:
        # One photo at a time: a batched product rounds differently for each size of batch.
        cosine = np.array([np.einsum("cd,d->c", self.table.embeddings, p) for p in unit(photos)])
        padded = np.pad(trained, ((0, 0), (0, 1)))
        any_synonym, synonym = padded[:, self.columns[:, 0]], np.zeros(cosine.shape, int)
        synonyms = padded[:, self.columns[self._merged]]
        any_synonym[:, self._merged] = 1 - (1 - synonyms).prod(2)
        synonym[:, self._merged] = (synonyms * self._tag_rates).argmax(2)
        any_synonym = any_synonym.clip(1e-6, 1 - 1e-6)
        lead = cosine - cosine[:, self._rivals].max(1, keepdims=True)
        family_lead = np.zeros_like(lead)  # Over the best other concept of its family.
        for members in self._families:
            own = cosine[:, members]
            second, first = np.partition(own, -2, axis=1)[:, -2:].T[:, :, None]
            family_lead[:, members] = own - np.where(own == first, second, first)
        logit = np.log(any_synonym / (1 - any_synonym))
        return np.stack([np.ones_like(lead), cosine, lead, family_lead, logit], axis=2), synonym
