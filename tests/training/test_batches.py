"""How captions are grouped in a batch, and which keywords each is offered."""

import random
from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.keywords.segmenting import segment
from zhcap.keywords.slots import Slot
from zhcap.text.vocabulary import POINTERS, SPECIAL, Vocabulary
from zhcap.training.objectives import padding_cuts
from zhcap.training.offering import Offers
from zhcap.training.tagging import read_labels


@given(st.lists(st.integers(1, 200), min_size=1, max_size=300))
def test_every_group_has_a_caption_and_a_greater_length_than_the_last(lengths):
    groups = np.split(sorted(lengths), padding_cuts(np.sort(lengths)))
    assert all(len(group) for group in groups)
    assert all(first[-1] < second[0] for first, second in pairwise(groups))


def test_a_few_long_captions_do_not_pad_the_short_ones():
    assert padding_cuts(np.array([8] * 80 + [30] * 16)) == [80]
    assert padding_cuts(np.array([8] * 48 + [9] * 48)) == []


def test_a_detailed_caption_passes_over_only_the_most_doubtful_keywords():
    lexicon = shipped_lexicon()
    found = {"狗": 0.99, "沙发": 0.9, "窗户": 0.8, "枕头": 0.7, "电视": 0.6}
    tagged = [Slot(word, lexicon.number[word], present) for word, present in found.items()]

    def offered(caption):
        words = segment(caption, lexicon)
        vocabulary = Vocabulary([*SPECIAL, *POINTERS, *words])
        offers = Offers(lexicon, vocabulary, [read_labels(lexicon, [words], [])])
        slots, _ = offers.for_photo(tagged, 0, words, random.Random(0))
        return {slot.word for slot in slots} & set(found)

    assert offered("一只狗在睡觉") == set(found)
    long = "一只狗正在睡觉，背景有些模糊，画面是近距离的特写，光线比较昏暗"
    assert offered(long) == {"狗", "枕头", "电视"}
