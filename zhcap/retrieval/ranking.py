"""Score every entry for a description: by its embedding and its tags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zhcap.common.arrays import Array
from zhcap.retrieval import hubness
from zhcap.retrieval.queries import Meaning
from zhcap.retrieval.vectors import Vectors

# benchmarks/search_quality.py shows what these settings give.
TAG_WEIGHT = 0.03
_UNTAGGED = 0.6  # The evidence for a concept in an entry that has no tags.
_CLOSE, _CLOSE_BY_TAGS = 0.073, 0.05
# From either on, a thing that must be absent counts as present.
_PRESENT_TAG, _PRESENT_SCORE = 0.15, 0.015


class Ranking(NamedTuple):
    scores: Array  # Minus infinity for an entry that is ruled out.
    close: Array


def by_looks(meaning: Meaning, vectors: Vectors) -> Ranking:
    """The embedding speaks for the whole photo. Tags come from its parts, and see small things."""
    likeness = _likeness(meaning, vectors)
    evidence = np.full_like(likeness, _UNTAGGED)
    if meaning.concepts:
        logs = [np.log(vectors.probabilities(concept) + 0.02) for concept in meaning.concepts]
        evidence = np.where(vectors.are_tagged(), 1 + np.mean(logs, 0) / 4, evidence)  # 0 to 1.
    close = (likeness + _CLOSE_BY_TAGS * evidence >= _CLOSE) & meaning.says_something
    weight = TAG_WEIGHT * len(meaning.concepts) ** 0.5
    return Ranking(likeness + weight * (evidence - _UNTAGGED), close)


def by_date(vectors: Vectors) -> Ranking:
    """For a query of filters alone: all match, and the latest come first."""
    return Ranking(vectors.taken() * 1e-13, np.ones(len(vectors.ids), bool))


def rule_out(ranking: Ranking, absent: Sequence[Meaning], vectors: Vectors) -> Ranking:
    """Rule out the photos that show any of these things, and mark down those that may."""
    scores = ranking.scores.copy()
    for thing in absent:
        likeness = _likeness(thing, vectors)
        chances = [vectors.probabilities(concept) for concept in thing.concepts]
        chance = np.min(chances, 0) if thing.is_all_concepts else np.zeros_like(likeness)
        # Every dog is somewhat like a 金毛, so likeness must also rival that to the query.
        is_like = likeness >= np.maximum(_PRESENT_SCORE, 0.75 * ranking.scores)
        scores -= 0.1 * chance + 0.5 * likeness.clip(0)
        scores[is_like | (chance >= _PRESENT_TAG)] = -np.inf
    return ranking._replace(scores=scores)


def _likeness(meaning: Meaning, vectors: Vectors) -> Array:
    return vectors.scores(meaning.embedding, hubness.WEIGHT) - meaning.offset
