"""Simplified and Traditional characters, through OpenCC."""

from functools import cache
from typing import Any


def to_traditional(text: str) -> str:
    """In Taiwan's standard forms; OpenCC's own (爲, 裏) are ones that few people write."""
    return _converter("s2tw").convert(text)


def to_simplified(text: str) -> str:
    return _converter("tw2s").convert(text)


@cache
def _converter(name: str) -> Any:
    from opencc import OpenCC

    return OpenCC(name)
