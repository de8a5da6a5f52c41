"""CIDEr-D (Vedantam, Zitnick and Parikh): the cosine of tf-idf n-gram vectors."""

from collections.abc import Iterator, Sequence

import numpy as np

from zhcap.common.arrays import Array
from zhcap.evaluation.metrics.ngrams import Comparison, Order, Tokens, find

LONGEST = 4
_SIGMA = 6.0


class Documents:
    """Document frequencies, counted once, from other sentences than the references."""

    def __init__(self, documents: Sequence[Sequence[Tokens]]) -> None:
        comparison = Comparison([()] * len(documents), documents)
        self._words, self._unseen = comparison.words, np.log(len(documents))
        self._orders = [
            (order.names, np.append(_rarity(comparison, order), self._unseen))
            for order in comparison.orders(LONGEST)
        ]

    def rarities(self, comparison: Comparison, orders: Sequence[Order]) -> Iterator[Array]:
        """Follows each n-gram, word by word, to its number among the documents', or to −1."""
        words = grams = np.array([self._words.get(word, -1) for word in comparison.words], int)
        for length, (order, (names, rarity)) in enumerate(zip(orders, self._orders, strict=True)):
            if length:
                shorter, last = np.divmod(order.names, max(1, len(words)))
                pairs = grams[shorter] * len(self._words) + words[last]
                grams = find(names, np.where(words[last] < 0, -1, pairs))
            yield rarity[grams]


def _rarity(comparison: Comparison, order: Order) -> Array:
    """The inverse document frequency of each n-gram. A photo's references are one document."""
    references = order.references
    uses = np.sort(comparison.photo_of[references.sentence] * order.distinct + references.gram)
    uses = uses[np.diff(uses, prepend=-1) > 0]
    frequency = np.bincount(uses % order.distinct, minlength=order.distinct).clip(1)
    return np.asarray(np.log(comparison.photos) - np.log(frequency))


def statistics(
    comparison: Comparison, orders: Sequence[Order], documents: Documents | None = None
) -> Array:
    """[photos, 2]: the score, and a 1 whose sum counts the photos."""
    photo_of, size = comparison.photo_of, len(comparison.photo_of)
    similarity = np.zeros(size)
    own = (_rarity(comparison, order) for order in orders)
    rarities = documents.rarities(comparison, orders) if documents else own
    for order, rarity in zip(orders, rarities, strict=True):
        candidates, references = order.candidates, order.references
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
