"""What `zhcap data check` reports."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from zhcap.common import progress
from zhcap.common.parallel import thread_map
from zhcap.config import Recipe
from zhcap.data.dataset import SPLITS, Dataset, Example
from zhcap.data.entries import list_some
from zhcap.data.photos import read_pixels
from zhcap.errors import PhotoError
from zhcap.text.tokenizers import get_tokenizer
from zhcap.text.vocabulary import frequent_words, training_tokens


class SplitReport(Struct):
    photos: int
    captions: int
    mean_length: float  # In tokens, like the next two.
    min_length: int
    max_length: int
    unknown_word_rate: float  # Per cent of tokens.


class DataReport(Struct):
    photos: int
    captions: int
    splits: dict[str, SplitReport]
    seeded_splits: bool
    has_translated_test_set: bool
    sentences_without_photos: int
    distinct_words: int
    vocabulary: int
    empty_captions: int
    photos_in_no_split: int
    missing_photos: list[str]
    unreadable_photos: dict[str, str]
    in_two_splits: list[list[str]]  # Each group is one picture, by the names that it has.

    @property
    def has_faults(self) -> bool:
        return bool(self.missing_photos or self.unreadable_photos or self.in_two_splits)

    def lines(self) -> Iterator[str]:
        yield f"{self.photos:,} photos, {self.captions:,} captions"
        for name, split in self.splits.items():
            yield (
                f"{name}: {split.photos:,} photos, {split.captions:,} captions of "
                f"{split.min_length} to {split.max_length} words (mean {split.mean_length:.1f}), "
                f"{split.unknown_word_rate:.1f}% unknown words"
            )
        yield f"splits: {'chosen by zhcap' if self.seeded_splits else 'as given'}"
        yield f"translated test set: {'yes' if self.has_translated_test_set else 'none'}"
        yield f"vocabulary: {self.vocabulary:,} of {self.distinct_words:,} distinct training words"
        for name in ("sentences_without_photos", "empty_captions", "photos_in_no_split"):
            yield f"{name.replace('_', ' ')}: {getattr(self, name):,}"
        faults = {
            "missing photos": self.missing_photos,
            "unreadable photos": [
                f"{name} ({why})" for name, why in self.unreadable_photos.items()
            ],
            "the same photo in two splits": [" = ".join(names) for names in self.in_two_splits],
        }
        for label, names in faults.items():
            yield f"{label}: {len(names):,}" + (f": {list_some(names, 20)}" if names else "")


def inspect_dataset(dataset: Dataset, tokenizer_name: str) -> DataReport:
    tokenizer = get_tokenizer(tokenizer_name)

    def cut(examples: list[Example]) -> list[list[str]]:
        return [training_tokens(text, tokenizer) for e in examples for text in e.captions]

    tokens = {name: cut(dataset.split(name)) for name in SPLITS}
    training = tokens["train"] + cut(dataset.sentences)
    known = set(frequent_words(training, Recipe().vocabulary_threshold))
    splits = {}
    for name, captions in tokens.items():
        if lengths := list(map(len, captions)):
            unknown = sum(word not in known for caption in captions for word in caption)
            spread = float(np.mean(lengths)), min(lengths), max(lengths)
            rate = 100 * unknown / max(1, sum(lengths))
            splits[name] = SplitReport(len(dataset.split(name)), len(captions), *spread, rate)

    present = [example for example in dataset.examples if example.file]
    unreadable, pictures = {}, defaultdict(list)
    outcomes = progress.track(thread_map(_picture, present), "Reading photos", len(present))
    for outcome, example in zip(outcomes, present, strict=True):
        if isinstance(outcome, str):
            unreadable[example.name] = outcome
        else:
            pictures[outcome].append(example)
    leaks = [
        [e.name for e in same] for same in pictures.values() if len({e.split for e in same}) > 1
    ]
    return DataReport(
        photos=len(dataset.examples),
        captions=sum(map(len, tokens.values())),
        splits=splits,
        seeded_splits=dataset.seeded,
        has_translated_test_set=bool(dataset.translated),
        sentences_without_photos=len(dataset.sentences),
        distinct_words=len({word for caption in training for word in caption}),
        vocabulary=len(known),
        empty_captions=dataset.empty_captions,
        photos_in_no_split=dataset.unlisted,
        missing_photos=[example.name for example in dataset.examples if not example.file],
        unreadable_photos=unreadable,
        in_two_splits=[[name] for name in dataset.in_two_splits] + leaks,
    )


def _picture(example: Example) -> bytes | str:
    """A digest of the pixels, which a new name or new metadata leaves alone; or what is wrong."""
    assert example.file
    try:
        return hashlib.sha256(read_pixels(example.file, 64).tobytes()).digest()
    except PhotoError as error:
        return str(error)
