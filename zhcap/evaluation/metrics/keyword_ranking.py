"""How well keyword scores [photos, words] rank the true labels, ×100."""

import numpy as np

from zhcap.common.arrays import Array


def mean_average_precision(scores: Array, labels: Array) -> float | None:
    """Averaged over the words that at least one photo has."""
    present = labels.any(0)
    if not present.any():
        return None
    order = np.argsort(-scores[:, present], axis=0, kind="stable")
    hits = np.take_along_axis(labels[:, present], order, 0)
    precision = hits.cumsum(0) / np.arange(1, len(hits) + 1)[:, None]
    return 100 * float(((precision * hits).sum(0) / hits.sum(0)).mean())


def precision_at(k: int, scores: Array, labels: Array) -> float | None:
    if not labels.size:
        return None
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return 100 * float(np.take_along_axis(labels, best, 1).mean())
