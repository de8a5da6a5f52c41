"""N-gram counts of a whole corpus as flat arrays, which BLEU, CIDEr and METEOR all read."""

from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from zhcap.common.arrays import Array

Tokens = Sequence[str]


class Grams(NamedTuple):
    """One row for each distinct n-gram of each sentence."""

    sentence: Array
    gram: Array
    times: Array


class Order(NamedTuple):
    """The n-grams of one length."""

    names: Array  # Sorted. Each n-gram's shorter n-gram × the number of words, plus its last word.
    candidates: Grams  # `sentence` is the photo's number.
    references: Grams
    partner: Array  # For each reference row, the candidate row with its photo and n-gram, or −1.

    @property
    def distinct(self) -> int:
        return max(len(self.names), 1)

    def shared(self) -> tuple[Array, Array]:
        """The reference rows and candidate rows that hold the same n-gram."""
        rows = np.flatnonzero(self.partner >= 0)
        return rows, self.partner[rows]


class Comparison:
    """One candidate for each photo, beside that photo's references."""

    def __init__(
        self, candidates: Sequence[Tokens], references: Sequence[Sequence[Tokens]]
    ) -> None:
        self.candidates, self.references = candidates, references
        self.photos = len(candidates)
        self.reference_counts = np.array([len(group) for group in references])
        self.first_reference = self.reference_counts.cumsum() - self.reference_counts
        self.photo_of = np.arange(self.photos).repeat(self.reference_counts)
        sentences = [*candidates, *chain.from_iterable(references)]
        self._lengths = np.fromiter(map(len, sentences), int, len(sentences))
        self.candidate_lengths, self.reference_lengths = np.split(self._lengths, [self.photos])
        self.words = numbers = dict(zip(dict.fromkeys(chain.from_iterable(sentences)), count()))
        self._tokens = np.fromiter(map(numbers.__getitem__, chain.from_iterable(sentences)), int)

    def orders(self, longest: int) -> Iterator[Order]:
        sentence = np.arange(len(self._lengths)).repeat(self._lengths)
        starts, grams, names = np.arange(len(sentence)), self._tokens, np.arange(len(self.words))
        ends = self._lengths.cumsum()
        for extra in range(longest):
            if extra:  # An n-gram is a shorter one and a word; number the pairs that occur.
                fits = starts + extra < ends[sentence]
                starts, sentence = starts[fits], sentence[fits]
                pairs = grams[fits] * len(self.words) + self._tokens[starts + extra]
                names, grams = np.unique(pairs, return_inverse=True)
            yield self._count(sentence, grams, names)

    def _count(self, sentence: Array, grams: Array, names: Array) -> Order:
        distinct = max(len(names), 1)
        keys, counts = np.unique(sentence * distinct + grams, return_counts=True)
        split = np.searchsorted(keys, self.photos * distinct)
        sentence, grams = np.divmod(keys, distinct)
        candidates = Grams(sentence[:split], grams[:split], counts[:split])
        references = Grams(sentence[split:] - self.photos, grams[split:], counts[split:])
        wanted = self.photo_of[references.sentence] * distinct + references.gram
        return Order(names, candidates, references, find(keys[:split], wanted))


def find(ordered: Array, wanted: Array) -> Array:
    """The place of each wanted number among ordered ones, or −1."""
    place = np.searchsorted(ordered, wanted)
    if not len(ordered):
        return place - 1
    return np.where(ordered[place.clip(max=len(ordered) - 1)] == wanted, place, -1)
