"""Simplified and Traditional characters, through OpenCC."""

import re
from functools import cache
from typing import Any

# OpenCC leaves 著 wherever it may begin a rare word, as in 穿著白色. These are the common ones.
_PARTICLE = re.compile("(?<![显名土原卓巨专编昭])著(?![名作称者])")


def to_traditional(text: str) -> str:
    """In Taiwan's standard forms; OpenCC's own (爲, 裏) are ones that few people write."""
    return _converter("s2tw").convert(text)


def to_simplified(text: str) -> str:
    """Text that is Simplified already stays as it is."""
    if not any(map(_is_traditional, text)):
        return text
    return _PARTICLE.sub("着", _converter("tw2s").convert(text)).replace("揹", "背")


@cache
def _is_traditional(character: str) -> bool:
    # To OpenCC, 么 is Taiwan's form of 幺; in a caption it is the Simplified 么 of 什么.
    changes = _converter("tw2s").convert(character) != character
    return character in "著揹" or (changes and character != "么")


@cache
def _converter(name: str) -> Any:
    from opencc import OpenCC

    return OpenCC(name)
