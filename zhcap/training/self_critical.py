"""Self-critical sequence training (Rennie et al. 2017), with CIDEr-D as the reward."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from zhcap.common.arrays import Array
from zhcap.config import SelfCriticalSettings
from zhcap.decoders.base import Decoder, Tensors
from zhcap.errors import DataError
from zhcap.evaluation.metrics import cider
from zhcap.evaluation.metrics.ngrams import Comparison
from zhcap.generation.rules import Rules
from zhcap.generation.sampling import Sampling, sample
from zhcap.generation.stepper import Start
from zhcap.text.tokenizers import Tokenizer, get_tokenizer
from zhcap.text.vocabulary import BOUNDARY, SPECIAL
from zhcap.training.corpus import Corpus
from zhcap.training.loop import Objective
from zhcap.training.objectives import CaptionLoss, Tokens, teacher_force

_GREEDY = Sampling(top_k=1)


class Reward:
    """The scorer's CIDEr-D, with the training captions as its documents."""

    def __init__(self, corpus: Corpus, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._words = tokenizer, corpus.vocabulary.words
        examples = corpus.photos + corpus.sentences
        self._references = [[self._cut(text) for text in e.captions] for e in examples]
        self._documents = cider.Documents([self._references[item] for item in corpus.train])

    def __call__(self, items: Array, captions: Sequence[Sequence[Tokens]]) -> Array:
        """[items, captions of each]"""
        glue = " ".join if self._tokenizer.name == "none" else self._tokenizer.join
        candidates = [self._cut(glue(self._words[t] for t in c)) for own in captions for c in own]
        references = [self._references[i] for i in items.repeat(len(captions[0]))]
        comparison = Comparison(candidates, references)
        orders = list(comparison.orders(cider.LONGEST))
        return cider.statistics(comparison, orders, self._documents)[:, 0].reshape(len(items), -1)

    def _cut(self, text: str) -> list[str]:
        """Append the end token; without it, stopping early at 在 or 的 is rewarded."""
        return [*self._tokenizer.split(text, punctuation=False), SPECIAL[BOUNDARY]]


class SelfCritical(Objective):
    """REINFORCE: each sample's log probability is weighted by its reward less a baseline.

    For validation, the loss is the negative reward of the greedy caption.
    """

    network: Decoder

    def __init__(
        self,
        likelihood: CaptionLoss,
        corpus: Corpus,
        tokenizer: str,
        max_length: int,
        settings: SelfCriticalSettings,
    ) -> None:
        super().__init__()
        self.network, self.inputs = likelihood.network, likelihood.inputs
        self.references, self.settings = likelihood.captions, settings
        self.reward = Reward(corpus, get_tokenizer(tokenizer))
        self.rules, self.max_length = Rules(corpus.vocabulary), max_length
        self.rewarded = False

    def describe(self, loss: float) -> str:
        return f"reward {-100 * loss:.1f}"

    def forward(self, items: Array) -> Tensor:
        self.network.train(self.training)
        memory = self.network.encode(self.inputs(items, self.training))
        # Turn dropout off, so that sampling and rescoring use the same policy.
        for layer in self.network.modules():
            if isinstance(layer, nn.Dropout):
                layer.eval()
        if not self.training:
            return memory[0].new_tensor(-self.reward(items, self._draw(memory, _GREEDY, 1)).sum())

        count = self.settings.samples
        captions = self._draw(memory, Sampling(temperature=self.settings.temperature), count)
        rewards = self.reward(items, captions)
        self._require_reward(rewards)
        if self.settings.baseline == "greedy":
            baseline = self.reward(items, self._draw(memory, _GREEDY, 1))
        else:
            baseline = (rewards.sum(1, keepdims=True) - rewards) / (count - 1)
        logits, targets, sentence = teacher_force(self.network, memory, captions)
        advantages = logits.new_tensor((rewards - baseline).ravel()[sentence])
        nll = functional.cross_entropy(
            logits / self.settings.temperature, targets, reduction="none"
        )
        loss = (advantages * nll).sum() / count
        if self.settings.likelihood:
            own = [self.references[item] for item in items]
            logits, targets, _ = teacher_force(self.network, memory, own)
            loss = loss + self.settings.likelihood * len(items) * functional.cross_entropy(
                logits, targets
            )
        return loss

    def _draw(self, memory: Tensors, how: Sampling, count: int) -> list[list[Tokens]]:
        """Sample with the sampler and the rules that captioning uses."""

        def step(words: Array, memory: Tensors, state: Tensors) -> tuple[Array, Tensors]:
            logits, state = self.network.step(
                torch.as_tensor(words).to(memory[0].device), memory, state
            )
            return logits.float().log_softmax(-1).cpu().numpy(), state

        keys = torch.randint(2**31, (len(memory[0]),)).tolist()
        with torch.no_grad():
            start = Start(step, memory, self.network.begin(memory))  # type: ignore[arg-type]
            drawn = sample(start, self.rules, how, self.max_length, keys, count)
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
