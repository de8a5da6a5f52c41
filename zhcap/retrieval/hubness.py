"""Some photos are near to every sentence, and would lead every search. This measures how near.

Subtracting it turns a cosine into the photo's likeness to this sentence above others (the
inverted softmax of Smith et al., 2017, over a fixed bank of sentences).
"""

from functools import cache

import numpy as np
import safetensors.numpy

from zhcap.common.arrays import Array
from zhcap.common.files import ASSETS

# Indexes store each photo's hubness, so a change to the next two needs a new `store.VERSION`.
BANK = ASSETS / "sentence-bank.safetensors"
_TEMPERATURE = 0.01
WEIGHT = 0.8


def hubness(embedding: Array) -> float:
    """A log-sum-exp of a photo's cosines to the bank's sentences."""
    cosines = np.einsum("sd,d->s", _bank(), embedding)
    return float(_TEMPERATURE * np.log(np.exp(cosines / _TEMPERATURE, dtype=np.float64).mean()))


@cache
def _bank() -> Array:
    stored = safetensors.numpy.load_file(BANK)
    return stored["mean"] + stored["values"] * stored["scales"]
