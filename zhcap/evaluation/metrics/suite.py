"""All the metrics together: statistics for each photo, then scores for any sum of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zhcap.common.arrays import Array
from zhcap.evaluation.metrics import bleu, cider, meteor, rouge
from zhcap.evaluation.metrics.ngrams import Comparison, Tokens

_COLUMNS = [
    (bleu, slice(0, 10)),
    (meteor, slice(10, 14)),
    (rouge, slice(14, 16)),
    (cider, slice(16, 18)),
]


class Cut(NamedTuple):
    """One sentence, cut both ways. METEOR always reads the characters."""

    words: Tokens
    characters: Tokens


def photo_statistics(
    candidates: Sequence[Cut],
    references: Sequence[Sequence[Cut]],
    documents: Sequence[Sequence[Tokens]] = (),
) -> Array:
    """[photos, 18]. `documents` gives CIDEr its frequencies in place of the references."""
    comparison = Comparison(
        [cut.words for cut in candidates], [[cut.words for cut in group] for group in references]
    )
    orders = list(comparison.orders(cider.LONGEST))
    parts = [
        bleu.statistics(comparison, orders),
        meteor.statistics(
            [cut.characters for cut in candidates],
            [[cut.characters for cut in group] for group in references],
        ),
        rouge.statistics(comparison),
        cider.statistics(comparison, orders, cider.Documents(documents) if documents else None),
    ]
    return np.column_stack(parts)


def reduce(totals: Array) -> dict[str, Array]:
    """Scores ×100 from summed statistics [..., 18]."""
    return {
        name: 100 * value
        for metric, columns in _COLUMNS
        for name, value in metric.reduce(totals[..., columns]).items()
    }
