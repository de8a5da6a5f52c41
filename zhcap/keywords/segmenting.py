"""Cut a sentence so that each word of the lexicon is one token.

A segmenter does not know the lexicon: it cuts 麻婆豆腐 in two, and glues 马 to 站 in 一匹马站在.
"""

import re
from functools import lru_cache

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
        tokens += [part] if _QUOTED.fullmatch(part) else _long_words_first(part, lexicon)
    return tokens


def _long_words_first(text: str, lexicon: Lexicon) -> list[str]:
    """Forward maximum matching for the long words, and jieba for what lies between them."""
    tokens: list[str] = []
    rest, beginnings = 0, lexicon.beginnings
    for start in range(len(text) - _SURE_LENGTH + 1):
        if start < rest or text[start : start + _SURE_LENGTH] not in beginnings:
            continue
        ends = range(min(start + _LONGEST, len(text)), start + _SURE_LENGTH - 1, -1)
        if end := next((end for end in ends if text[start:end] in lexicon.copied), 0):
            tokens += [*_by_dictionary(text[rest:start], lexicon), text[start:end]]
            rest = end
    return tokens + _by_dictionary(text[rest:], lexicon)


def _by_dictionary(text: str, lexicon: Lexicon) -> list[str]:
    tokens: list[str] = []
    for word in rjieba.cut(text, False):  # Without guessing at new words.
        for piece in _unglued(word, lexicon) if word != " " else ():
            if tokens and len(pair := tokens[-1] + piece) == 2 and pair in lexicon.copied:
                tokens[-1] += piece
            else:
                tokens.append(piece)
    return tokens


@lru_cache(maxsize=65_536)
def _unglued(word: str, lexicon: Lexicon) -> tuple[str, ...]:
    known = lexicon.copied
    if word in known:
        return (word,)
    if (counted := _COUNTED.match(word)) and word[2:] in ("", *known.intersection([word[2:]])):
        return tuple(filter(None, (*counted.groups(), word[2:])))
    affixed = _AFFIXED.fullmatch(word)
    if affixed and affixed[3] and word[:-1] in known:
        return word[:-1], word[-1]
    return tuple(filter(None, affixed.groups())) if affixed and affixed[2] in known else (word,)
