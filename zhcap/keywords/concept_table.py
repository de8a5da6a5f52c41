"""Concepts with their SigLIP 2 embeddings. A model stores them, so it needs no text tower."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy

from zhcap.common.arrays import Array, unit
from zhcap.common.text_files import read_text
from zhcap.errors import DataError
from zhcap.keywords.lexicon import THINGS, Concept, Lexicon
from zhcap.text.forms import normalize

CONCEPTS, EMBEDDINGS = "concepts.json", "concepts.safetensors"
MAX_OWN_WORDS = 20_000
# The Chinese name's share of an embedding. English names tell fine kinds apart better, except
# for things that the English-speaking web has no name for.
_CHINESE_SHARE = {"dish": 0.6, "landmark": 0.5, "event": 0.5, "plant": 0.45, "place": 0.3}
_USUAL_SHARE = 0.38


class ConceptTable:
    def __init__(self, concepts: Sequence[Concept], embeddings: Array) -> None:
        self.lexicon, self.embeddings = Lexicon(concepts), embeddings

    @property
    def concepts(self) -> list[Concept]:
        return self.lexicon.concepts

    @classmethod
    def embed(
        cls, concepts: Sequence[Concept], descriptions: Mapping[str, str] | None = None
    ) -> "ConceptTable":
        """An ensemble of prompts. This alone needs the text tower.

        The Chinese name is read both whole and by character, which makes up for a rare word. A
        sentence that describes the thing, where there is one, adds how it looks.
        """
        from zhcap.encoders.extraction import text_features
        from zhcap.encoders.text_tower import spaced

        prompts, weights = [], []
        for concept in concepts:
            name, description = concept.name, (descriptions or {}).get(concept.name)
            prompts += [name, " ".join(name) if concept.kind in THINGS else name]
            prompts += [f"a photo of a {concept.english}" if concept.english else name]
            prompts += [spaced(description) if description else name]
            chinese = _CHINESE_SHARE.get(concept.kind, _USUAL_SHARE)
            weights.append([chinese / 2, chinese / 2, 1 - chinese, 0.2 * bool(description)])
        rows = unit(text_features(prompts)[:]).reshape(len(concepts), 4, -1)
        return cls(concepts, unit(np.einsum("cp,cpd->cd", np.array(weights, np.float32), rows)))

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

    def with_concepts(self, concepts: Sequence[Concept]) -> "ConceptTable":
        if not concepts:
            return self
        embeddings = np.concatenate([self.embeddings, self.embed(concepts).embeddings])
        return ConceptTable([*self.concepts, *concepts], embeddings)

    def with_own_words(self, words: Sequence[str]) -> "ConceptTable":
        """Each new word is a thing, with the kind and measure word of the thing most like it."""
        if not self.lexicon.unknown(words):
            return self
        table = self.with_concepts([Concept([word]) for word in self.lexicon.unknown(words)])
        things = [n for n, concept in enumerate(self.concepts) if concept.kind in THINGS]
        centred = unit(table.embeddings - self.embeddings[things].mean(0))
        known = centred[things]
        for number in range(len(self.concepts), len(table.concepts)):
            nearest = self.concepts[things[int((known @ centred[number]).argmax())]]
            own = table.concepts[number]
            own.kind, own.measure = nearest.kind, nearest.measure
        return ConceptTable(table.concepts, table.embeddings)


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
