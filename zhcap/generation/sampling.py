"""Draw captions at random, with temperature, top-k and top-p."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from zhcap.common.arrays import Array
from zhcap.config import Settings, Whole
from zhcap.generation.rules import Rules
from zhcap.generation.stepper import Hypothesis, Start, take
from zhcap.text.vocabulary import BOUNDARY


class Sampling(Settings):
    temperature: Annotated[float, Meta(gt=0, le=100)] = 1.0
    top_k: Whole = 0  # 0 keeps every word.
    top_p: Annotated[float, Meta(gt=0, le=1)] = 1.0
    seed: Whole = 0


def sample(
    start: Start, rules: Rules, settings: Sampling, max_length: int, keys: Sequence[int], count: int
) -> list[list[Hypothesis]]:
    """`count` sentences for each photo. Its key seeds them, so its batch makes no difference."""
    rows = np.arange(len(keys)).repeat(count)
    memory, state = start.memory, take(start.state, rows)
    generators = (np.random.default_rng([settings.seed, key]) for key in keys)
    draws = np.concatenate([generator.random((count, max_length)) for generator in generators])
    history = np.full((len(rows), 1), BOUNDARY)
    totals, ended = np.zeros(len(rows)), np.zeros(len(rows), bool)
    for position in range(max_length):
        scores, state = start.step(history[:, -1], memory, state)
        rules.apply(scores, history)
        ended |= np.isneginf(scores).all(1)
        scores[ended] = 0
        words = np.full(len(rows), BOUNDARY)
        words[~ended] = choose(scores[~ended], settings, draws[~ended, position])
        totals += scores[np.arange(len(rows)), words]
        history = np.column_stack([history, words])
        ended |= words == BOUNDARY
        if ended.all():
            break
    drawn = [
        Hypothesis(rules.trim(row[row != BOUNDARY].tolist()), total, total)
        for row, total in zip(history, totals.tolist(), strict=True)
    ]
    return [drawn[first : first + count] for first in range(0, len(drawn), count)]


def choose(scores: Array, settings: Sampling, draws: Array) -> Array:
    """One word for each row of scores [N, V], given uniform draws [N]."""
    if not settings.top_k and settings.top_p == 1:  # Nothing is cut off, so nothing need be sorted.
        return _draw(np.exp((scores - scores.max(1, keepdims=True)) / settings.temperature), draws)
    if settings.top_k == 1:
        return np.asarray(scores.argmax(1))
    order = np.argsort(-scores, axis=1, kind="stable")[:, : settings.top_k or None]
    ranked = np.take_along_axis(scores, order, 1).astype(np.float64)
    weights = np.exp((ranked - ranked[:, :1]) / settings.temperature)
    weights /= weights.sum(1, keepdims=True)
    weights[weights.cumsum(1) - weights >= settings.top_p] = 0
    return order[np.arange(len(order)), _draw(weights, draws)]


def _draw(weights: Array, draws: Array) -> Array:
    cumulative = weights.cumsum(1, dtype=np.float64)
    return np.asarray((cumulative > draws[:, None] * cumulative[:, -1:]).argmax(1))
