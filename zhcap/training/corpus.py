"""The text side of training: examples, their tokens, the vocabulary and the keyword labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.progress import log
from zhcap.config import Recipe
from zhcap.data.dataset import Example, as_sentences, assign_splits, ensure_split, load_dataset
from zhcap.data.entries import Columns, has_photo_suffix, list_some
from zhcap.data.reader import read_captions
from zhcap.errors import DataError
from zhcap.models.manifest import CaptionerManifest
from zhcap.text.tokenizers import get_tokenizer, looks_unsegmented
from zhcap.text.vocabulary import (
    BOUNDARY,
    Vocabulary,
    build_vocabulary,
    frequent_words,
    training_tokens,
)

MAX_TOKENS = 200
_HELD_OUT_SENTENCES = 1000
TAG_THRESHOLD = 10


@dataclass
class Corpus:
    """Items are numbered: first the photos, then the sentences that have none."""

    photos: list[Example]
    sentences: list[Example]
    train: Array
    val: Array
    tokens: list[list[list[str]]]  # Item → caption → token.
    vocabulary: Vocabulary
    keywords: list[str]
    is_toy: bool

    def __post_init__(self) -> None:
        column = {word: index for index, word in enumerate(self.keywords)}
        self._positives = [
            [column[word] for word in set(example.tags).union(*captions) if word in column]
            for example, captions in zip(self.photos + self.sentences, self.tokens, strict=True)
        ]

    @property
    def tags(self) -> set[str]:
        return {tag for example in self.photos + self.sentences for tag in example.tags}

    def labels(self, items: Array) -> Array:
        """[items, keywords]: whether any caption or tag of the item has the word."""
        labels = np.zeros((len(items), len(self.keywords)), bool)
        for row, item in enumerate(items.tolist()):
            labels[row, self._positives[item]] = True
        return labels

    def word_frequencies(self) -> Array:
        """[vocabulary]: each word's share of the training captions, their endings included."""
        captions = (caption for item in self.train for caption in self.tokens[item])
        words = [word for c in captions for word in (*self.vocabulary.encode(c), BOUNDARY)]
        counts = 1 + np.bincount(words, minlength=len(self.vocabulary.words))
        return np.asarray(counts / counts.sum())


def load_corpus(
    recipe: Recipe, base: CaptionerManifest | None, always_test: bool = False
) -> Corpus:
    """`always_test` holds a photo out for testing even where the hash picks none."""
    photos, sentences, is_toy = _load_examples(recipe, always_test)
    examples = photos + sentences
    train, val = (
        np.flatnonzero([e.split == split for e in examples]) for split in ("train", "val")
    )
    if not len(train) or not len(val):
        raise DataError(
            "training needs a photo or sentence in each of the train and val splits; add more"
        )
    if recipe.tokenizer == "none" and looks_unsegmented(e.captions[0] for e in examples):
        raise DataError("these captions are not split on spaces; use --tokenizer jieba")
    tokenizer = get_tokenizer(recipe.tokenizer)
    tokens = [[training_tokens(c, tokenizer)[:MAX_TOKENS] for c in e.captions] for e in examples]
    text = [caption for item in train for caption in tokens[item]]
    vocabulary = build_vocabulary(
        text, recipe.vocabulary_threshold, base.vocabulary if base else None
    )
    keywords = (base.keywords if base else []) + frequent_words(text, recipe.keywords.threshold)
    keywords += frequent_words([examples[item].tags for item in train], TAG_THRESHOLD)
    if not keywords or len(vocabulary.words) <= 2:
        raise DataError(
            "no word of these captions is frequent enough to learn; lower the thresholds"
        )
    keywords = list(dict.fromkeys(keywords))
    return Corpus(photos, sentences, train, val, tokens, vocabulary, keywords, is_toy)


def _load_examples(recipe: Recipe, always_test: bool) -> tuple[list[Example], list[Example], bool]:
    photos: list[Example] = []
    sentences = [s for file in recipe.sentences for s in as_sentences(read_captions(Path(file)))]
    is_toy = False
    if recipe.data:
        columns = Columns(recipe.image_column, recipe.caption_column)
        dataset = load_dataset(recipe.data, recipe.images, columns)
        if dataset.in_two_splits:
            raise DataError(
                f"{list_some(dataset.in_two_splits)}: in two splits; keep each photo in one"
            )
        if always_test and dataset.unsplit:
            ensure_split(dataset.examples, "test")
        ensure_split(dataset.examples, "val")
        is_toy, photos = dataset.is_toy, [e for e in dataset.examples if e.split != "test"]
        sentences += dataset.sentences
        bare_ids = not recipe.images and not any(e.file or has_photo_suffix(e.name) for e in photos)
        if photos and bare_ids and recipe.encoder == "siglip2" and not recipe.regions.path:
            log.warning("The data names no photo files, so zhcap learns from its sentences alone.")
            usable = dataset.examples if dataset.seeded else photos
            sentences += [
                Example(e.name, None, [text], e.tags) for e in usable for text in e.captions
            ]
            photos = []
        elif dataset.seeded:
            log.info("The data lacks splits, so zhcap chose stable ones by photo.")
        if dataset.empty_captions:
            log.warning("Passing over %d empty captions.", dataset.empty_captions)
    assign_splits(sentences, with_test=False)
    ensure_split(sentences, "val")
    for sentence in [s for s in sentences if s.split == "val"][_HELD_OUT_SENTENCES:]:
        sentence.split = "train"
    return photos, sentences, is_toy
