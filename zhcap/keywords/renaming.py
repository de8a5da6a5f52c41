"""Let a decoder that cannot copy keywords name what it has no word for.

It calls a hippo by the nearest word that it knows, such as 大象. That word holds the place and
the grammar for any other of its family, so the right one can be put in afterwards. Models that
were tuned from the built-in model of 0.2.0 depend on this.
"""

import re
from collections.abc import Sequence

import numpy as np

from zhcap.common.arrays import Array, unit
from zhcap.keywords.open_vocabulary import OpenVocabulary

# A photo shows many of these at once, or the plain word is already right.
_NEVER_SWAPPED = ["", *"colour person action medium breed nature clothing accessory".split()]
_NUMBER, _MEASURE = r"[一两二三四五六七八九十几\d]+", "[只头匹条辆列架艘台座棵把]"
_COUNTED = re.compile(f"({_NUMBER}){_MEASURE}")
_GLUED = re.compile(f"({_NUMBER}{_MEASURE}|骑)?(.+?)([站坐躺趴蹲走跑停在里上旁])?")
_LEAST_PROBABILITY, _LIKELY = 0.05, 0.3
_LEAD = 0.012  # How much more like the photo a new word must be than a known one, as a cosine.


def rename(
    vocabulary: OpenVocabulary,
    words: Sequence[str],
    photo: Array,
    probability: Array,
    keep: Sequence[str],
) -> list[str]:
    """Put each clearly seen new thing in the place of the word of its family that it outdoes."""
    table, family = vocabulary.table, vocabulary.family
    cosine = np.einsum("cd,d->c", table.embeddings, unit(photo))
    words = [
        part for word in words for part in ([word] if word in keep else _parts(vocabulary, word))
    ]
    is_new = ~vocabulary.is_trained & ~np.isin(family, _NEVER_SWAPPED)
    seen = np.flatnonzero(is_new & (probability >= _LEAST_PROBABILITY)).tolist()
    for new in sorted(seen, key=lambda concept: -cosine[concept]):
        kin = family == family[new]
        numbers = (table.lexicon.number.get(word) for word in words)
        said = {place: n for place, n in enumerate(numbers) if n is not None and kin[n]}
        if not said or new in said.values() or cosine[new] < cosine[kin].max():
            continue
        old = min(said.values(), key=lambda concept: cosine[concept])
        # The less likely the new thing, the further it must lead.
        if cosine[new] - cosine[old] >= _LEAD * (1 if probability[new] >= _LIKELY else 2.5):
            for place in (p for p, n in said.items() if n == old and words[p] not in keep):
                words[place] = table.concepts[new].name
                _set_measure_word(words, place, table.concepts[new].measure)
    return words


def _parts(vocabulary: OpenVocabulary, word: str) -> list[str]:
    """jieba glues some nouns to a neighbour: 几匹马, and 马站 in 一匹马站在."""

    def family_of(noun: str) -> str:
        number = vocabulary.table.lexicon.number.get(noun)
        return "" if number is None else vocabulary.family[number]

    before, noun, after = _GLUED.fullmatch(word).groups("")  # type: ignore[union-attr]
    # Only the living stand: 车站 is a station.
    is_station = after == "站" and family_of(noun) not in ("animal", "person")
    if family_of(word) or not family_of(noun) or is_station:
        return [word]
    return [part for part in (before, noun, after) if part]


def _set_measure_word(words: list[str], place: int, measure: str) -> None:
    """一辆公交车 → 一列火车."""
    for before in range(place - 1, max(place - 6, -1), -1):
        if count := _COUNTED.fullmatch(words[before]):
            if measure and measure != "些":
                words[before] = count[1] + measure
            return
        if words[before] in ("在", "和", "有", ","):
            return
