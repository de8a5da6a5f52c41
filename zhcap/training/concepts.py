"""Recut a corpus for a decoder that copies keywords, and gather the concepts that it needs."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from zhcap.common.arrays import Array
from zhcap.config import Recipe
from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.lexicon import PLAIN_WORDS, Concept, Lexicon, shipped_lexicon
from zhcap.keywords.segmenting import segment
from zhcap.keywords.slots import voice
from zhcap.models.manifest import CaptionerManifest
from zhcap.text.grammar import is_content_word, is_searchable, word_class
from zhcap.text.vocabulary import (
    POINTERS,
    SPECIAL,
    Vocabulary,
    build_vocabulary,
    frequent_words,
    without_full_stop,
)
from zhcap.training.corpus import MAX_TOKENS, TAG_THRESHOLD, Corpus

_LONG = 25  # Characters.


def with_concepts(
    corpus: Corpus, recipe: Recipe, base_folder: Path | None, base: CaptionerManifest | None
) -> tuple[Corpus, ConceptTable]:
    """Tags become things, as do the nouns that a starting model lacks.

    Every other frequent content word stays in the vocabulary, but also gets a concept, so that
    the tagger can tell whether a photo supports it.
    """
    shipped = shipped_lexicon().concepts
    # The first long sentence about a thing, or else the longest, serves as its description.
    about = [sentence for sentence in reversed(corpus.sentences) if sentence.tags]
    about.sort(key=lambda sentence: min(len(sentence.captions[0]), _LONG))
    descriptions = {sentence.tags[0]: sentence.captions[0] for sentence in about}
    table = (
        ConceptTable.load(base_folder) if base_folder else ConceptTable.embed(shipped, descriptions)
    )
    known = base.vocabulary if base else Vocabulary([*SPECIAL, *POINTERS])
    examples = corpus.photos + corpus.sentences
    tags = frequent_words([examples[item].tags for item in corpus.train], TAG_THRESHOLD)
    table = table.with_own_words([t for t in tags if is_searchable(t) and t not in known.ids])

    tokens = [[_cut(text, table.lexicon) for text in example.captions] for example in examples]
    text = [caption for item in corpus.train for caption in tokens[item]]
    frequent = table.lexicon.unknown(frequent_words(text, recipe.keywords.threshold))
    content = [word for word in frequent if is_content_word(word) and not word.startswith("“")]
    if base:
        nouns = [word for word in content if word_class(word) == "noun" and is_searchable(word)]
        table = table.with_own_words([noun for noun in nouns if noun not in known.ids])
    kinds = {word: word_class(word) for word in table.lexicon.unknown(content)}
    table = table.with_concepts(
        [Concept([word], kind if kind in PLAIN_WORDS else "noun") for word, kind in kinds.items()]
    )

    copied = table.lexicon.copied
    pointed = [[POINTERS[0] if w in copied or w[0] == "“" else w for w in words] for words in text]
    vocabulary = build_vocabulary(pointed, recipe.vocabulary_threshold, known)
    vocabulary.doubles = [word for word in vocabulary.doubles if word not in POINTERS]
    vocabulary.never_last = [word for word in vocabulary.never_last if word not in POINTERS]
    names = [concept.name for concept in table.concepts]
    return dataclasses.replace(corpus, tokens=tokens, vocabulary=vocabulary, keywords=names), table


def take_voices(corpus: Corpus, voices: Mapping[str, float]) -> Array:
    """[items, VOICES], from the tags that name a voice, which are then removed.

    An item that has none is in the voice that the model writes.
    """
    rows = []
    for example in corpus.photos + corpus.sentences:
        own = {name: name in example.tags for name in voices}
        rows.append(voice(own if any(own.values()) else voices))
        example.tags = [tag for tag in example.tags if tag not in voices]
    return np.array(rows)


def _cut(text: str, lexicon: Lexicon) -> list[str]:
    return segment(without_full_stop(text), lexicon)[:MAX_TOKENS]
