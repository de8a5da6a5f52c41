"""A description or a photo → a unit vector in SigLIP 2's space."""

import math
import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from zhcap.common.arrays import Array, unit
from zhcap.encoders.features import BLANK
from zhcap.encoders.image import Encoder
from zhcap.encoders.text_tower import LENGTH, TextTower
from zhcap.errors import PhotoError, UsageError
from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.models.tagging import concept_embeddings
from zhcap.retrieval.adapter import adapted
from zhcap.retrieval.concepts import named_in
from zhcap.text.forms import HAN, normalize
from zhcap.text.grammar import is_content_word, is_listed
from zhcap.text.scripts import to_simplified
from zhcap.text.tokenizers import get_tokenizer

MAX_CHARACTERS = 300
_BY_CHARACTER = 0.4
_MOST_CONCEPTS = 8
_LIKE_NONSENSE = 0.905
QueryPhoto = Path | bytes | Image.Image


class Meaning(NamedTuple):
    embedding: Array
    offset: float  # To take from each cosine.
    concepts: list[int]  # Those of the shipped lexicon that it names.
    is_all_concepts: bool  # It has no other word.
    says_something: bool


def read_description(text: str) -> str:
    """In Simplified characters, which the segmenter and the matchers know."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(
            f"the query has {len(text):,} characters, and the limit is {MAX_CHARACTERS}; "
            "describe the photo in a sentence or two"
        )
    categories = set(map(unicodedata.category, text))
    if "Cs" in categories:  # What Python makes of bytes that it could not decode.
        raise UsageError("the query is not valid text; check the terminal's encoding")
    if not any(category[0] in "LNS" for category in categories):  # Emoji are symbols.
        raise UsageError("the query is empty; describe the photo, such as 雪地里的两只狗")
    return to_simplified(normalize(text))


def understand(tower: TextTower, text: str) -> Meaning:
    pieces = [piece for piece in named_in(text) if unicodedata.category(piece[0][0])[0] != "P"]
    concepts = list(dict.fromkeys(number for _, number in pieces if number is not None))
    embedding = _embed(tower, text)
    if len(pieces) == len(concepts) == 1 and concepts[0] in concept_embeddings():
        # The lexicon's own embedding weighs the two languages as suits this kind of thing.
        embedding = unit(embedding + concept_embeddings()[concepts[0]])
    says_something = bool(concepts) or (
        any(_is_a_word(tower, word) for word, _ in pieces)
        and embedding @ _nonsense(tower) < _LIKE_NONSENSE
    )
    is_all_concepts = bool(pieces) and all(number is not None for _, number in pieces)
    is_sentence = len(pieces) > 2 and bool(HAN.search(text))
    embedding, offset = adapted(embedding) if is_sentence else (embedding, 0.0)
    return Meaning(
        embedding, offset, concepts[:_MOST_CONCEPTS], is_all_concepts, bool(says_something)
    )


def with_english_names(text: str) -> str:
    """一只猫在沙发上 → 一 只 cat 在 sofa 上. The tower reads a mixture, and knows English best."""
    concepts = shipped_lexicon().concepts
    words = (word if n is None else concepts[n].english or word for word, n in named_in(text))
    return " ".join(words)


def _is_a_word(tower: TextTower, word: str) -> bool:
    """One that could describe a photo. The tokenizer has few pieces for a real word or an emoji."""
    if HAN.search(word):
        return is_listed(word) and is_content_word(word)
    return not word.isdigit() and len(tower.tokens(word)) <= 2


@lru_cache(4)
def _nonsense(tower: TextTower) -> Array:
    """Text that means nothing to the tower all lands in one place, fairly near to every photo."""
    return _embed(tower, "qxzvk")


def _embed(tower: TextTower, text: str) -> Array:
    """Chinese is read by word and also by character, which makes up for a wrong or rare word."""
    readings = [(text, 1.0)]
    if HAN.search(text):
        by_character = " ".join(get_tokenizer("char").split(text))
        readings = [(with_english_names(text), 1 - _BY_CHARACTER), (by_character, _BY_CHARACTER)]
    parts: list[str] = []
    weights: list[float] = []
    for reading, weight in readings:
        own = _fitting_parts(tower, reading)
        parts += own
        weights += [weight / len(own)] * len(own)
    return unit(
        np.array(weights, np.float32) @ unit(np.array(list(tower.encode(parts)), np.float32))
    )


def _fitting_parts(tower: TextTower, text: str) -> list[str]:
    """A text too long for the tower is read in equal parts, so that its end counts too."""
    tokens = tower.tokens(text)
    if len(tokens) < LENGTH:
        return [text]
    parts = np.array_split(tokens, math.ceil(len(tokens) / (LENGTH - 1)))
    return [tower.pieces.decode(part.tolist()) for part in parts]


def embed_photo(encoder: Encoder, photo: QueryPhoto) -> Array:
    (features,) = encoder.encode([photo])
    if isinstance(features, PhotoError) or features.blank:
        name = photo if isinstance(photo, Path) else "that photo"
        reason = features if isinstance(features, PhotoError) else BLANK
        raise PhotoError(f"cannot search by {name}: {reason}")
    return unit(features.pooled.astype(np.float32))
