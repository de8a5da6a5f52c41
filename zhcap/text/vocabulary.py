"""The words that a decoder can read and write."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from zhcap.text.tokenizers import Tokenizer

# As in the CNIC paper, one token both starts and ends a sentence.
BOUNDARY, UNKNOWN = 0, 1
SPECIAL = ["<s>", "<unk>"]
# A decoder that copies keywords has one token for each of their slots, right after those.
POINTERS = [f"<{number}>" for number in "①②③④⑤⑥⑦⑧⑨⑩⑪⑫"]
FIRST_POINTER = len(SPECIAL)
_FLICKR_CAPTIONS = 30_000


class Vocabulary(Struct, dict=True):
    words: list[str]
    doubles: list[str] = []  # May be written twice running.
    never_last: list[str] = []  # Common, yet all but never the end of a sentence.

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def encode(self, tokens: Iterable[str]) -> list[int]:
        return [self.ids.get(token, UNKNOWN) for token in tokens]


def without_full_stop(text: str) -> str:
    """Only some writers type the final full stop, so it is dropped here and added to captions."""
    return text.strip().rstrip("。.．｡ ")


def training_tokens(text: str, tokenizer: Tokenizer) -> list[str]:
    return tokenizer.split(without_full_stop(text))


def scaled_threshold(threshold: int, captions: int) -> int:
    """The paper's counts suit Flickr8k-CN; a smaller data set gets them in proportion."""
    return min(threshold, threshold * captions // _FLICKR_CAPTIONS)


def frequent_words(sentences: Sequence[Sequence[str]], threshold: int) -> list[str]:
    counts = Counter(word for words in sentences for word in words)
    least = scaled_threshold(threshold, len(sentences))
    kept = [word for word, count in counts.items() if count > least and word not in SPECIAL]
    return sorted(kept, key=lambda word: (-counts[word], word))


def build_vocabulary(
    sentences: Sequence[Sequence[str]], threshold: int, base: Vocabulary | None = None
) -> Vocabulary:
    """With a `base`, its words keep their numbers and new ones follow."""
    from zhcap.text.grammar import is_reduplication

    base = base or Vocabulary(SPECIAL)
    counts = Counter(word for words in sentences for word in words)
    last = Counter(words[-1] for words in sentences if words)
    twice = Counter(a for words in sentences for a, b in pairwise(words) if a == b)
    # One doubling in thousands of uses is a typing slip.
    doubles = {w for w, n in twice.items() if n * 1000 >= counts[w] and is_reduplication(w)}
    never_last = {w for w, count in counts.items() if count >= 50 and last[w] * 500 < count}
    return Vocabulary(
        list(dict.fromkeys(base.words + frequent_words(sentences, threshold))),
        sorted(doubles.union(base.doubles)),
        sorted(never_last.union(word for word in base.never_last if not last[word])),
    )
