"""SigLIP 2's pooling head, applied to one cell of its feature map at a time.

The head attends over the cells, so the photo's embedding is no average of them, and a cell by
itself cannot be compared with a word. Letting the head attend to that cell alone gives the
embedding of a photo that showed nothing else. The weight is then 1, so no query or key is needed.
"""

from functools import cache

import numpy as np

from zhcap.common.arrays import Array
from zhcap.pretrained import pooling_head


def embed_cells(cells: Array) -> Array:
    """[N, C] → [N, C]."""
    weights = _weights()

    def linear(name: str, x: Array) -> Array:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    attended = linear("attention.out_proj", linear("value", cells))
    centred = attended - attended.mean(1, keepdims=True)
    normal = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-6)
    hidden = linear("mlp.fc1", normal * weights["layernorm.weight"] + weights["layernorm.bias"])
    return attended + linear("mlp.fc2", _gelu(hidden))


@cache
def _weights() -> dict[str, Array]:
    weights = pooling_head()
    for part in ("weight", "bias"):  # Those of the query, key and value are stacked.
        weights[f"value.{part}"] = np.split(weights[f"attention.in_proj_{part}"], 3)[2]
    return weights


def _gelu(x: Array) -> Array:
    return x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x))) / 2
