"""Choose among a search's sentences by how well SigLIP 2's text tower finds that they fit.

Unlike choosing by CIDEr, this needs no references.
"""

from functools import cache, lru_cache

import numpy as np

from zhcap.common.arrays import Array, unit
from zhcap.encoders.text_tower import TextTower, spaced

WEIGHT = 25  # Of a cosine, beside the search's own score. Chosen on validation data.
_tower = cache(TextTower)


def fit_bonus(text: str, photo: Array) -> float:
    """What to add to a sentence's score, given the photo's embedding."""
    return WEIGHT * float(_embed(text) @ unit(photo))


@lru_cache(maxsize=4096)  # Like photos get the same sentences.
def _embed(text: str) -> Array:
    return unit(_tower().embed(spaced(text)).astype(np.float32))
