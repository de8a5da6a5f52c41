"""Gather a captioner's consensus, and keep it only if it helps on the validation photos."""

import numpy as np
import torch

from zhcap.common.arrays import Array
from zhcap.common.parallel import batched
from zhcap.common.progress import log
from zhcap.config import Recipe, SearchSettings
from zhcap.generation.beam import beam_search
from zhcap.generation.consensus import Consensus
from zhcap.generation.rules import Rules
from zhcap.text.tokenizers import get_tokenizer
from zhcap.training.corpus import Corpus
from zhcap.training.corpus_features import spread
from zhcap.training.objectives import CaptionLoss
from zhcap.training.self_critical import Reward, as_start

_MOST_REMEMBERED, _MOST_VALIDATED, _BATCH_SIZE = 10_000, 1000, 100
_LABEL_SHARE = 0.3  # A training photo's true keywords place it better than predicted ones alone.
_FACTORS = (0, 0.5, 1, 2)


@torch.no_grad()
def tune_consensus(
    model: CaptionLoss, corpus: Corpus, recipe: Recipe, search: SearchSettings
) -> tuple[Consensus, float]:
    """The consensus, and the multiple of `recipe.consensus` with the best validation CIDEr."""

    def keywords(items: Array) -> Array:
        return model.inputs(items, False).keywords[:, : len(corpus.keywords)].cpu().numpy()

    train = spread(corpus.train, _MOST_REMEMBERED)
    predicted = np.concatenate([keywords(np.array(b)) for b in batched(train, _BATCH_SIZE)])
    consensus = Consensus.gather(
        predicted + np.float32(_LABEL_SHARE) * corpus.labels(train),
        [corpus.tokens[item] for item in train],
    )
    reward, rules = Reward(corpus, get_tokenizer(recipe.tokenizer)), Rules(corpus.vocabulary)
    weights, decoder = recipe.consensus * np.array(_FACTORS), model.network.eval()
    rewards = []
    for items in map(np.array, batched(spread(corpus.val, _MOST_VALIDATED), _BATCH_SIZE)):
        start = as_start(decoder, decoder.encode(model.inputs(items, False)))
        chosen = []
        for found, own in zip(beam_search(start, rules, search), keywords(items), strict=True):
            captions = [[corpus.vocabulary.words[t] for t in each.tokens] for each in found]
            bonus = weights[:, None] * consensus.agreement(own, captions)
            ranks = bonus + [each.rank_score for each in found]
            chosen.append([captions[best] for best in ranks.argmax(1)])
        rewards.append(reward(items, chosen))
    scores = 100 * np.concatenate(rewards).mean(0)
    best = scores.argmax()
    log.info("Validation reward %.1f, and %.1f with the consensus.", scores[0], scores[1:].max())
    return consensus, float(weights[best])
