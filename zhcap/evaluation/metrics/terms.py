"""A sentence's content words, each as the usual one among its synonyms."""

from functools import lru_cache

from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.keywords.segmenting import segment
from zhcap.text.grammar import MEASURE_WORDS, is_content_word
from zhcap.text.scripts import to_simplified

_NUMERALS = frozenset("一二两三四五六七八九十几这那")
_ENDINGS = "着在了过有住们上中里下旁边前内"
# A verb or quality that the dictionary joins to its noun, as in 戴帽子 and 花猫.
_GLUED = "戴穿玩骑打踢遛看吃喝开划拿坐放花灰野幼"
_NO_CONTENT = frozenset("起来 出来 下来 过来 东西 包括 一起".split())
# The lexicon is of things, so it lacks the everyday verbs.
_VERBS = """
跑步,跑,飞奔,跑动,狂奔 跳跃,跳,跳起,跃起,跃 游泳,游 睡觉,睡 玩,玩耍,嬉戏,嬉闹,玩闹
走,行走,走路,步行 站,站立 躺,卧 看,望,盯,注视,观看,看向,望向 飞,飞行,飞翔 拿,握,手持,手拿
停,停放,停靠 行驶,驶 叼,咬,衔 穿,身穿,身着 笑,微笑 爬,攀爬 放,摆,摆放,放置,盛放
"""
_USUAL_VERB = {word: group.split(",")[0] for group in _VERBS.split() for word in group.split(",")}


def terms(text: str) -> list[str]:
    words = segment(to_simplified(text).replace("“", " ").replace("”", " "), shipped_lexicon())
    return [
        term
        for before, word in zip(["", *words], words, strict=False)
        if not (before in _NUMERALS and word in MEASURE_WORDS)  # The 头 of 一头牛 is no head.
        for term in _terms_of(word)
    ]


@lru_cache(maxsize=65_536)
def _terms_of(word: str) -> tuple[str, ...]:
    lexicon = shipped_lexicon()
    stem = word[:-1] if len(word) > 1 and word[-1] in _ENDINGS else word
    # 黑 is 黑色, and the 桌 of 桌上 is 桌子.
    forms = (_USUAL_VERB.get(form, form) for form in (word, stem, f"{word}色", f"{stem}子"))
    number = next((lexicon.number[form] for form in forms if form in lexicon.number), None)
    if number is not None and lexicon.concepts[number].kind != "activity":
        return () if lexicon.concepts[number].kind == "count" else (lexicon.concepts[number].name,)
    usual = _USUAL_VERB.get(word) or _USUAL_VERB.get(stem, stem)
    usual = usual if number is None else lexicon.concepts[number].name
    thing = lexicon.number.get(usual[1:].removeprefix("着")) if usual[0] in _GLUED else None
    if thing is not None and lexicon.concepts[thing].kind != "activity":
        return *_terms_of(usual[0]), lexicon.concepts[thing].name  # 骑马, to match 骑着一匹马.
    says_something = is_content_word(word) and is_content_word(usual) and word not in _NO_CONTENT
    return (usual.lower(),) if number is not None or says_something else ()
