"""BLEU (Papineni et al.): clipped n-gram precision, with and without the brevity penalty."""

from collections.abc import Sequence

import numpy as np

from zhcap.common.arrays import Array
from zhcap.evaluation.metrics.ngrams import Comparison, Order

# pycocoevalcap's guards against dividing by zero, which show in short captions' own scores.
_TINY, _SMALL = 1e-15, 1e-9


def statistics(comparison: Comparison, orders: Sequence[Order]) -> Array:
    """[photos, 10]: each order's matches and attempts, the length, the nearest reference's."""
    length = comparison.candidate_lengths
    matches = []
    for order in orders:
        reference_rows, candidate_rows = order.shared()
        most = np.zeros_like(order.candidates.times)
        np.maximum.at(most, candidate_rows, order.references.times[reference_rows])
        clipped = np.minimum(order.candidates.times, most)
        matches.append(np.bincount(order.candidates.sentence, clipped, comparison.photos))
    attempts = [(length - extra).clip(0) for extra in range(len(orders))]
    # Of two references that are equally near in length, the shorter counts.
    lengths, base = comparison.reference_lengths, comparison.reference_lengths.max() + 1
    nearness = np.abs(lengths - length[comparison.photo_of]) * base + lengths
    nearest = np.minimum.reduceat(nearness, comparison.first_reference) % base
    return np.column_stack([*matches, *attempts, length, nearest])


def reduce(totals: Array) -> dict[str, Array]:
    precisions = (totals[..., 0:4] + _TINY) / (totals[..., 4:8] + _SMALL)
    means = precisions.cumprod(-1) ** (1 / np.arange(1, 5))
    ratio = (totals[..., 8] + _TINY) / (totals[..., 9] + _SMALL)
    penalty = np.exp(np.minimum(0, 1 - 1 / ratio))
    with_penalty = {f"bleu{n + 1}": means[..., n] * penalty for n in range(4)}
    return with_penalty | {f"bleu{n + 1}_nobp": means[..., n] for n in range(4)}
