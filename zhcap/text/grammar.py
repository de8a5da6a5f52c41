"""The little that zhcap knows about word classes, from jieba's dictionary."""

import rjieba

from zhcap.text.forms import is_punctuation

# Nouns, verbs, adjectives, places, times, idioms, abbreviations and Latin words.
_CONTENT_TAGS = ("n", "v", "a", "s", "t", "i", "l", "j", "eng")
# Tagged as content, but they say nothing about a photo.
_EMPTY = frozenset(
    "有 是 着 上有 里有 放 放在 放着 正在 正 要 会 到 去 来 没有 进行 好 图片 照片 画面".split()
)


def is_content_word(word: str) -> bool:
    if word in _EMPTY or is_punctuation(word):
        return False
    tags = [tag for _, tag in rjieba.tag(word)]
    return tags[0] not in ("m", "q", "p") and any(tag.startswith(_CONTENT_TAGS) for tag in tags)


def is_listed(word: str) -> bool:
    """Whether jieba's dictionary has it, unlike its HMM's guesses, such as 马站 in 一匹马站在."""
    return bool(rjieba.has_word(word))


def is_reduplication(token: str) -> bool:
    """Whether the token written twice is a word, like 狗狗, and not a slip, like 的的."""
    particle = token in "的地得了着在和与是有一"
    return not particle and (len(token) == 1 or is_listed(token * 2))
