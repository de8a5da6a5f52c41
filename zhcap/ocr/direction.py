"""Plaques and inscriptions run from right to left, and a recogniser reads 頤和園 as 園和頤."""

from zhcap.text.forms import HAN
from zhcap.text.scripts import to_simplified

_LONGEST = 6


def in_reading_order(text: str) -> str:
    """Reversed, if it is made of dictionary words that way, and has none as it stands."""
    if not 2 < len(text) <= _LONGEST or len(HAN.findall(text)) < len(text):
        return text
    return text[::-1] if not _in_words(text) and _in_words(text[::-1]) == len(text) else text


def _in_words(text: str) -> int:
    """How many of its characters belong to words of two or more."""
    import rjieba  # Slow to import, and most photos have no writing.

    return sum(len(word) for word in rjieba.cut(to_simplified(text), False) if len(word) > 1)
