"""Ratios of summed statistics, which may be undefined."""

from typing import Any

import numpy as np

from zhcap.common.arrays import Array


def percent(part: Array, whole: Array) -> Array:
    """NaN where the whole is zero."""
    return 100 * part / np.where(whole > 0, whole, np.nan)


def harmonic_mean(first: Array, second: Array) -> Array:
    return 2 * first * second / np.maximum(first + second, 1e-300)


def defined(values: Array) -> Any:
    """Plain floats, with None for NaN."""
    return np.where(np.isnan(values), np.array(None), values).tolist()
