"""What a caption may not do, applied to the scores of the next word."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from zhcap.common.arrays import Array
from zhcap.text.forms import is_punctuation
from zhcap.text.vocabulary import BOUNDARY, UNKNOWN, Vocabulary


class Rules:
    """No unknown word, excluded word, stutter or sentence that stops in the middle."""

    def __init__(
        self, vocabulary: Vocabulary, exclude: Sequence[str] = (), once: Sequence[int] = ()
    ) -> None:
        self.words = words = vocabulary.words
        self.exclude = exclude
        self.once = np.isin(np.arange(len(words)), once)
        self.banned = [UNKNOWN]
        self.banned += [i for i, word in enumerate(words) if i and any(e in word for e in exclude)]
        self.marks = [index for index, word in enumerate(words) if is_punctuation(word)]
        self.may_double = np.isin(words, vocabulary.doubles)
        self.never_last = np.isin(words, vocabulary.never_last)
        self.never_last[BOUNDARY] = True
        # Overlapping tokens count as a repeat too, as in 雪地 雪地里.
        self.extensions: dict[int, list[int]] = defaultdict(list)
        for index, word in enumerate(words):
            for length in range(2, len(word)):
                if word[:length] in vocabulary.ids:
                    self.extensions[vocabulary.ids[word[:length]]].append(index)

    def apply(self, scores: Array, history: Array) -> None:
        """Set forbidden scores [N, V] to −∞. History [N, t] starts with the boundary."""
        last, length = history[:, -1], history.shape[1]
        scores[:, self.banned] = -np.inf
        scores[self.never_last[last], BOUNDARY] = -np.inf
        rows, places = np.nonzero(self.once[history])
        scores[rows, history[rows, places]] = -np.inf
        if length == 1:
            scores[:, self.marks] = -np.inf
            return
        doubling = np.flatnonzero(~self.may_double[last] | (history[:, -2] == last))
        scores[doubling, last[doubling]] = -np.inf
        for period in range(2, length // 2 + 1):
            # One more word would finish an exact repeat of the last `period` words.
            repeating = (history[:, 1 - period :] == history[:, 1 - 2 * period : -period]).all(1)
            scores[repeating, history[repeating, -period]] = -np.inf
        for row, token in enumerate(last.tolist()):
            if token in self.extensions:
                scores[row, self.extensions[token]] = -np.inf
        for word in self.exclude:
            self._forbid_spelling(word, scores, history)

    def _forbid_spelling(self, word: str, scores: Array, history: Array) -> None:
        """An excluded word may also be spelt across several tokens."""
        tails = ["".join(self.words[t] for t in row) for row in history[:, -len(word) :].tolist()]
        for cut in range(1, len(word)):
            if rows := [row for row, tail in enumerate(tails) if tail.endswith(word[:cut])]:
                ends = [i for i, other in enumerate(self.words) if other.startswith(word[cut:])]
                scores[np.ix_(np.array(rows), np.array(ends, dtype=int))] = -np.inf

    def trim(self, tokens: Sequence[int], keep: Sequence[int] = ()) -> tuple[int, ...]:
        """Cut an unfinished sentence back to a word that can end one."""
        ends = (n for n in range(len(tokens), 0, -1) if not self.never_last[tokens[n - 1]])
        trimmed = tuple(tokens[: next(ends, len(tokens))])
        return trimmed if set(keep) <= set(trimmed) else tuple(tokens)
