"""Any model's opinion of a photo, in the one form that reading and searching go by.

That form is a probability for each concept of the shipped lexicon, whatever the model's own words.
"""

from functools import cache, lru_cache

import numpy as np
import safetensors.numpy

from zhcap.common.arrays import Array, sigmoid, unit
from zhcap.common.files import ASSETS
from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.lexicon import THINGS, shipped_lexicon
from zhcap.models.locate import model_folder
from zhcap.models.model import Encoded, Model
from zhcap.specs import SIGLIP2

WRITING_PROBE = ASSETS / "writing-probe.safetensors"
_SCALE = 100  # About SigLIP's own temperature.


def tags_of(model: Model, encoded: Encoded) -> Array:
    """[photos, concepts]. Each concept is at least as probable as any kind of it."""
    if not model.manifest.tagger and model.manifest.encoder == SIGLIP2:
        return guess_tags(encoded.embedding)
    own = np.maximum(encoded.keywords, encoded.shown) if model.manifest.tagger else encoded.shown
    return _passed_up(np.maximum, own, _numbers(model))


def guess_tags(embeddings: Array) -> Array:
    """Zero-shot, from SigLIP 2's embeddings alone: a softmax over the things, for the subject.

    Writing has a linear probe, since a sign's embedding is near to whatever the sign says.
    """
    (numbers, known), photos, probe = _things(), unit(embeddings.astype(np.float32)), _probe()
    logits = _SCALE * photos @ known.T
    odds = np.exp(logits - logits.max(1, keepdims=True))
    tags = _passed_up(np.add, odds / odds.sum(1, keepdims=True), numbers)
    tags[:, shipped_lexicon().number["文字"]] = sigmoid(photos @ probe["weight"] + probe["bias"])
    return tags


@cache
def concept_embeddings() -> dict[int, Array]:
    """By number in the shipped lexicon. The built-in model holds them, English names mixed in."""
    table, number = ConceptTable.load(model_folder("builtin")), shipped_lexicon().number
    pairs = zip(table.concepts, table.embeddings, strict=True)
    return {number[c.name]: embedding for c, embedding in reversed([*pairs]) if c.name in number}


@cache
def _things() -> tuple[Array, Array]:
    concepts, embeddings = shipped_lexicon().concepts, concept_embeddings()
    numbers = [number for number in embeddings if concepts[number].kind in THINGS]
    return np.array(numbers), np.array([embeddings[number] for number in numbers], np.float32)


@cache
def _probe() -> dict[str, Array]:
    return safetensors.numpy.load_file(WRITING_PROBE)


@lru_cache(4)
def _numbers(model: Model) -> Array:
    return np.array([shipped_lexicon().number.get(words[0], -1) for words in model.synonyms], int)


@cache
def _parents() -> Array:
    return np.array([-1 if parent is None else parent for parent in shipped_lexicon().parent])


def _passed_up(combine: np.ufunc, probabilities: Array, numbers: Array) -> Array:
    """Column i goes to the concept `numbers[i]`, unless that is -1, and to its broader terms."""
    tags = np.zeros((len(probabilities), len(_parents())), np.float32)
    while (known := numbers >= 0).any():
        probabilities, numbers = probabilities[:, known], numbers[known]
        for own, row in zip(tags, probabilities, strict=True):
            combine.at(own, numbers, row)
        numbers = _parents()[numbers]
    return tags
