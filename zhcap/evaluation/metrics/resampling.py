"""How far a score would move with other photos: the paired bootstrap (Koehn 2004)."""

from collections.abc import Mapping

import numpy as np

from zhcap.common.arrays import Array

RESAMPLES = 1000
_SEED = 12345


def resampled_totals(statistics: Array) -> Array:
    """[RESAMPLES, k]. The seed is fixed, so systems on the same photos get the same draws."""
    generator, photos = np.random.default_rng(_SEED), len(statistics)
    block = max(1, min(RESAMPLES, 2_000_000 // photos))
    totals = []
    for _ in range(0, RESAMPLES, block):
        draws = (generator.integers(photos, size=photos) for _ in range(block))
        totals.append(
            np.array([np.bincount(d, minlength=photos) for d in draws], float) @ statistics
        )
    return np.concatenate(totals)[:RESAMPLES]


def intervals(samples: Mapping[str, Array]) -> dict[str, tuple[float, float]]:
    """A draw in which a score is undefined does not count."""
    ends = {}
    for name, values in samples.items():
        if len(known := np.sort(values[~np.isnan(values)])):
            ends[name] = float(known[len(known) // 40]), float(known[-1 - len(known) // 40])
    return ends


def p_value(differences: Array, observed: float) -> float:
    """Two-sided: how often chance alone moves the difference by as much as was observed."""
    differences = differences[~np.isnan(differences)]
    as_large = np.abs(differences - differences.mean()) >= abs(observed)
    return float((as_large.sum() + 1) / (len(differences) + 1))
