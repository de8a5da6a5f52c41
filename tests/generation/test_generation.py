import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhcap.config import SearchSettings
from zhcap.generation.beam import beam_search
from zhcap.generation.rules import Rules
from zhcap.generation.sampling import Sampling, choose, sample
from zhcap.generation.stepper import Start
from zhcap.text.vocabulary import SPECIAL, Vocabulary

WORDS = [*SPECIAL, *"狗在草地跑猫"]
VOCABULARY = Vocabulary(WORDS, doubles=["狗"], never_last=["在"])


def bigram_model(table, photos=1):
    table = np.asarray(table, np.float32)
    return Start(lambda words, memory, state: (table[words], state), (), (np.zeros(photos),))


def text(hypothesis):
    return "".join(WORDS[token] for token in hypothesis.tokens)


@given(st.integers(0, 10_000), st.booleans())
def test_no_model_can_break_the_rules(seed, sampled):
    table = np.random.default_rng(seed).normal(-3, 1, (8, 8)) + 2 * np.eye(8)
    table[:, 1] = 0
    rules, model = Rules(VOCABULARY, exclude=["猫", "草地"]), bigram_model(table)
    settings = SearchSettings(max_length=12, length_penalty=1.5)
    (found,) = (
        sample(model, rules, Sampling(), 12, [0], 5)
        if sampled
        else beam_search(model, rules, settings)
    )
    assert found
    for caption in map(text, found):
        assert caption
        assert not re.search(r"<unk>|猫|草地|在$|狗狗狗|([^狗])\1|(..+)\2", caption)


def test_real_reduplication_stays():
    table = np.full((8, 8), -9.0)
    table[[0, 2, 2], [2, 2, 0]] = -0.1, -0.1, -1
    (found,) = beam_search(
        bigram_model(table), Rules(VOCABULARY), SearchSettings(max_length=5, length_penalty=1)
    )
    assert text(found[0]) == "狗狗"


def test_a_beam_that_never_ends_still_answers_with_a_whole_phrase():
    table = np.full((8, 8), -np.inf)
    table[[0, 2, 6], [2, 6, 3]] = 0
    (found,) = beam_search(bigram_model(table), Rules(VOCABULARY), SearchSettings(max_length=3))
    assert text(found[0]) == "狗跑"


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({}, [0.2, 0.5, 0.3]),
        ({"top_k": 2}, [0, 0.625, 0.375]),
        ({"top_p": 0.45}, [0, 1, 0]),
        ({"temperature": 0.5}, np.array([4, 25, 9]) / 38),
    ],
)
def test_sampling_follows_its_settings(settings, shares):
    scores = np.log(np.tile([0.2, 0.5, 0.3], (1000, 1)))
    picks = choose(scores, Sampling(**settings), np.linspace(0, 1, 1000, endpoint=False))
    assert np.bincount(picks, minlength=3) / 1000 == pytest.approx(shares, abs=0.002)


def test_a_sample_depends_on_the_photo_and_seed_alone():
    def draw(keys, seed=0):
        model = bigram_model(np.full((8, 8), -2.0), len(keys))
        return sample(model, Rules(VOCABULARY), Sampling(seed=seed), 8, keys, 4)

    assert draw([5, 7])[1] == draw([7])[0] != draw([7], seed=1)[0]
