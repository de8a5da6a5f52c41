"""The little that zhcap knows about word classes, from jieba's dictionary."""

import re
from functools import lru_cache
from types import ModuleType

from zhcap.text.forms import is_punctuation

MEASURE_WORDS = (
    "个只头匹条辆列架艘台座棵把张位名群对双件块片盘碗杯瓶朵束根支颗幅间排本串顶扇盏栋株份堆些"
    "面盆盒枚部套层节场堵碟袋罐锅道尊"
)
# Nouns, verbs, adjectives, places, times, idioms, abbreviations and Latin words.
_CONTENT_TAGS = ("n", "v", "a", "s", "t", "i", "l", "j", "eng")
# Tagged as content, but they say nothing about a photo.
_EMPTY = frozenset(
    "有 是 着 上有 里有 放 放在 放着 正在 正 要 会 到 去 来 没有 进行 好 图片 照片 画面".split()
)
_NO_KEYWORD = re.compile(
    f"[一两三四五几].?[{MEASURE_WORDS}]|[站坐躺趴蹲停放摆挂靠走穿戴拿][在着有]?|.+[在着]"
    "|[床桌树墙地街路海水湖河手空山车船雪草门窗碗盘台身头背]+子?[上中里下旁边前内]"
)


def _jieba() -> ModuleType:
    """Importing it builds its dictionary, which a cold caption should not wait for."""
    import rjieba

    return rjieba


def is_content_word(word: str) -> bool:
    if word in _EMPTY or is_punctuation(word):
        return False
    tags = [tag for _, tag in _jieba().tag(word)]
    return tags[0] not in ("m", "q", "p") and any(tag.startswith(_CONTENT_TAGS) for tag in tags)


def is_searchable(word: str) -> bool:
    """Whether someone would search for it: no particle, count, bare posture or 床上."""
    return is_content_word(word) and not _NO_KEYWORD.fullmatch(word)


def is_proper_name(word: str) -> bool:
    """Such as 小明, 咪咪, 旺财, or a trigger word in Latin letters."""
    (_, tag), *rest = _jieba().tag(word)
    doubled = len(word) == 2 and word[0] == word[1]
    return not rest and (doubled or tag.startswith(("nr", "eng")) or not is_listed(word))


@lru_cache(maxsize=65_536)
def word_class(word: str) -> str:
    """`noun`, `verb`, `modifier` or `landmark`. What jieba does not know is likely a noun."""
    tag = _jieba().tag(word)[-1][1]
    if tag == "ns":
        return "landmark"
    if tag.startswith("v") and tag != "vn":
        return "verb"
    return "modifier" if tag in ("a", "ad", "b", "z", "d", "i", "l") else "noun"


def is_listed(word: str) -> bool:
    """Whether jieba's dictionary has it, unlike its HMM's guesses, such as 马站 in 一匹马站在."""
    return bool(_jieba().has_word(word))


def is_reduplication(token: str) -> bool:
    """Whether the token written twice is a word, like 狗狗, and not a slip, like 的的."""
    particle = token in "的地得了着在和与是有一"
    return not particle and (len(token) == 1 or is_listed(token * 2))
