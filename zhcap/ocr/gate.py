"""Which pictures to read. Reading costs several captions, and most photos have nothing to read."""

from functools import cache

from zhcap.common.arrays import Array
from zhcap.keywords.lexicon import shipped_lexicon

WORTH_READING = 0.5  # The probability of writing. benchmarks/writing.py shows what it costs.
# With every kind of each. All else that is flat, such as a chart or a ticket, has writing too.
_WRITTEN_ON = "牌子", "石碑"
_WORDLESS = (
    "画 抽象图案 壁纸 头像 怪物 太极图 渲染图 老照片 黑白照片 证件照 X光片 箭头 图标".split()
)
# Their large print is a name, a number or a message.
_PRIVATE = (
    "证件 银行卡 名片 聊天记录 电子邮件 登录页面 支付页面 快递单 化验单 处方 成绩单 简历".split()
)
_MAY_BE_PRIVATE = 0.2


def writing_probability(tags: Array) -> Array:
    """From the probabilities [..., concepts] of the shipped lexicon's concepts."""
    return tags[..., _with_writing()].max(-1)


def is_private(tags: Array) -> bool:
    return bool(tags[_kinds_of(*_PRIVATE)].max() > _MAY_BE_PRIVATE)


@cache
def _with_writing() -> list[int]:
    flat = {n for n, concept in enumerate(shipped_lexicon().concepts) if concept.kind == "picture"}
    return sorted(flat.difference(_kinds_of(*_WORDLESS)).union(_kinds_of(*_WRITTEN_ON)))


@cache
def _kinds_of(*words: str) -> list[int]:
    lexicon = shipped_lexicon()
    return [number for word in words for number in lexicon.subtree(lexicon.number[word])]
