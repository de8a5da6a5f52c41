"""METEOR (Denkowski and Lavie) as it is published for Chinese: exact matches of characters."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from zhcap.common.arrays import Array
from zhcap.evaluation.metrics.ngrams import Comparison, Order, Tokens

_ALPHA, _BETA, _GAMMA = 0.85, 0.2, 0.6
_BLOCK = 2000


def statistics(candidates: Sequence[Tokens], references: Sequence[Sequence[Tokens]]) -> Array:
    """[photos, 4]: matches, chunks, the length and the reference's, against the best reference."""
    blocks = (slice(first, first + _BLOCK) for first in range(0, len(candidates), _BLOCK))
    return np.concatenate([_align(Comparison(candidates[b], references[b])) for b in blocks])


def reduce(totals: Array) -> dict[str, Array]:
    matches, chunks, length, reference_length = np.moveaxis(totals, -1, 0)
    f_mean = matches / (_ALPHA * reference_length + (1 - _ALPHA) * length).clip(1e-9)
    return {"meteor": f_mean * (1 - _GAMMA * (chunks / matches.clip(1)) ** _BETA)}


def _align(comparison: Comparison) -> Array:
    """Matches are the shared characters; every link between two of them saves a chunk.

    Branch and bound: the shared bigrams bound the links, and so each reference's score. Align
    the reference with the highest bound, and stop once an aligned one is the highest.
    """
    matches, links = (_shared(order, comparison) for order in comparison.orders(2))
    photo_of = comparison.photo_of
    length, reference_length = comparison.candidate_lengths[photo_of], comparison.reference_lengths
    flat = [reference for group in comparison.references for reference in group]
    settled = links <= 1
    while True:
        perfect = (matches == length) & (matches == reference_length) & (links == matches - 1)
        chunks = np.where(perfect, 0, (matches - links).clip(matches.clip(max=1)))
        table = np.column_stack([matches, chunks, length, reference_length])
        leaders = np.lexsort((-reduce(table)["meteor"], photo_of))[comparison.first_reference]
        if settled[leaders].all():
            return table[leaders]
        for row in leaders[~settled[leaders]].tolist():
            links[row] = _count_links(comparison.candidates[photo_of[row]], flat[row])
            settled[row] = True


def _shared(order: Order, comparison: Comparison) -> Array:
    rows, partners = order.shared()
    both = np.minimum(order.references.times[rows], order.candidates.times[partners])
    return np.bincount(order.references.sentence[rows], both, len(comparison.photo_of))


def _count_links(ours: Tokens, theirs: Tokens) -> int:
    """Lay the common runs over both sentences, longest first, and count the links inside them."""
    places = defaultdict(list)
    for j in range(len(theirs) - 1):
        places[theirs[j], theirs[j + 1]].append(j)
    runs: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for i in range(len(ours) - 1):
        for j in places.get((ours[i], ours[i + 1]), ()):
            runs[i, j] = run = runs.pop((i - 1, j - 1), None) or [(i, j)]
            run.append((i + 1, j + 1))
    ours_used: set[int] = set()
    theirs_used: set[int] = set()
    links = 0
    for run in sorted(runs.values(), key=len, reverse=True):
        for (i, j), (next_i, next_j) in pairwise(
            [p for p in run if p[0] not in ours_used and p[1] not in theirs_used]
        ):
            if next_i == i + 1:
                links += 1
                ours_used.update((i, next_i))
                theirs_used.update((j, next_j))
    return links
