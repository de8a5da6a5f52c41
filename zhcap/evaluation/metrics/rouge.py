"""ROUGE-L (Lin): an F-score of the longest common subsequence."""

import numpy as np
from rapidfuzz.distance.LCSseq import similarity

from zhcap.common.arrays import Array
from zhcap.evaluation.metrics.ngrams import Comparison

_BETA = 1.2


def statistics(comparison: Comparison) -> Array:
    """[photos, 2]: the score, and a 1 whose sum counts the photos."""
    pairs = zip(comparison.candidates, comparison.references, strict=True)
    common = np.array([similarity(ours, theirs) for ours, group in pairs for theirs in group])
    # The best precision and the best recall may come from different references.
    first = comparison.first_reference
    precision = np.maximum.reduceat(common, first) / comparison.candidate_lengths.clip(1)
    recall = np.maximum.reduceat(common / comparison.reference_lengths.clip(1), first)
    scores = (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision).clip(1e-300)
    return np.column_stack([scores, np.ones(len(scores))])


def reduce(totals: Array) -> dict[str, Array]:
    return {"rouge_l": totals[..., 0] / totals[..., 1]}
