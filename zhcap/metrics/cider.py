"""CIDEr-D (Vedantam, Zitnick and Parikh): the cosine of tf-idf n-gram vectors."""

from collections.abc import Sequence

import numpy as np

from zhcap.metrics.ngrams import Array, Comparison, Order

_SIGMA = 6.0


def statistics(comparison: Comparison, orders: Sequence[Order], first_document: int = 0) -> Array:
    """[photos, 2]: the score, and a one to count by.

    The references of the photos from `first_document` on give the document frequencies.
    """
    photo_of, size = comparison.photo_of, len(comparison.photo_of)
    similarity = np.zeros(size)
    for order in orders:
        candidates, references = order.candidates, order.references
        uses = np.sort(photo_of[references.sentence] * order.distinct + references.gram)
        uses = uses[(np.diff(uses, prepend=-1) > 0) & (uses >= first_document * order.distinct)]
        frequency = np.bincount(uses % order.distinct, minlength=order.distinct).clip(1)
        rarity = np.log(comparison.photos - first_document) - np.log(frequency)

        ours = candidates.times * rarity[candidates.gram]
        theirs = references.times * rarity[references.gram]
        rows, partners = order.shared()
        # Clipping at the reference's weight stops a caption from gaining by repetition.
        products = np.minimum(ours[partners], theirs[rows]) * theirs[rows]
        dots = np.bincount(references.sentence[rows], products, size)
        our_norms = np.bincount(candidates.sentence, ours**2, comparison.photos)
        norms = np.sqrt(our_norms[photo_of] * np.bincount(references.sentence, theirs**2, size))
        similarity += dots / np.where(norms > 0, norms, 1)
    difference = comparison.candidate_lengths[photo_of] - comparison.reference_lengths
    similarity *= np.exp(-(difference**2) / (2 * _SIGMA**2))
    scores = 10 * np.bincount(photo_of, similarity) / comparison.reference_counts / len(orders)
    return np.column_stack([scores, np.ones(len(scores))])


def reduce(totals: Array) -> dict[str, Array]:
    return {"cider": totals[..., 0] / totals[..., 1]}
