"""Text as the tokens of SQLite's full-text index.

Each Chinese character is a token, and a word is looked up as a phrase of them. So a word matches
whatever its length, and however a segmenter would have cut the text around it.
"""

import os
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

import rjieba

from zhcap.text.forms import HAN, normalize
from zhcap.text.scripts import to_simplified

HEADINGS = 3  # So many of a picture's lines count as prominent.
_UNSPACED = f"{HAN.pattern[1:-1]}\u3040-\u30ff\uac00-\ud7af"  # With kana and Hangul.
_TOKEN = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
_BREAK = " ¶ "  # No phrase spans it.
_ALONE = "字"  # 猫字 is the token of 猫 as a word by itself, and not a part of 熊猫.


class Words(NamedTuple):
    """The columns of the full-text index."""

    own: str  # Names and notes.
    heading: str
    body: str


def tokens(text: str) -> list[str]:
    """Without regard to script, case, width, accents or punctuation."""
    plain = _ACCENT.sub("", unicodedata.normalize("NFD", _simplified(text).casefold()))
    return _TOKEN.findall(unicodedata.normalize("NFC", plain))


def spellings(text: str) -> list[str]:
    """The phrases that count as this text. One that ends in `*` is a prefix."""
    parts = tokens(text)
    if len(parts) == 1 and HAN.match(parts[0]):
        return [parts[0] + _ALONE]
    phrases = [" ".join(parts)] if parts else []
    is_latin = [part.isascii() and part.isalpha() for part in parts]
    if len(parts) > 1 and all(is_latin):  # A recogniser often loses the spaces.
        phrases.append("".join(parts))
    is_open = bool(parts) and is_latin[-1] and len(parts[-1]) > 4
    return [phrase + "*" * is_open for phrase in phrases]


def expression(phrases: Iterable[str], columns: str) -> str:
    """Tokens hold only letters and digits, so nothing in a query can act as FTS5 syntax."""
    quoted = (f'"{phrase.rstrip("*")}"{"*" * phrase.endswith("*")}' for phrase in phrases)
    return f"{{{columns}}}: ({' OR '.join(quoted)})"


def has_phrase(line: str, phrases: Iterable[str]) -> bool:
    return any(f" {phrase} ".replace("* ", "") in _searched(line) for phrase in phrases)


def names_of(image: str) -> tuple[str, list[str]]:
    """A file's name and its folders', nearest first, but for the home folder and those above."""
    path, home = PurePath(_readable(image)), PurePath(os.path.expanduser("~"))
    folder = path.parent.relative_to(home if path.is_relative_to(home) else path.anchor)
    return path.stem, list(reversed(folder.parts))


def words_of(image: str, notes: list[str], text: list[str]) -> Words:
    name, folders = names_of(image)
    return Words(
        _column([name, *folders, *notes], _BREAK),
        _column(text[:HEADINGS], " "),
        _column(text[HEADINGS:], " "),  # A sentence runs on from one line to the next.
    )


@lru_cache(1024)
def _searched(line: str) -> str:
    return f" {_column([line], ' ')} "


def _column(lines: list[str], separator: str) -> str:
    extras = filter(None, map(_extras, lines))
    return _BREAK.join([separator.join(map(_indexed, lines)), *extras])


@lru_cache(1024)  # A folder's name comes again with each of its photos.
def _indexed(line: str) -> str:
    return " ".join(tokens(line))


@lru_cache(1024)
def _extras(line: str) -> str:
    """Its one-character words, and the parts of a word such as ChristmasParty."""
    words = rjieba.cut(_simplified(line), False) if HAN.search(line) else []
    bare = (word.lstrip("小大老") or word for word in words)
    extras = [word + _ALONE for word in bare if len(word) == 1 and HAN.match(word)]
    return " ".join(extras + (tokens(_HUMP.sub(" ", line)) if _HUMP.search(line) else []))


def _simplified(text: str) -> str:
    return text if text.isascii() else to_simplified(normalize(text))


def _readable(path: str) -> str:
    """Names that were unzipped from a Chinese Windows archive are often in GBK."""

    def decoded(name: str) -> str:
        is_text = not any("\ud800" <= character <= "\udfff" for character in name)
        return name if is_text else os.fsencode(name).decode("gb18030", "replace")

    return path if path.isascii() else os.sep.join(map(decoded, path.split(os.sep)))
