"""One written form for each sentence, however it was typed or segmented."""

import re
import unicodedata
from collections.abc import Iterable

HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
LATIN = "0-9A-Za-z\u00c0-\u024f"

_INVISIBLE = re.compile("[\u200b-\u200d\u2060\ufeff]")
_STRAY_SPACE = re.compile(f"(?<![{LATIN}]) | (?![{LATIN}])")
_NARROW_MARK = re.compile(r"(?<!\d)[,:]|[,:](?!\d)|[;!?()]")
_HAS_LETTER = re.compile(r"[^\W_]")


def normalize(text: str) -> str:
    """Full-width letters, digits and marks become half-width, and white space one blank."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).split())


def unsegment(text: str) -> str:
    """Chinese needs a space only between two Latin words or numbers."""
    return _STRAY_SPACE.sub("", text) if " " in text else text


def join(words: Iterable[str]) -> str:
    text = unsegment(" ".join(words))
    if not HAN.search(text):
        return text
    return _NARROW_MARK.sub(lambda mark: chr(ord(mark[0]) + 0xFEE0), text)


def sentence(words: Iterable[str]) -> str:
    text = join(words).rstrip("，、；：")
    return text + "。" if HAN.search(text) and text[-1] not in "。！？" else text


def is_punctuation(token: str) -> bool:
    return not (token.isalnum() or _HAS_LETTER.search(token))
