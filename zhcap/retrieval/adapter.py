"""A linear correction of a Chinese sentence's embedding, learnt from pictures with captions.

SigLIP 2 learnt mostly from English alt text. The correction is on the query's side alone, so it
serves every index as it is. tools/make_query_adapter.py trains it.
"""

from functools import cache

import numpy as np
import safetensors.numpy

from zhcap.common.arrays import Array
from zhcap.common.files import ASSETS

ADAPTER = ASSETS / "query-adapter.safetensors"
_GAIN = 0.025  # By about this much it raises the best matches, right or wrong.


def adapted(embedding: Array) -> tuple[Array, float]:
    """The new embedding, and what to take from its scores to keep them on the usual scale."""
    weights = _weights()
    change = (embedding - weights["sentence_mean"]) @ weights["down"] @ weights["up"]
    return embedding + change, float(change @ weights["photo_mean"]) + _GAIN


@cache
def _weights() -> dict[str, Array]:
    return {k: v.astype(np.float32) for k, v in safetensors.numpy.load_file(ADAPTER).items()}
