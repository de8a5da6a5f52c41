"""A description or a photo → a unit vector in SigLIP 2's space."""

import unicodedata
from pathlib import Path

import numpy as np
from PIL import Image

from zhcap.errors import PhotoError, UsageError
from zhcap.features.feeds import BLANK
from zhcap.keywords.open_vocabulary import unit
from zhcap.runtime.sessions import Array
from zhcap.text.forms import normalize
from zhcap.text.scripts import to_simplified
from zhcap.vision.encoders import Encoder
from zhcap.vision.text_tower import LENGTH, TextTower, spaced

MAX_CHARACTERS = 300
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
    """One too long for the tower is read in equal parts, so that its end counts too."""
    words = spaced(text)
    count = -(-len(tokens := tower.tokens(words)) // (LENGTH - 1))
    parts = [words]
    if count > 1:
        parts = [tower.pieces.decode(part.tolist()) for part in np.array_split(tokens, count)]
    return unit(unit(np.array(list(tower.encode(parts)), np.float32)).sum(0))


def embed_photo(encoder: Encoder, photo: QueryPhoto) -> Array:
    (features,) = encoder.encode([photo])
    if isinstance(features, PhotoError) or features.blank:
        name = photo if isinstance(photo, Path) else "that photo"
        reason = features if isinstance(features, PhotoError) else BLANK
        raise PhotoError(f"cannot search by {name}: {reason}")
    return unit(features.pooled.astype(np.float32))
