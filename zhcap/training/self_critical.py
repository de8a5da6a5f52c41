"""Self-critical sequence training (Rennie et al. 2017), with CIDEr-D as the reward."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from zhcap.common.arrays import Array
from zhcap.config import SearchSettings, SelfCriticalSettings
from zhcap.decoders.base import Decoder, Inputs, Tensors
from zhcap.errors import DataError
from zhcap.evaluation.metrics import cider
from zhcap.evaluation.metrics.ngrams import Comparison
from zhcap.generation.beam import beam_search
from zhcap.generation.rules import Rules
from zhcap.generation.sampling import Sampling, sample
from zhcap.generation.stepper import Start
from zhcap.text.tokenizers import Tokenizer, get_tokenizer
from zhcap.text.vocabulary import BOUNDARY, POINTERS, SPECIAL
from zhcap.training.corpus import Corpus
from zhcap.training.loop import Objective
from zhcap.training.objectives import Tokens, teacher_force

_GREEDY = Sampling(top_k=1)


class Likelihood(Protocol):
    """What self-critical training needs of the loss that a decoder was first trained with."""

    network: Decoder

    def prompt(self, items: Array, training: bool) -> tuple[Inputs, Sequence[Sequence[str]]]:
        """What the decoder reads of each item, and the words that its pointers then stand for."""

    def per_word(self, items: Array) -> Tensor:
        """The mean cross-entropy of the items' references."""


class Reward:
    """The scorer's CIDEr-D, with the training captions as its documents."""

    def __init__(self, corpus: Corpus, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        examples = corpus.photos + corpus.sentences
        self._references = [[self._cut(text) for text in e.captions] for e in examples]
        self._documents = cider.Documents([self._references[item] for item in corpus.train])

    def __call__(self, items: Array, captions: Sequence[Sequence[Sequence[str]]]) -> Array:
        """[items, captions of each]"""
        glue = " ".join if self._tokenizer.name == "none" else self._tokenizer.join
        candidates = [self._cut(glue(words)) for own in captions for words in own]
        references = [self._references[i] for i in items.repeat(len(captions[0]))]
        comparison = Comparison(candidates, references)
        orders = list(comparison.orders(cider.LONGEST))
        return cider.statistics(comparison, orders, self._documents)[:, 0].reshape(len(items), -1)

    def _cut(self, text: str) -> list[str]:
        """Append the end token; without it, stopping early at 在 or 的 is rewarded."""
        return [*self._tokenizer.split(text, punctuation=False), SPECIAL[BOUNDARY]]


def as_start(decoder: Decoder, memory: Tensors) -> Start:
    """A decoder in training, as the sampler and the search of captioning take it."""

    @torch.no_grad()
    def step(words: Array, memory: Tensors, state: Tensors) -> tuple[Array, Tensors]:
        logits, state = decoder.step(torch.as_tensor(words).to(memory[0].device), memory, state)
        return logits.float().log_softmax(-1).cpu().numpy(), state

    return Start(step, memory, decoder.begin(memory))  # type: ignore[arg-type]


class SelfCritical(Objective):
    """REINFORCE: each sample's log probability is weighted by its reward less a baseline.

    For validation, the loss is the negative reward of the caption that beam search finds.
    """

    network: Decoder

    def __init__(
        self,
        likelihood: Likelihood,
        corpus: Corpus,
        tokenizer: str,
        search: SearchSettings,
        settings: SelfCriticalSettings,
    ) -> None:
        super().__init__()
        self.network, self.prompt = likelihood.network, likelihood.prompt
        self.cross_entropy, self.settings = likelihood.per_word, settings
        self.cider, self.words = Reward(corpus, get_tokenizer(tokenizer)), corpus.vocabulary.words
        self.pointers = corpus.vocabulary.encode(POINTERS) if self.network.copies_keywords else []
        self.rules, self.search = Rules(corpus.vocabulary, once=self.pointers), search
        self.rewarded = False

    def describe(self, loss: float) -> str:
        return f"reward {-100 * loss:.1f}"

    def forward(self, items: Array) -> Tensor:
        inputs, copied = self.prompt(items, self.training)
        memory = self.network.encode(inputs)

        def reward(captions: Sequence[Sequence[Tokens]]) -> Array:
            spelt = [self._spell(*pair) for pair in zip(captions, copied, strict=True)]
            return self.cider(items, spelt)

        if not self.training:
            found = beam_search(as_start(self.network, memory), self.rules, self.search)
            return memory[0].new_tensor(-reward([[own[0].tokens] for own in found]).sum())

        settings, count = self.settings, self.settings.samples
        self._set_dropout(False)  # Sampling and rescoring must use the same policy.
        captions = self._draw(memory, Sampling(temperature=settings.temperature), count)
        rewards = reward(captions)
        self._require_reward(rewards)
        self.reward = float(rewards.mean(1).sum())
        if settings.baseline == "greedy":
            baseline = reward(self._draw(memory, _GREEDY, 1))
        else:
            baseline = (rewards.sum(1, keepdims=True) - rewards) / (count - 1)
        logits, targets, sentence = teacher_force(self.network, memory, captions)
        advantages = logits.new_tensor((rewards - baseline).ravel()[sentence])
        nll = functional.cross_entropy(logits / settings.temperature, targets, reduction="none")
        loss = (advantages * nll).sum() / count
        self._set_dropout(True)
        if settings.likelihood:
            loss = loss + settings.likelihood * len(items) * self.cross_entropy(items)
        return loss

    def _spell(self, captions: Sequence[Tokens], copied: Sequence[str]) -> list[list[str]]:
        pointed = dict(zip(self.pointers, copied, strict=False))
        return [[pointed.get(token, self.words[token]) for token in own] for own in captions]

    def _set_dropout(self, on: bool) -> None:
        for layer in self.network.modules():
            if isinstance(layer, nn.Dropout):
                layer.train(on)

    def _draw(self, memory: Tensors, how: Sampling, count: int) -> list[list[Tokens]]:
        keys = torch.randint(2**31, (len(memory[0]),)).tolist()
        start = as_start(self.network, memory)
        drawn = sample(start, self.rules, how, self.search.max_length, keys, count)
        # Autocast keeps its half-precision copies of the weights. In older torch, those made just
        # now have no gradient, and the rescoring pass would use them.
        torch.clear_autocast_cache()
        return [sorted((h.tokens for h in own), key=len, reverse=True) for own in drawn]

    def _require_reward(self, rewards: Array) -> None:
        self.rewarded |= bool(rewards.any())
        if not self.rewarded:
            raise DataError(
                "every self-critical reward is zero: no sampled caption shares a telling word "
                "with its references; train on this data without --scst first"
            )
