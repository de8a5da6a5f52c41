"""What a user asks a caption to say, leave out or call by name, worked into its keywords."""

from collections.abc import Sequence
from typing import NamedTuple

from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.lexicon import Lexicon
from zhcap.keywords.slots import Slot, tagged_slots
from zhcap.keywords.tags import Tags
from zhcap.text.grammar import is_proper_name
from zhcap.text.scripts import to_simplified
from zhcap.text.vocabulary import POINTERS

_MISTAKEN = ("dish", "food", "produce", "plant", "building", "landmark")
_SURE_SUBJECT = 0.3  # From this probability on, the decoder is told that it must name it.


class Steering(NamedTuple):
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()  # With their synonyms.
    subject_name: str = ""  # It is one of `include`.
    names: tuple[tuple[str, str], ...] = ()  # (猫, 咪咪)
    detailed: bool = False


UNSTEERED = Steering()


def excluded_concepts(lexicon: Lexicon, exclude: Sequence[str]) -> list[int]:
    """Those whose name holds an excluded word, and every kind of an excluded thing."""
    if not exclude:
        return []
    kinds = [
        n
        for word in exclude
        if word in lexicon.number
        for n in lexicon.subtree(lexicon.number[word])
    ]
    return kinds + [n for n, c in enumerate(lexicon.concepts) if any(w in c.name for w in exclude)]


def steered_slots(
    table: ConceptTable, tags: Tags, chosen: Sequence[int], steering: Steering
) -> list[Slot]:
    """The included words come first, so that they are the same pointers for every photo."""
    lexicon = table.lexicon
    slots = tagged_slots(table, tags, chosen)
    subject = slots[0] = slots[0]._replace(required=slots[0].main > _SURE_SUBJECT)
    slots = [slot for slot in slots if slot.present > 0]  # Even the subject may be excluded.
    included = []
    for word in steering.include:
        number = lexicon.number.get(word, lexicon.number.get(to_simplified(word)))
        is_name = word == steering.subject_name or (
            number is None and not steering.subject_name and _can_name(lexicon, subject, word)
        )
        if is_name and subject in slots:
            slots.remove(subject)
            included.append(subject._replace(word=word, required=True, named=True))
            continue
        number = _head(lexicon, slots, word) if number is None else number
        # The user's word replaces the tagger's for the same thing, or for its main colour.
        same = [s for s in slots if number is not None and _same_role(lexicon, s, number)]
        if not same and subject in slots and _corrects(lexicon, subject, number):
            same = [subject]
        if not same and len(word) > 1 and (whole := [s for s in slots if word in s.word]):
            slots.remove(whole[0])  # 停车标志 already has 标志.
            included.append(whole[0]._replace(required=True))
            continue
        slots = [slot for slot in slots if slot not in same and slot.word != word]
        main = max((slot.main for slot in same), default=0.0)
        included.append(Slot(word, number, main=main, required=True))

    for thing, name in steering.names:
        for place, slot in enumerate(slots):
            if slot.concept is not None and lexicon.number[thing] in lexicon.lineage(slot.concept):
                slots[place] = slot._replace(word=name, required=True, named=True)
                break
    if any(slot.named and slot.concept == subject.concept for slot in included + slots):
        slots = [slot for slot in slots if _kind(lexicon, slot) != "count"]  # Never 两只咪咪.
    return (included + slots)[: len(POINTERS)]


def _head(lexicon: Lexicon, slots: Sequence[Slot], word: str) -> int | None:
    """The thing that ends a phrase, if the tagger saw it too: 猫 in 小花猫, but not 手 in 选手."""
    endings = (word[first:] for first in range(1, len(word)))
    numbers = (lexicon.number[ending] for ending in endings if ending in lexicon.copied)
    return next((n for n in numbers if any(_same_role(lexicon, s, n) for s in slots)), None)


def _corrects(lexicon: Lexicon, subject: Slot, number: int | None) -> bool:
    """Where look-alikes abound, one that the tagger missed is the subject's right name."""
    kind = _kind(lexicon, subject)
    return number is not None and kind == lexicon.concepts[number].kind and kind in _MISTAKEN


def _can_name(lexicon: Lexicon, subject: Slot, word: str) -> bool:
    return _kind(lexicon, subject) in ("animal", "person") and is_proper_name(word)


def _same_role(lexicon: Lexicon, slot: Slot, number: int) -> bool:
    assert slot.concept is not None
    kind = lexicon.concepts[number].kind
    rival = kind in ("colour", "count") and kind == _kind(lexicon, slot) and slot.main > 0.5
    return rival or lexicon.related(slot.concept, number)


def _kind(lexicon: Lexicon, slot: Slot) -> str:
    return "" if slot.concept is None else lexicon.concepts[slot.concept].kind
