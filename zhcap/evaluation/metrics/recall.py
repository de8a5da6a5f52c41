"""Recall at K, both ways, from blocks of a score matrix that is never held whole."""

from collections.abc import Iterable

import numpy as np

from zhcap.common.arrays import Array
from zhcap.records import Recalls

CUTOFFS = (1, 5, 10)


def ranks(blocks: Iterable[Array], photo_of: Array, photos: int) -> tuple[Array, Array]:
    """Blocks [photos, some sentences], in order → the rank of the right answer, from 0, for each
    sentence and for each photo. A tie counts against it; ranks stop at the largest cutoff."""
    sentence_ranks, first = [], 0
    best_own, rivals = np.full(photos, -np.inf), np.full((photos, max(CUTOFFS)), -np.inf)
    for block in blocks:
        columns = np.arange(block.shape[1])
        owners = photo_of[first + columns]
        own, others = block[owners, columns], block.copy()
        others[owners, columns] = -np.inf
        sentence_ranks.append((others >= own).sum(0))
        np.maximum.at(best_own, owners, own)
        rivals = np.sort(np.hstack([rivals, others]), axis=1)[:, -max(CUTOFFS) :]
        first += len(columns)
    return np.concatenate(sentence_ranks), (rivals >= best_own[:, None]).sum(1)


def recalls(sentence_ranks: Array, photo_ranks: Array) -> Recalls:
    to_photo, to_sentence = (
        {f"r{k}": 100 * float((found < k).mean()) for k in CUTOFFS}
        for found in (sentence_ranks, photo_ranks)
    )
    total = sum(to_photo.values()) + sum(to_sentence.values())
    return Recalls(to_photo, to_sentence, total, len(photo_ranks), len(sentence_ranks))
