"""Precision and recall of content words, through the lexicon's synonyms and broader terms.

There is no word order and no length penalty, so a long caption loses only by what it adds and
the references do not bear out.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from zhcap.common.arrays import Array
from zhcap.evaluation.metrics.shares import harmonic_mean, percent
from zhcap.evaluation.metrics.terms import terms
from zhcap.keywords.lexicon import shipped_lexicon

Terms = tuple[str, ...]  # With no repeats. A set would take several times the memory.
_BROADER_CREDIT = 0.5  # For 金毛犬, where the other side says only 狗.


class ContentWords:
    def __init__(self, references: Iterable[Sequence[str]]) -> None:
        self.references = [list(map(_distinct_terms, group)) for group in references]

    def statistics(self, captions: Sequence[str]) -> Array:
        return statistics(list(map(_distinct_terms, captions)), self.references)

    @staticmethod
    def reduce(totals: Array) -> dict[str, Array]:
        precision, recall = (percent(totals[..., n], totals[..., 2]) for n in (0, 1))
        return {
            "content_precision": precision,
            "content_recall": recall,
            "content_f1": harmonic_mean(precision, recall),
        }


def statistics(captions: Sequence[Terms], references: Sequence[Sequence[Terms]]) -> Array:
    """[photos, 3]: precision, recall, and 1; or zeros, if the references have no content word.

    Any reference can bear a word out. In recall a word counts once for each one that uses it.
    """
    rows = np.zeros((len(captions), 3))
    for row, (said, group) in enumerate(zip(captions, references, strict=True)):
        if wanted := [term for reference in group for term in reference]:
            rows[row] = _borne_out(said, set(wanted)), _borne_out(wanted, set(said)), 1
    return rows


@lru_cache(maxsize=65_536)  # People and captioners both repeat their sentences.
def _distinct_terms(text: str) -> Terms:
    return tuple(dict.fromkeys(terms(text)))


def _borne_out(own: Sequence[str], other: set[str]) -> float:
    """The share of the terms that the other side says too, itself or by naming a kind of it."""
    implied = other.union(*(_broader(term, True) for term in other))
    credit = sum(
        1 if term in implied else _BROADER_CREDIT * (not other.isdisjoint(_broader(term, False)))
        for term in own
    )
    return credit / max(len(own), 1)


@lru_cache(maxsize=65_536)
def _broader(term: str, with_general: bool) -> tuple[str, ...]:
    """A general term, such as 动物, is too wide to earn any credit for 狗."""
    lexicon = shipped_lexicon()
    numbers = lexicon.lineage(lexicon.number[term])[1:] if term in lexicon.number else []
    concepts = (lexicon.concepts[number] for number in numbers)
    return tuple(concept.name for concept in concepts if with_general or not concept.general)
