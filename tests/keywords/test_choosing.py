"""Which of the tagger's concepts are named, and what a user's wishes make of them."""

import numpy as np
import pytest

from zhcap.captioning.options import CaptionOptions
from zhcap.errors import UsageError
from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.keywords.steering import excluded_concepts, steered_slots
from zhcap.keywords.tags import Chooser, Tags

LEXICON = shipped_lexicon()
TABLE = ConceptTable(
    LEXICON.concepts, np.random.default_rng(0).normal(size=(len(LEXICON.concepts), 256))
)
CHOOSER = Chooser(TABLE, specific=0.6)


def tags(main, **present):
    found = Tags(*np.zeros((2, len(LEXICON.concepts))))
    for word, share in main.items():
        found.main[LEXICON.lineage(LEXICON.number[word])] += share
    for word, probability in present.items():
        found.present[LEXICON.lineage(LEXICON.number[word])] = probability
    return found


def names(numbers):
    return [LEXICON.concepts[number].name for number in numbers]


def slots(found, **options):
    steering = CaptionOptions(**options).steering(TABLE)
    for probabilities in found:
        probabilities[excluded_concepts(LEXICON, steering.exclude)] = 0
    return steered_slots(TABLE, found, CHOOSER.choose(found, 0.35, 12), steering)


@pytest.mark.parametrize(
    ("main", "subject"),
    [
        ({"狨猴": 0.9, "松鼠猴": 0.05}, "狨猴"),
        ({"狨猴": 0.45, "松鼠猴": 0.4}, "猴子"),
        ({"狐狸": 0.4, "狼": 0.3, "浣熊": 0.3}, "狐狸"),
        (dict.fromkeys(["狐狸", "狼", "浣熊", "獾", "熊", "鹿"], 0.16), "动物"),
    ],
)
def test_close_kinds_give_their_broader_term(main, subject):
    assert names([CHOOSER.subject(tags(main))]) == [subject]


def test_each_thing_is_offered_once_with_the_subjects_colour():
    found = tags({"橘猫": 0.9, "橙色": 0.8, "两": 0.2}, 橘猫=0.9, 沙发=0.8, 枕头=0.2)
    assert names(CHOOSER.choose(found, 0.35, 12)) == ["橘猫", "橙色", "沙发"]


def test_no_keyword_is_a_count_or_repeats_another():
    found = tags({"橘猫": 0.9, "两": 0.9}, 橘猫=0.9, 金毛犬=0.7, 室内=0.9, 两=0.9)
    assert set(names(np.flatnonzero(CHOOSER.searchable(found)))) == {"橘猫", "金毛犬", "狗"}


@pytest.mark.parametrize("asked", ["飞机,天空", "飛機，天空", "“飞机”、“天空”"])
def test_excluded_words_are_read_as_people_type_them(asked):
    assert {"飞机", "天空"} <= set(CaptionOptions(exclude=[asked]).steering(None).exclude)


def test_an_excluded_thing_takes_its_synonyms_and_kinds_with_it():
    assert "男士" in CaptionOptions(exclude=["男人"]).steering(None).exclude
    offered = slots(tags({"金毛犬": 0.9}, 金毛犬=0.9, 草地=0.8), exclude=["小狗"])
    assert [slot.word for slot in offered] == ["动物", "草地"]
    with pytest.raises(UsageError, match="both included and excluded"):
        CaptionOptions(include=["男士"], exclude=["男人"]).steering(None)


def test_an_included_word_comes_first_and_replaces_the_taggers_name_for_the_thing():
    offered = slots(tags({"金毛犬": 0.9}, 草地=0.8), include=["小狗,奔跑"])
    assert [(s.word, s.required) for s in offered] == [
        ("小狗", True),
        ("奔跑", True),
        ("草地", False),
    ]
    assert offered[0].main == pytest.approx(0.9)


def test_another_dish_corrects_the_subject_and_another_animal_joins_it():
    assert [s.word for s in slots(tags({"红烧肉": 0.9}), include=["回锅肉"])] == ["回锅肉"]
    assert [s.word for s in slots(tags({"金毛犬": 0.9}), include=["猫"])] == ["猫", "金毛犬"]


def test_a_word_within_a_keyword_is_included_by_that_keyword():
    (slot,) = slots(tags({"停车标志": 0.9}), include=["标志"])
    assert (slot.word, slot.required) == ("停车标志", True)


@pytest.mark.parametrize(("subject", "colour"), [("白狼", "白色"), ("红烧肉", "棕色")])
def test_no_colour_is_offered_for_a_dish_or_a_name_that_has_it(subject, colour):
    assert names(CHOOSER.choose(tags({subject: 0.9, colour: 0.9}), 0.35, 12)) == [subject]


def test_a_phrase_stands_for_the_thing_that_ends_it_only_if_that_is_seen():
    phrase, *others = slots(tags({"自行车": 0.9}, 草地=0.8), include=["破旧的自行车"])
    assert (phrase.word, names([phrase.concept])) == ("破旧的自行车", ["自行车"])
    assert [slot.word for slot in others] == ["草地"]
    assert slots(tags({"自行车": 0.9}), include=["新手"])[0].concept is None


@pytest.mark.parametrize(
    "asked", [{"include": ["咪咪"]}, {"name": ["咪咪"]}, {"name": ["猫=咪咪"]}]
)
def test_a_name_stands_for_the_subject_and_takes_no_count(asked):
    named, *others = slots(tags({"橘猫": 0.9, "两": 0.8}, 沙发=0.8), **asked)
    assert (named.word, named.named, names([named.concept])) == ("咪咪", True, ["橘猫"])
    assert [slot.word for slot in others] == ["沙发"]


def test_a_name_for_another_thing_changes_nothing():
    assert [slot.word for slot in slots(tags({"金毛犬": 0.9}), name=["猫=咪咪"])] == ["金毛犬"]
