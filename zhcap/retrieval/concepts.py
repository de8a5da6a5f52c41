"""The concepts of the lexicon that a query names, in Chinese or in English."""

import re
from functools import cache

from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.keywords.segmenting import segment
from zhcap.text.forms import HAN

_LONGEST_ENGLISH = 3  # Words.
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child"}


def concept_of(name: str) -> int | None:
    if HAN.search(name):
        return shipped_lexicon().number.get(name)
    name = re.sub("^(?:an?|the|any) ", "", name.lower())
    singulars = name, _IRREGULAR.get(name), name.removesuffix("s"), name.removesuffix("es")
    return next((_by_english()[form] for form in singulars if form in _by_english()), None)


def is_visible(name: str) -> bool:
    """Whether it names something that is known by its looks."""
    return concept_of(name) is not None


def named_in(text: str) -> list[tuple[str, int | None]]:
    """The text in pieces, each with its concept if it has one."""
    if HAN.search(text):
        return [(word, concept_of(word)) for word in segment(text, shipped_lexicon())]
    words, pieces = re.findall(r"[\w'-]+|\S", text), []
    while words:
        lengths = range(min(_LONGEST_ENGLISH, len(words)), 1, -1)
        length = next((n for n in lengths if is_visible(" ".join(words[:n]))), 1)
        name, words = " ".join(words[:length]), words[length:]
        pieces.append((name, concept_of(name)))
    return pieces


@cache
def _by_english() -> dict[str, int]:
    """Of the concepts that share a name, the broadest."""
    lexicon = shipped_lexicon()
    numbers = sorted(range(len(lexicon.concepts)), key=lambda n: -len(lexicon.lineage(n)))
    return {lexicon.concepts[n].english.lower(): n for n in numbers if lexicon.concepts[n].english}
