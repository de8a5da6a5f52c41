"""Cut a sentence so that each word of the lexicon is one token.

A segmenter does not know the lexicon: it cuts 麻婆豆腐 in two, and glues 马 to 站 in 一匹马站在.
"""

import re
from collections.abc import Iterator

import rjieba

from zhcap.keywords.lexicon import Lexicon
from zhcap.text.forms import normalize, unsegment
from zhcap.text.grammar import MEASURE_WORDS

_QUOTED = re.compile("(“[^“”]+”)")
_COUNTED = re.compile(f"([一两三四五六七八九十几])([{MEASURE_WORDS}])")
# A colour or size before a noun; a place or posture after it.
_AFFIXED = re.compile("([大小黑白红黄绿蓝棕灰深浅淡骑]?)(.+?)([上中里下旁边前内站坐躺趴]?)")
_SURE_LENGTH, _LONGEST = 3, 10  # Three characters seldom spell a word by chance.


def segment(text: str, lexicon: Lexicon) -> list[str]:
    """Writing in quotation marks is one token too."""
    tokens: list[str] = []
    for part in _QUOTED.split(unsegment(normalize(text))):
        tokens += [part] if _QUOTED.fullmatch(part) else _long_words_first(part, lexicon.copied)
    return tokens


def _long_words_first(text: str, known: set[str]) -> list[str]:
    """Forward maximum matching for the long words, and jieba for what lies between them."""
    tokens: list[str] = []
    rest = start = 0
    while start < len(text):
        ends = range(min(start + _LONGEST, len(text)), start + _SURE_LENGTH - 1, -1)
        if end := next((end for end in ends if text[start:end] in known), 0):
            tokens += [*_by_dictionary(text[rest:start], known), text[start:end]]
            rest = end
        start = end or start + 1
    return tokens + _by_dictionary(text[rest:], known)


def _by_dictionary(text: str, known: set[str]) -> list[str]:
    tokens: list[str] = []
    for word in rjieba.cut(text, False):  # Without guessing at new words.
        for piece in _unglued(word, known) if word != " " else ():
            if tokens and len(tokens[-1] + piece) == 2 and tokens[-1] + piece in known:
                tokens[-1] += piece
            else:
                tokens.append(piece)
    return tokens


def _unglued(word: str, known: set[str]) -> Iterator[str]:
    if word in known:
        yield word
    elif (counted := _COUNTED.match(word)) and word[2:] in ("", *known.intersection([word[2:]])):
        yield from filter(None, (*counted.groups(), word[2:]))
    elif word[:-1] in known and (affixed := _AFFIXED.fullmatch(word)) and affixed[3]:
        yield from (word[:-1], word[-1])
    elif (affixed := _AFFIXED.fullmatch(word)) and affixed[2] in known:
        yield from filter(None, affixed.groups())
    else:
        yield word
