"""The contract that every registered decoder keeps."""

import itertools
from typing import get_args

import numpy as np
import pytest
import torch

from zhcap.config import SearchSettings, parse
from zhcap.decoders import DECODERS
from zhcap.decoders.base import Inputs, Sizes
from zhcap.decoders.cnic import Fusion
from zhcap.search.beam import beam_search
from zhcap.search.rules import Rules
from zhcap.search.sampling import Sampling, sample
from zhcap.search.stepper import Start, average, with_extra_words
from zhcap.text.vocabulary import SPECIAL, Vocabulary

VOCABULARY = Vocabulary([*SPECIAL, "狗", "猫", "跑", "鸟"])
RULES = Rules(VOCABULARY)
VARIANTS = [(arch, {}) for arch in DECODERS] + [
    ("cnic", {"fusion": f}) for f in get_args(Fusion)[:-1]
]


def build(arch, settings):
    torch.manual_seed(0)
    kind = DECODERS[arch]
    decoder = kind(parse(settings, kind.settings_type), Sizes(12, 5, len(VOCABULARY.words)))
    for weight in decoder.parameters():
        torch.nn.init.normal_(weight, std=0.08)
    return decoder.eval().requires_grad_(False)


@pytest.fixture(params=VARIANTS, ids=str)
def decoder(request):
    return build(*request.param)


def inputs(rows=slice(None)):
    generator = torch.Generator().manual_seed(1)
    return Inputs(
        3 * torch.randn(4, 12, generator=generator)[rows],
        torch.rand(4, 5, generator=generator)[rows],
    )


def start(decoder, rows=slice(None)):
    def step(words, memory, state):
        tensors = (tuple(map(torch.from_numpy, part)) for part in (memory, state))
        logits, state = decoder.step(torch.from_numpy(words), *tensors)
        return logits.log_softmax(-1).numpy(), tuple(part.numpy() for part in state)

    memory = decoder.encode(inputs(rows))
    return Start(
        step, *(tuple(t.numpy() for t in part) for part in (memory, decoder.begin(memory)))
    )


def log_probability(decoder, tokens):
    words = torch.tensor([[0, *tokens, 0]])
    real = torch.ones(1, len(tokens) + 1, dtype=torch.bool)
    scores = decoder(words[:, :-1], decoder.encode(inputs(slice(1))), real).log_softmax(-1)
    return float(scores.gather(1, words[:, 1:].T).sum())


def search(begun, required=(), **settings):
    return beam_search(begun, RULES, SearchSettings(**{"max_length": 6} | settings), required)


def test_stepping_equals_forward_whatever_the_padding(decoder):
    words, real = torch.randint(6, (4, 5)), torch.arange(5) < torch.tensor([[5], [2], [3], [1]])
    memory = decoder.encode(inputs())
    state, stepped = decoder.begin(memory), []
    for column in words.T:
        logits, state = decoder.step(column, memory, state)
        stepped.append(logits)
    whole = decoder(words * real, memory, real)
    torch.testing.assert_close(whole, torch.stack(stepped, 1)[real], atol=1e-4, rtol=0)


@pytest.mark.parametrize(("penalty", "required"), [(0, ()), (1, ()), (0.5, (3, 5))])
def test_a_wide_beam_equals_brute_force(decoder, penalty, required):
    sentences = [
        tokens
        for length in (1, 2, 3)
        for tokens in itertools.product(range(2, 6), repeat=length)
        if all(a != b for a, b in itertools.pairwise(tokens)) and set(required) <= set(tokens)
    ]
    sentences.sort(key=lambda s: -log_probability(decoder, s) / (len(s) + 1) ** penalty)
    (found,) = search(
        start(decoder, slice(1)), required, beam_size=60, max_length=3, length_penalty=penalty
    )
    assert [hypothesis.tokens for hypothesis in found] == sentences
    assert found[0].log_probability == pytest.approx(
        log_probability(decoder, sentences[0]), abs=1e-4
    )


def test_a_beam_of_one_is_greedy(decoder):
    greedy = sample(start(decoder), RULES, Sampling(top_k=1), 6, range(4), 1)
    assert [h[0].tokens for h in search(start(decoder), beam_size=1)] == [
        h[0].tokens for h in greedy
    ]


def test_neighbours_change_nothing(decoder):
    together = search(start(decoder), length_penalty=1)
    alone = [search(start(decoder, slice(row, row + 1)), length_penalty=1)[0] for row in range(4)]
    assert [[h.tokens for h in each] for each in together] == [
        [h.tokens for h in each] for each in alone
    ]


@pytest.mark.parametrize("fusion", get_args(Fusion))
def test_each_fusion_reads_what_the_paper_says(fusion):
    decoder, given = build("cnic", {"fusion": fusion}), inputs()

    def reads(name):
        changed = given._replace(**{name: getattr(given, name) + 1})
        return not torch.equal(decoder.encode(given)[0], decoder.encode(changed)[0])

    assert (reads("pooled"), reads("keywords")) == (fusion != "keywords", fusion != "visual")


def test_an_ensemble_averages_probabilities():
    members = [start(build("cnic", {"fusion": fusion})) for fusion in ("x", "h")]
    words = np.zeros(4, int)
    both, first, second = (
        np.exp(s.step(words, s.memory, s.state)[0]) for s in (average(members), *members)
    )
    assert both == pytest.approx((first + second) / 2, abs=1e-6)


def test_an_extra_word_is_read_as_its_spelling():
    plain = start(build("cnic", {}))
    extended = with_extra_words(plain, 6, [[2, 4]])
    scores, _ = extended.step(np.full(4, 6), plain.memory, plain.state)
    _, state = plain.step(np.full(4, 2), plain.memory, plain.state)
    assert scores[:, :6] == pytest.approx(
        plain.step(np.full(4, 4), plain.memory, state)[0], abs=1e-5
    )
