"""Keywords from SigLIP 2's likeness of a photo to each concept, joined with the trained ones."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import safetensors.numpy

from zhcap.common.arrays import Array, sigmoid, unit
from zhcap.common.text_files import read_text
from zhcap.config import OpenVocabularySettings
from zhcap.errors import DataError
from zhcap.keywords.lexicon import Concept, new_concepts
from zhcap.text.forms import normalize

CONCEPTS, EMBEDDINGS = "concepts.json", "concepts.safetensors"
MAX_OWN_WORDS = 20_000


class Evidence(NamedTuple):
    """Each is [photos, concepts]."""

    cosine: Array  # The cosine.
    probability: Array
    word: Array  # Which synonym people would most likely tag the photo with.


class ConceptTable:
    def __init__(self, concepts: list[Concept], embeddings: Array) -> None:
        self.concepts, self.embeddings = concepts, embeddings

    @classmethod
    def load(cls, folder: Path) -> "ConceptTable":
        concepts = msgspec.json.decode((folder / CONCEPTS).read_bytes(), type=list[Concept])
        stored = safetensors.numpy.load_file(folder / EMBEDDINGS)
        return cls(concepts, stored["values"] * stored["scales"])

    def files(self) -> dict[str, bytes]:
        scales = np.abs(self.embeddings).max(0, keepdims=True) / 127
        stored = {"values": np.rint(self.embeddings / scales).astype(np.int8), "scales": scales}
        return {
            CONCEPTS: msgspec.json.encode(self.concepts),
            EMBEDDINGS: safetensors.numpy.save(stored),
        }

    def extend(self, concepts: list[Concept]) -> None:
        """This alone needs the text tower."""
        from zhcap.encoders.extraction import text_features

        if concepts:
            rows = unit(text_features([p for concept in concepts for p in concept.prompts])[:])
            firsts = np.cumsum([0, *(len(concept.prompts) for concept in concepts[:-1])])
            embeddings = unit(np.add.reduceat(rows, firsts))
            self.embeddings = np.concatenate(
                [self.embeddings.reshape(-1, rows.shape[1]), embeddings]
            )
            self.concepts = self.concepts + concepts

    def add_own_words(self, words: Sequence[str]) -> None:
        """Each new word takes the class and measure word of the concept most like it."""
        classed = [
            i
            for i, concept in enumerate(self.concepts)
            if concept.kind and concept.kind != "medium"
        ]
        first_new = len(self.concepts)
        self.extend(new_concepts(words, self.concepts))
        centred = unit(self.embeddings - self.embeddings[classed].mean(0))
        for index in range(first_new, len(self.concepts)):
            nearest = self.concepts[classed[int((centred[classed] @ centred[index]).argmax())]]
            self.concepts[index].kind, self.concepts[index].measure = nearest.kind, nearest.measure


class OpenVocabulary:
    def __init__(
        self,
        table: ConceptTable,
        trained: Sequence[str],
        tag_rates: Sequence[float],
        settings: OpenVocabularySettings,
    ) -> None:
        self.table, self.settings = table, settings
        self.concept_of = {
            w: i for i, concept in reversed(list(enumerate(table.concepts))) for w in concept.words
        }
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
        self.family = np.array([concept.family for concept in table.concepts])
        self._families = [
            np.flatnonzero(self.family == name) for name in set(self.family.tolist()) - {""}
        ]
        things = ~np.isin(self.family, ["", "colour", "medium"])
        self._rivals = self.is_trained & things if (self.is_trained & things).any() else things

    def cues(self, photos: Array, trained: Array) -> tuple[Array, Array]:
        """[photos, concepts, 5]: what calibration weighs; and the synonym to show."""
        # One photo at a time: a batched product rounds differently for each size of batch.
        cosine = np.array(
            [np.einsum("cd,d->c", self.table.embeddings, row) for row in unit(photos)]
        )
        padded = np.pad(trained, ((0, 0), (0, 1)))
        any_synonym, word = padded[:, self.columns[:, 0]], np.zeros(cosine.shape, int)
        synonyms = padded[:, self.columns[self._merged]]
        any_synonym[:, self._merged], word[:, self._merged] = (
            1 - (1 - synonyms).prod(2),
            (synonyms * self._tag_rates).argmax(2),
        )
        any_synonym = any_synonym.clip(1e-6, 1 - 1e-6)
        lead = cosine - cosine[:, self._rivals].max(1, keepdims=True)
        kin_lead = np.zeros_like(lead)  # Over the best other concept of its family.
        for members in self._families:
            own = cosine[:, members]
            second, first = np.partition(own, -2, axis=1)[:, -2:].T[:, :, None]
            kin_lead[:, members] = own - np.where(own == first, second, first)
        logit = np.log(any_synonym / (1 - any_synonym))
        return np.stack([np.ones_like(lead), cosine, lead, kin_lead, logit], axis=2), word

    def weigh(self, photos: Array, trained: Array, familiar: Array) -> Evidence:
        """For a photo like its training photos, the trained predictor needs no correction."""
        cues, word = self.cues(photos, trained)
        weights = np.where(
            self.is_trained[:, None], self.settings.trained, [*self.settings.unseen, 0]
        )
        logits = np.einsum("pck,ck->pc", cues, weights.astype(np.float32))
        logits = np.where(familiar[:, None] & self.is_trained, cues[:, :, 4], logits)
        probability = sigmoid(logits)
        if (
            self.settings.plain_sentences
        ):  # The trained predictor knows nothing of pages and charts.
            is_medium = self.family == "medium"
            probability[:, ~is_medium] *= 1 - 0.8 * probability[:, is_medium].max(1, keepdims=True)
        return Evidence(cues[:, :, 1], probability, word)


def read_own_words(path: Path) -> list[str]:
    """One on each line, or parted by commas, semicolons or tabs."""
    lines = [line for line in read_text(path).split("\n") if not line.lstrip().startswith("#")]
    words = [
        word
        for line in lines
        for cell in re.split("[\t,;，；、]", line)
        if (word := normalize(cell).strip('"'))
    ]
    if not 0 < len(words) <= MAX_OWN_WORDS or max(map(len, words)) > 40:
        raise DataError(
            f"{path} must list 1 to {MAX_OWN_WORDS:,} keywords of up to 40 characters, "
            "one on each line"
        )
    return words
