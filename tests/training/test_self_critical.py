"""The policy gradient alone, with no cross-entropy beside it to do the work."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch

from zhcap.config import Recipe, SearchSettings, SelfCriticalSettings
from zhcap.decoders.base import Inputs, Sizes
from zhcap.decoders.cnic import Cnic, CnicSettings
from zhcap.text.vocabulary import BOUNDARY, FIRST_POINTER, POINTERS, SPECIAL, Vocabulary
from zhcap.training.corpus import load_corpus
from zhcap.training.objectives import CaptionLoss
from zhcap.training.self_critical import SelfCritical


@pytest.mark.parametrize("baseline", ["others", "greedy"])
def test_the_policy_gradient_alone_teaches_an_untrained_decoder(toy, baseline):
    corpus = load_corpus(Recipe(data=str(toy)), None)
    torch.manual_seed(0)
    sizes = Sizes(1, len(corpus.keywords), len(corpus.vocabulary.words))
    decoder = Cnic(CnicSettings(fusion="keywords", embedding=32, hidden=64, dropout=0), sizes)

    def true_keywords(items, training):
        return Inputs(torch.zeros(len(items), 1), torch.from_numpy(corpus.labels(items)).float())

    settings = SelfCriticalSettings(baseline=baseline, likelihood=0, temperature=1)
    likelihood = CaptionLoss(decoder, true_keywords, corpus, 0)
    objective = SelfCritical(likelihood, corpus, "jieba", SearchSettings(max_length=10), settings)

    def validation_reward():
        return -float(objective.eval()(corpus.val)) / len(corpus.val)

    before, random = validation_reward(), np.random.default_rng(0)
    optimizer = torch.optim.Adam(decoder.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        objective.train()(random.choice(corpus.train, 16)).backward()
        optimizer.step()
    assert validation_reward() > before + 0.25


def test_a_pointer_is_rewarded_as_its_own_photos_keyword(toy):
    corpus = load_corpus(Recipe(data=str(toy)), None)
    items = corpus.val[:4]
    said = [corpus.tokens[item][0] for item in items]
    corpus.vocabulary = Vocabulary([*SPECIAL, *POINTERS])

    class Reciter(Cnic):
        """Points at each of its photo's slots in turn, and then stops."""

        copies_keywords = True

        def encode(self, inputs):
            return (inputs.pooled,)

        def begin(self, memory):
            return (torch.zeros(len(memory[0])).long(),)

        def step(self, word, memory, state):
            (place,), counts = state, memory[0].repeat_interleave(len(word) // len(memory[0]))
            token = torch.where(place < counts, FIRST_POINTER + place, BOUNDARY)
            return 50.0 * torch.eye(len(corpus.vocabulary.words))[token], (place + 1,)

    prompts = Mock(network=Reciter(CnicSettings(), Sizes(1, 1, 2)))
    prompts.prompt.return_value = Inputs(torch.tensor([float(len(s)) for s in said]), None), said
    search = SearchSettings(beam_size=1, max_length=20)
    objective = SelfCritical(prompts, corpus, "jieba", search, SelfCriticalSettings()).eval()
    expected = objective.cider(items, [[words] for words in said]).sum()
    assert expected > 0 and -objective(items).item() == pytest.approx(expected)
