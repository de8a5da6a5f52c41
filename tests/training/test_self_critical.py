"""The policy gradient alone, with no cross-entropy beside it to do the work."""

import numpy as np
import pytest
import torch

from zhcap.config import Recipe, SelfCriticalSettings
from zhcap.decoders.base import Inputs, Sizes
from zhcap.decoders.cnic import Cnic, CnicSettings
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
    objective = SelfCritical(likelihood, corpus, "jieba", 10, settings)

    def validation_reward():
        return -float(objective.eval()(corpus.val)) / len(corpus.val)

    before, random = validation_reward(), np.random.default_rng(0)
    optimizer = torch.optim.Adam(decoder.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        objective.train()(random.choice(corpus.train, 16)).backward()
        optimizer.step()
    assert validation_reward() > before + 0.25
