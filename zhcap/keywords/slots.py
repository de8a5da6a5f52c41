"""Slots: the keywords that a copying decoder is offered, each with what helps to use it.

The decoder writes a keyword by pointing at its slot, so it needs no token of its own for the
word. It knows the word by its embedding, its characters, its measure word and its kind.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zhcap.common.arrays import Array
from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.lexicon import KINDS
from zhcap.keywords.tags import Tags
from zhcap.text.grammar import word_class

CHARACTERS = 8192  # Characters are hashed into so many rows; row 0 stands for none.
# The columns of a slot's row. Its concept's embedding follows them.
SPELLING, KIND, EVIDENCE, TOKEN, COLUMNS = slice(0, 4), 4, slice(5, 10), 10, 11
FILLED, MAIN, REQUIRED = 5, 7, 8
# The decoder is told how long a caption to write. Each class starts at so many characters.
LENGTHS = (0, 8, 20, 29, 50)
DETAILED = 3  # With its full stop, such a caption has 30 characters or more.
VOICES = 4  # It is also told whose wording to imitate; see `TaggerSettings.voices`.
STYLE = len(LENGTHS) + VOICES


class Slot(NamedTuple):
    word: str
    concept: int | None  # None for a word that the lexicon lacks.
    present: float = 1.0
    main: float = 0.0
    required: bool = False
    named: bool = False  # The word is a proper name, which takes no count: 咪咪, not 一只咪咪.


def tagged_slots(table: ConceptTable, tags: Tags, chosen: Sequence[int]) -> list[Slot]:
    present, main = tags.present[chosen].tolist(), tags.main[chosen].tolist()
    return [
        Slot(table.concepts[number].name, number, max(evidence), evidence[1])
        for number, *evidence in zip(chosen, present, main, strict=True)
    ]


def slot_rows(
    table: ConceptTable, ids: Mapping[str, int], photos: Sequence[Sequence[Slot]], count: int
) -> Array:
    """[photos, count, COLUMNS + D], in which rows of zeros are empty slots.

    A word of the decoder's own vocabulary, `ids`, brings its token, and so what is known of it.
    """
    rows = np.zeros((len(photos), count, COLUMNS + table.embeddings.shape[1]), np.float32)
    for own, slots in zip(rows, photos, strict=True):
        for row, slot in zip(own, slots, strict=False):
            evidence = 1, slot.present, slot.main, slot.required, slot.named
            if slot.concept is None:
                kind = "writing" if slot.word.startswith("“") else word_class(slot.word)
                spelling = slot.word[0], slot.word[-1], "", ""
            else:
                concept = table.concepts[slot.concept]
                kind, word = concept.kind, concept.name if slot.named else slot.word
                spelling = word[0], word[-1], concept.measure[:1], concept.broader[-1:]
                row[COLUMNS:] = table.embeddings[slot.concept]
            token = 0 if slot.named else ids.get(slot.word, 0)
            row[:COLUMNS] = *map(_hashed, spelling), KINDS.index(kind), *evidence, token
    return rows


def length_class(characters: int) -> int:
    return bisect_right(LENGTHS, characters) - 1


def voice(shares: Mapping[str, float]) -> Array:
    """[VOICES], in the order of their names."""
    return np.array([*(shares[name] for name in sorted(shares)), *[0] * VOICES][:VOICES], "f4")


def with_style(photos: Array, lengths: Array | int, voices: Array) -> Array:
    """Photos' features [B, D] → [B, D + STYLE], with the length and voice wanted of each."""
    one_hot = np.eye(len(LENGTHS), dtype=np.float32)[np.broadcast_to(lengths, len(photos))]
    return np.concatenate([photos, one_hot, np.broadcast_to(voices, (len(photos), VOICES))], 1)


def _hashed(character: str) -> int:
    return 1 + ord(character) % (CHARACTERS - 1) if character else 0
