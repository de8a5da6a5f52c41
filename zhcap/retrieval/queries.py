"""A description or a photo → a unit vector in SigLIP 2's space."""

import math
import unicodedata
from pathlib import Path

import numpy as np
from PIL import Image

from zhcap.common.arrays import Array, unit
from zhcap.encoders.features import BLANK
from zhcap.encoders.image import Encoder
from zhcap.encoders.text_tower import LENGTH, TextTower, spaced
from zhcap.errors import PhotoError, UsageError
from zhcap.text.forms import HAN, normalize
from zhcap.text.scripts import to_simplified
from zhcap.text.tokenizers import get_tokenizer

MAX_CHARACTERS = 300
_BY_CHARACTER = 0.3
QueryPhoto = Path | bytes | Image.Image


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


def embed_description(tower: TextTower, text: str) -> Array:
    """Chinese is read by word and also by character, which makes up for a wrong or rare word."""
    readings = [(spaced(text), 1 - _BY_CHARACTER)]
    if HAN.search(text):
        readings.append((" ".join(get_tokenizer("char").split(text)), _BY_CHARACTER))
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
