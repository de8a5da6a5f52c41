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
from zhcap.generation.beam import beam_search
from zhcap.generation.rules import Rules
from zhcap.generation.sampling import Sampling, sample
from zhcap.generation.stepper import Start, average, with_extra_words
from zhcap.keywords import slots
from zhcap.text.vocabulary import SPECIAL, Vocabulary

VOCABULARY = Vocabulary([*SPECIAL, "狗", "猫", "跑", "鸟"])
RULES = Rules(VOCABULARY)
VARIANTS = [(arch, {}) for arch in DECODERS] + [
    ("cnic", {"fusion": f}) for f in get_args(Fusion)[:-1]
]
VARIANTS += [
    ("updown", {"fusion": "xhc"}),
    ("sparse-geometry", {"geometry": False, "keep": 0.3}),
    ("spatial-correlation", {"boxes": "concat", "top": 3}),
    ("mled", {"levels": 1}),
    ("mled", {"pyramid": False, "fusion": "hc"}),
]
SMALL = {"width": 32, "hidden": 24, "embedding": 16}
REGION_COUNTS = [7, 1, 4, 6]


def build(arch, settings):
    torch.manual_seed(0)
    kind = DECODERS[arch]
    settings = parse(SMALL | settings if kind.reads_regions else settings, kind.settings_type)
    decoder = kind(settings, Sizes(12, 5, len(VOCABULARY.words), region=9, concept=8))
    for weight in decoder.parameters():
        torch.nn.init.normal_(weight, std=0.3 if kind.reads_regions else 0.08)
    return decoder.eval().requires_grad_(False)


@pytest.fixture(params=VARIANTS, ids=str)
def decoder(request):
    return build(*request.param)


def inputs(decoder, rows=slice(None)):
    generator = torch.Generator().manual_seed(1)
    corners = torch.rand(4, 7, 4, generator=generator) / 2
    corners[..., 2:] += corners[..., :2]
    corners[:, 0] = torch.tensor([0, 0, 1, 1])  # The parent of the rest.
    regions = torch.cat([torch.randn(4, 7, 9, generator=generator), corners], 2)
    regions[torch.arange(7) >= torch.tensor(REGION_COUNTS)[:, None]] = 0
    pooled = 3 * torch.randn(4, 12, generator=generator)
    keywords = torch.rand(4, 5, generator=generator)
    if decoder.copies_keywords:  # Two slots, to which the tokens 2 and 3 point.
        keywords = torch.rand(4, 2, slots.COLUMNS + 8, generator=generator)
        keywords[..., : slots.FILLED] *= 20
        keywords[..., slots.FILLED] = 1
    return Inputs(pooled[rows], keywords[rows], regions[rows])


def start(decoder, rows=slice(None)):
    def step(words, memory, state):
        tensors = (tuple(map(torch.from_numpy, part)) for part in (memory, state))
        logits, state = decoder.step(torch.from_numpy(words), *tensors)
        return logits.log_softmax(-1).numpy(), tuple(part.numpy() for part in state)

    memory = decoder.encode(inputs(decoder, rows))
    return Start(
        step, *(tuple(t.numpy() for t in part) for part in (memory, decoder.begin(memory)))
    )


def log_probability(decoder, tokens):
    words = torch.tensor([[0, *tokens, 0]])
    real = torch.ones(1, len(tokens) + 1, dtype=torch.bool)
    scores = decoder(words[:, :-1], decoder.encode(inputs(decoder, slice(1))), real).log_softmax(-1)
    return float(scores.gather(1, words[:, 1:].T).sum())


def search(begun, required=(), **settings):
    return beam_search(begun, RULES, SearchSettings(**{"max_length": 6} | settings), required)


def test_stepping_equals_forward_whatever_the_padding(decoder):
    words, real = torch.randint(6, (4, 5)), torch.arange(5) < torch.tensor([[5], [2], [3], [1]])
    memory = decoder.encode(inputs(decoder))
    state, stepped = decoder.begin(memory), []
    for column in words.T:
        logits, state = decoder.step(column, memory, state)
        stepped.append(logits)
    whole = decoder(words * real, memory, real)
    torch.testing.assert_close(whole, torch.stack(stepped, 1)[real], atol=1e-4, rtol=0)


def test_a_photos_sentences_share_its_memory(decoder):
    words, real = torch.randint(6, (8, 5)), torch.arange(5) < torch.tensor([[5], [2]] * 4)
    shared = decoder(words, decoder.encode(inputs(decoder)), real)
    copied = decoder(words, decoder.encode(inputs(decoder, [0, 0, 1, 1, 2, 2, 3, 3])), real)
    torch.testing.assert_close(shared, copied, atol=1e-4, rtol=0)


def test_padded_regions_change_nothing(decoder):
    words, real = torch.randint(6, (1, 5)), torch.ones(1, 5, dtype=torch.bool)
    for row, count in enumerate(REGION_COUNTS):
        padded = inputs(decoder, [row])
        bare = padded._replace(regions=padded.regions[:, :count])
        first, second = (decoder(words, decoder.encode(given), real) for given in (padded, bare))
        torch.testing.assert_close(first, second, atol=1e-4, rtol=0)


def test_every_weight_learns(decoder):
    words, real = torch.randint(6, (4, 5)), torch.ones(4, 5, dtype=torch.bool)
    decoder.requires_grad_(True)
    decoder(words, decoder.encode(inputs(decoder)), real).square().sum().backward()
    assert not [n for n, w in decoder.named_parameters() if w.grad is None or not w.grad.any()]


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


@pytest.mark.parametrize(
    ("fusion", "x", "h", "c"),
    [
        ("visual", "V", "", ""),
        ("keywords", "W", "", ""),
        ("x", "VW", "", ""),
        ("h", "V", "W", ""),
        ("c", "V", "", "W"),
        ("hc", "V", "W", "W"),
    ],
)
def test_each_fusion_primes_the_lstm_as_the_paper_says(fusion, x, h, c):
    """The paper's table, run through torch's own LSTM."""
    decoder = build("cnic", {"fusion": fusion})
    given = inputs(decoder)

    def entry(name, sources):
        value = torch.zeros(4, 256)
        if "V" in sources:
            value += decoder.visual_gain * decoder.visual(given.pooled)
        if "W" in sources:
            value += decoder.keywords[name](2 * given.keywords / given.keywords.norm(2, 1, True))
        return value

    state = entry("h", h)[None], entry("c", c)[None]
    _, expected = decoder.lstm(entry("x", x)[:, None], state)
    torch.testing.assert_close(torch.stack(decoder.encode(given)), torch.cat(expected))


def test_a_pointer_follows_its_keyword_and_an_empty_slot_changes_nothing():
    decoder = build("copying", {})
    given, real = inputs(decoder), torch.ones(4, 3, dtype=torch.bool)

    def logits(keywords, first_word):
        words = torch.tensor([[0, first_word, 5]] * 4)
        return decoder(words, decoder.encode(given._replace(keywords=keywords)), real)

    plain = logits(given.keywords, 2)
    torch.testing.assert_close(logits(given.keywords.flip(1), 3), plain[:, [0, 1, 3, 2, 4, 5]])
    assert not torch.allclose(logits(given.keywords, 3), plain, atol=1e-3)
    padded = logits(torch.nn.functional.pad(given.keywords, (0, 0, 0, 1)), 2)
    torch.testing.assert_close(padded[:, [0, 1, 2, 3, 5]], plain[:, [0, 1, 2, 3, 5]])
    assert padded[:, 4].max() < -1000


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
