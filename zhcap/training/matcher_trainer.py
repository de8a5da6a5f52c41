"""Training a matcher: the paper's network, and beside it SigLIP 2's towers, tuned."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.nn import functional

from zhcap.common.arrays import Array
from zhcap.config import MatcherSettings, Recipe
from zhcap.encoders.extraction import text_features
from zhcap.encoders.text_tower import open_text_tower, spaced
from zhcap.encoders.words import Words
from zhcap.errors import UsageError
from zhcap.evaluation.metrics.recall import ranks, recalls
from zhcap.models.manifest import write_model
from zhcap.networks.backbones import resolve_text_encoder
from zhcap.networks.layers import measure_features
from zhcap.networks.matcher import Matcher, TunedTower
from zhcap.records import TrainingResult
from zhcap.specs import SIGLIP2
from zhcap.training.corpus_features import CorpusFeatures, spread
from zhcap.training.loop import Objective
from zhcap.training.packaging import matcher_manifest, write_summary
from zhcap.training.processes import Processes
from zhcap.training.saving import export_matcher
from zhcap.training.stages import Stages

PairScores = Callable[[Array, Array], Tensor]  # Photos and sentences, by number → scores [B, S].
_BLOCK = 64
_MOST_VALIDATED = 1000  # Photos.
_SHARES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)


class RankingLoss(Objective):
    """Items are sentences. Each must fit its own photo better than the batch's others do.

    For validation, the loss is the share of sentences whose own photo is not the best.
    """

    splits_batches = True

    def __init__(
        self, network: nn.Module, score: PairScores, photo_of: Array, accelerator: Accelerator
    ) -> None:
        super().__init__()
        self.network, self.score, self.photo_of = network, score, photo_of
        self.accelerator = accelerator

    def forward(self, items: Array) -> Tensor:
        photos, processes = self.photo_of[items], self.accelerator.num_processes
        scores = self._all_scores(photos, items)
        if not self.training:
            misses = scores.argmax(0).cpu() != torch.arange(len(items))
            return misses.sum().to(scores) / processes
        loss = self.loss(scores, torch.from_numpy(photos[:, None] != photos).to(scores.device))
        # Every process has the whole loss, but the gradient of its own rows alone.
        return loss - loss.detach() * (1 - 1 / processes)

    def _all_scores(self, photos: Array, sentences: Array) -> Tensor:
        """Each process scores its share of the photos, and so sees every negative of the batch."""
        accelerator = self.accelerator
        rows = slice(accelerator.process_index, None, accelerator.num_processes)
        own = torch.zeros(len(photos), len(sentences), device=accelerator.device)
        if self.training:
            own[rows] = self.score(photos[rows], sentences).float()
        elif len(photos[rows]):
            own[rows] = in_blocks(self.score, photos[rows], sentences)
        others: Tensor = accelerator.reduce(own.detach(), "sum") - own.detach()
        return own + others

    def loss(self, scores: Tensor, negative: Tensor) -> Tensor:
        """Scores [photos, sentences] have the true pairs on their diagonal."""
        raise NotImplementedError


class Hinge(RankingLoss):
    """Triplet loss, equations 3 to 5. Hard negatives start late: at first they cause collapse."""

    def __init__(
        self,
        network: nn.Module,
        score: PairScores,
        photo_of: Array,
        accelerator: Accelerator,
        settings: MatcherSettings,
    ) -> None:
        super().__init__(network, score, photo_of, accelerator)
        self.settings = settings

    def describe(self, loss: float) -> str:
        return f"R@1 within a batch {100 * (1 - loss):.1f}"

    def loss(self, scores: Tensor, negative: Tensor) -> Tensor:
        true = scores.diagonal()
        by_photo, by_sentence = (
            (self.settings.margin + scores - own).relu() * negative for own in (true[:, None], true)
        )
        if self.epoch < self.settings.all_negatives:
            return by_photo.sum() + by_sentence.sum()
        return by_photo.amax(1).sum() + by_sentence.amax(0).sum()


class Contrast(RankingLoss):
    """InfoNCE: cross-entropy over the batch, both ways."""

    sharpness = 20

    def loss(self, scores: Tensor, negative: Tensor) -> Tensor:
        own = torch.arange(len(scores), device=scores.device)
        logits = (self.sharpness * scores).masked_fill(
            ~negative & (own[:, None] != own), -torch.inf
        )
        by_photo, by_sentence = (
            functional.cross_entropy(x, own, reduction="sum") for x in (logits, logits.T)
        )
        return by_photo + by_sentence


def in_blocks(score: PairScores, photos: Array, sentences: Array) -> Tensor:
    rows, columns = (np.array_split(x, 1 + len(x) // (3 * _BLOCK)) for x in (photos, sentences))
    with torch.no_grad():
        return torch.cat([torch.cat([score(r, c) for c in columns], 1) for r in rows]).float()


class MatcherTrainer(Stages):
    def __init__(self, recipe: Recipe, folder: Path, processes: Processes) -> None:
        super().__init__(recipe, folder, processes, regions=True)
        corpus, self.settings = self.corpus, recipe.matcher
        if self.settings.towers and self.feature_specs.pooled.encoder != SIGLIP2:
            raise UsageError("matcher.towers needs --encoder siglip2")
        words = self.settings.words
        self.word_encoder = None if words == "gru" else resolve_text_encoder(words)
        self.features = CorpusFeatures(corpus, recipe, self.feature_specs, processes)
        self.texts = [text for photo in corpus.photos for text in photo.captions]
        self.photo_of = np.repeat(
            range(len(corpus.photos)), [len(p.captions) for p in corpus.photos]
        )
        self.train = np.flatnonzero(np.isin(self.photo_of, corpus.train))
        self.val = np.searchsorted(self.photo_of, corpus.val)  # Each photo's first sentence.

    def run(self) -> None:
        matcher, score, words = self._train_matcher()
        val = self.val[:_MOST_VALIDATED]
        mixtures = {1.0: in_blocks(score, self.photo_of[val], val)}
        towers = None
        if self.settings.towers:
            towers, cosine = self._train_towers()
            own, cosines = mixtures[1.0], in_blocks(cosine, self.photo_of[val], val)
            mixtures = {share: share * own + (1 - share) * cosines for share in _SHARES}
        found = {
            share: recalls(*ranks([scores.cpu().numpy()], np.arange(len(val)), len(val)))
            for share, scores in mixtures.items()
        }
        best = max(found, key=lambda share: found[share].rsum)
        if self.processes.is_main:
            summary = TrainingResult("", None, None, None, self.corpus.is_toy, found[best])
            write_summary(self.folder, summary)
            regions, example = self.features.regions(self.photo_of[:1]), words[:1]
            assert regions is not None
            exported = export_matcher(matcher, towers, regions, example)
            manifest = matcher_manifest(
                self.recipe, self.corpus, self.feature_specs, exported, self.word_encoder, best
            )
            write_model(self.folder, manifest, exported.files)
        self.processes.process_group.barrier()

    def _train_matcher(self) -> tuple[Matcher, PairScores, Words]:
        processes, features = self.processes, self.features
        known = self.recipe.tokenizer, self.corpus.vocabulary, self.word_encoder
        words = Words(self.texts, *known, processes.place, processes.process_group)
        torch.manual_seed(self.recipe.seed)
        pooled, regions = features.samples(self.corpus.train)
        assert regions is not None
        matcher = Matcher(self.settings, regions.shape[-1] - 4, words.size)
        measure_features(matcher, pooled, regions)

        def score(photos: Array, sentences: Array) -> Tensor:
            tokens, real = words[sentences]
            longest = real.sum(1).max()
            given, mask = (
                torch.from_numpy(x[:, :longest]).to(processes.device) for x in (tokens, real)
            )
            scores: Tensor = matcher(
                features.regions(photos), given.float() if given.ndim > 2 else given, mask
            )
            return scores

        objective = Hinge(matcher, score, self.photo_of, processes.accelerator, self.settings)
        self.fit("matcher", objective, self.train, self.val, self.recipe.train)
        return matcher, score, words

    def _train_towers(self) -> tuple[nn.ModuleDict, PairScores]:
        processes = self.processes
        train = spread(self.train, self.settings.tower_sentences)
        used = np.union1d(train, self.val)
        texts = text_features(
            [spaced(self.texts[row]) for row in used],
            processes.process_group,
            open_text_tower(processes.place),
        )
        photo_tower, text_tower = (TunedTower(texts.shape[1], self.settings) for _ in "pt")
        measure_features(photo_tower, self.features.samples(self.corpus.train)[0])
        measure_features(text_tower, torch.from_numpy(texts[np.searchsorted(used, spread(train))]))

        def cosine(photos: Array, sentences: Array) -> Tensor:
            embeddings = torch.from_numpy(texts[np.searchsorted(used, sentences)]).to(
                processes.device
            )
            cosines: Tensor = photo_tower(self.features.pooled(photos)) @ text_tower(embeddings).T
            return cosines

        towers = nn.ModuleDict({"photo_tower": photo_tower, "text_tower": text_tower})
        objective = Contrast(towers, cosine, self.photo_of, processes.accelerator)
        self.fit("towers", objective, train, self.val, self.settings.tower_train)
        return towers, cosine
