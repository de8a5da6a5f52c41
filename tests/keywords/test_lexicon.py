"""The lexicon, and sentences cut by it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhcap.keywords.lexicon import KINDS, THINGS, shipped_lexicon
from zhcap.keywords.segmenting import segment
from zhcap.text.grammar import is_searchable

LEXICON = shipped_lexicon()
THING_WORDS = [word for c in LEXICON.concepts if c.kind in THINGS for word in c.words]


def test_every_concept_is_complete_and_each_word_has_one():
    words = [word for concept in LEXICON.concepts for word in concept.words]
    assert len(words) == len(set(words))
    assert sum(concept.kind in THINGS for concept in LEXICON.concepts) >= 4000
    for number, concept in enumerate(LEXICON.concepts):
        assert concept.kind in KINDS and concept.english
        assert (
            not concept.broader
            or LEXICON.concepts[LEXICON.lineage(number)[1]].name == concept.broader
        )


def test_broader_terms_lead_up():
    names = [LEXICON.concepts[n].name for n in LEXICON.lineage(LEXICON.number["金毛"])]
    assert names == ["金毛犬", "狗", "动物"]
    assert not LEXICON.related(LEXICON.number["金毛犬"], LEXICON.number["猫"])


@pytest.mark.parametrize(
    "cut",
    [
        "一 匹 马 站 在 草地 上",
        "一 盘 麻婆豆腐",
        "两 只 猫 躺 在 床 上",
        "一 块 写 着 “五岳 的 狗” 的 石碑",
        "一 个 三明治",
    ],
)
def test_a_word_of_the_lexicon_is_one_token(cut):
    tokens = cut.replace("“五岳 的 狗”", "“五岳的狗”").split()
    assert segment("".join(tokens), LEXICON) == tokens


@given(st.lists(st.sampled_from([*THING_WORDS, *"的在上一只两站，“”"]), max_size=12))
def test_cutting_loses_nothing(words):
    text = "".join(words).replace("，", ",")
    assert "".join(segment(text, LEXICON)) == text


def test_only_words_that_people_search_for_are_keywords():
    assert not any(map(is_searchable, ["和", "有", "两只", "一群", "坐在", "站", "床上", "草地上"]))
    assert all(map(is_searchable, ["狗", "草地", "滑雪", "上海", "圆形", "红色"]))
