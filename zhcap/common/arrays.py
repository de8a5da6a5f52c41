"""The NumPy array type, and the functions on it that several packages need."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def sigmoid(logits: Array) -> Array:
    """Written with tanh, which cannot overflow."""
    return (1 + np.tanh(logits / 2)) / 2
