"""The stages of training a captioner, from a recipe to a saved model."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from zhcap.common.arrays import Array
from zhcap.common.progress import log
from zhcap.config import Recipe, parse
from zhcap.decoders import DECODERS
from zhcap.decoders.base import Decoder, Inputs, Sizes
from zhcap.decoders.custom import check_stepping, is_custom
from zhcap.decoders.ensemble import Ensemble, JointPredictor
from zhcap.errors import UsageError
from zhcap.evaluation.metrics.keyword_ranking import mean_average_precision, precision_at
from zhcap.models.manifest import write_model
from zhcap.networks.backbones import resolve_encoder
from zhcap.networks.keyword_heads import ConvHead, LinearHead
from zhcap.networks.layers import measure_features
from zhcap.records import TrainingResult
from zhcap.specs import SIGLIP2
from zhcap.training.consensus_tuning import tune_consensus
from zhcap.training.corpus_features import BridgedFeatures, CorpusFeatures, spread
from zhcap.training.objectives import CaptionLoss, KeywordLoss
from zhcap.training.packaging import (
    captioner_manifest,
    concept_files,
    content_keywords,
    search_settings,
    write_summary,
)
from zhcap.training.processes import Processes
from zhcap.training.saving import export_captioner
from zhcap.training.self_critical import SelfCritical
from zhcap.training.stages import CHECKPOINTS, Stages
from zhcap.training.transfer import inherit_weights, load_bridge

InputsOf = Callable[[Array, bool], Inputs]  # Items, and whether they are for training.


class Member(NamedTuple):
    """One captioner of a run. An ensemble has several, each trained as it would be alone."""

    number: int
    seed: int
    decoder: dict[str, Any]
    stage: str = ""  # Before the names of its stages.
    part: str = ""  # After "decoder" and "predictor" in the names of its weights.


def members_of(recipe: Recipe) -> list[Member]:
    members = [
        Member(n, recipe.seed + n, recipe.decoder | own, f"member-{n + 1}-", f".members.{n}")
        for n, own in enumerate(recipe.members)
    ]
    return members or [Member(0, recipe.seed, recipe.decoder)]


class Trainer(Stages):
    """Trains the keyword predictor, and then the decoder on its predictions."""

    def __init__(self, recipe: Recipe, folder: Path, processes: Processes) -> None:
        super().__init__(recipe, folder, processes, DECODERS[recipe.arch].reads_regions)
        self.trunk = None
        if recipe.open_vocabulary.enabled and self.feature_specs.pooled.encoder != SIGLIP2:
            raise UsageError("open_vocabulary needs --encoder siglip2")
        if recipe.keywords.head == "conv":
            own = recipe.keywords.encoder
            encoder = (
                resolve_encoder(own or recipe.encoder)
                if own or not self.base
                else self.base.encoder
            )
            if recipe.keywords.finetune:
                self.trunk, encoder = encoder, msgspec.structs.replace(encoder, library="pixels")
            self.feature_specs = self.feature_specs.with_keyword_encoder(encoder)
        self.features = self._load_features()

    def _load_features(self) -> CorpusFeatures:
        corpus, base, specs = self.corpus, self.base, self.feature_specs
        common = corpus, self.recipe, specs, self.processes
        kept = self.folder / CHECKPOINTS / "bridge.safetensors"
        if base and base.bridge and self.base_folder and not specs.keyword_cells:
            return BridgedFeatures(*common, load_bridge(self.base_folder, base.bridge), kept)
        if not corpus.sentences:
            return CorpusFeatures(*common)
        if specs.pooled.encoder != SIGLIP2 or specs.keyword_cells or base:
            raise UsageError(
                f"the sentence '{corpus.sentences[0].captions[0][:20]}' has no photo; name one, "
                "or learn from sentences with --encoder siglip2 (and the linear keyword head) "
                "or --init builtin"
            )
        return BridgedFeatures(*common, None, kept)

    def run(self) -> None:
        corpus = self.corpus
        predictors, decoders = [], []
        for member in members_of(self.recipe):
            predictor = self._train_predictor(member, "keywords", corpus.train, corpus.val)
            inputs = self._decoder_inputs(predictor, self._out_of_fold_logits(member, predictor))
            decoder, perplexity = self._train_decoder(member, inputs)
            predictors.append(predictor)
            decoders.append(decoder)
        if self.recipe.members:
            predictor = JointPredictor(predictors)
            decoder = Ensemble(decoders, inputs(corpus.val[:1], False))
            photos = np.arange(len(corpus.photos))
            inputs = self._decoder_inputs(predictor, self._predict(predictor, photos))
            perplexity = self.perplexity(CaptionLoss(decoder, inputs, corpus, 0), corpus.val)
        if self.processes.is_main:
            self._save(CaptionLoss(decoder, inputs, corpus, 0), predictor, perplexity)
        self.processes.process_group.barrier()

    def _save(self, model: CaptionLoss, predictor: nn.Module, perplexity: float) -> None:
        log.info("Writing the model.")
        recipe, corpus, bridge = self.recipe, self.corpus, self.features.bridge
        shown = content_keywords(corpus)
        found = (
            self._predict(predictor, corpus.val).numpy()[:, shown],
            corpus.labels(corpus.val)[:, shown],
        )
        quality = mean_average_precision(*found), precision_at(5, *found)
        write_summary(self.folder, TrainingResult("", perplexity, *quality, corpus.is_toy))
        search, weight, files = search_settings(recipe, corpus, self.base), 0.0, {}
        if recipe.consensus and not bridge:  # A bridge is for photos unlike the training ones.
            consensus, weight = tune_consensus(model, corpus, recipe, search)
            files = consensus.files() if weight else {}
        examples = model.inputs(corpus.val[:1], False), self.features.for_keywords(corpus.val[:1])
        exported = export_captioner(model.network, predictor, *examples, bridge)
        exported.files.update(files)
        if recipe.open_vocabulary.enabled:
            exported.files.update(concept_files(corpus, self.base_folder))
        manifest = captioner_manifest(
            recipe,
            corpus,
            self.feature_specs,
            exported,
            self.base,
            bridge.settings if bridge else None,
            weight,
        )
        write_model(self.folder, manifest, exported.files)

    def _train_predictor(self, member: Member, stage: str, items: Array, val: Array) -> nn.Module:
        settings, corpus = self.recipe.keywords, self.corpus
        torch.manual_seed(member.seed)
        width, count = self.features.for_keywords(items[:1]).shape[-1], len(corpus.keywords)
        network = (
            LinearHead(width, count, settings.dropout)
            if settings.head == "linear"
            else ConvHead(width, count, self.trunk)
        )
        # Starting from each word's frequency spares the first epochs from learning it.
        frequency = torch.from_numpy(corpus.labels(spread(items)).mean(0))
        network.classify.bias.data.copy_(frequency.logit(1e-4))
        # A self-critical run keeps its model's predictor, and its folds must not have seen it.
        keeps, is_fold = self.recipe.scst.enabled, stage != "keywords"
        inherit = not (keeps and is_fold)
        self._initialise(network, f"predictor{member.part}", inherit)
        if keeps and not is_fold:
            return network.to(self.processes.device).eval()
        objective = KeywordLoss(network, self.features.for_keywords, corpus)
        self.fit(
            member.stage + stage, objective, items, val, settings.train, member.number, inherit
        )
        return network

    def _out_of_fold_logits(self, member: Member, predictor: nn.Module) -> Tensor:
        """Keyword logits for each photo, from a predictor that did not train on it.

        A predictor is too sure of its own training photos, and would teach the decoder to
        trust it more than it deserves.
        """
        corpus, folds = self.corpus, self.recipe.keywords.folds
        logits = self._predict(predictor, np.arange(len(corpus.photos)))
        photos, val = (items[items < len(corpus.photos)] for items in (corpus.train, corpus.val))
        if 2 <= folds <= len(photos) and len(val) and member.decoder.get("fusion") != "visual":
            shuffled = np.random.default_rng(member.seed).permutation(photos)
            for number, held_out in enumerate(np.array_split(shuffled, folds), 1):
                fold = self._train_predictor(
                    member, f"keywords-fold-{number}", np.setdiff1d(photos, held_out), val
                )
                logits[held_out] = self._predict(fold, held_out)
        return logits

    def _decoder_inputs(self, predictor: nn.Module, logits: Tensor) -> InputsOf:
        recipe, corpus = self.recipe, self.corpus

        def inputs(items: Array, training: bool) -> Inputs:
            pooled = self.features.pooled(items)
            is_photo = torch.from_numpy(items < len(corpus.photos))
            keywords = logits.new_empty(len(items), logits.shape[1])
            keywords[is_photo] = logits[items[is_photo.numpy()]]
            keywords = keywords.to(pooled)
            if not is_photo.all():  # A sentence's stand-in is too noisy to have been memorised.
                with torch.no_grad():
                    keywords[~is_photo] = predictor(pooled[~is_photo]).float()
            if training and recipe.keywords.noise:
                keywords += recipe.keywords.noise * torch.randn_like(keywords)
            return Inputs(pooled, keywords.sigmoid(), self.features.regions(items))

        return inputs

    def _train_decoder(self, member: Member, inputs: InputsOf) -> tuple[Decoder, float]:
        """The decoder, and its validation perplexity."""
        recipe, corpus, kind = self.recipe, self.corpus, DECODERS[self.recipe.arch]
        torch.manual_seed(member.seed)
        pooled, regions = (
            self.features.pooled(corpus.train[:1]),
            self.features.regions(corpus.train[:1]),
        )
        sizes = Sizes(
            pooled.shape[1],
            len(corpus.keywords),
            len(corpus.vocabulary.words),
            0 if regions is None else regions.shape[2] - 4,
            nested=recipe.regions.source != "grid",
        )
        decoder = kind(parse(member.decoder, kind.settings_type), sizes)
        decoder.expect(torch.from_numpy(corpus.word_frequencies()))
        self._initialise(decoder, f"decoder{member.part}")
        if is_custom(recipe.arch):
            check_stepping(decoder, inputs(corpus.train[:2], False))
        likelihood = CaptionLoss(decoder, inputs, corpus, recipe.label_smoothing)
        how = corpus.train, corpus.val, recipe.train, member.number
        if not recipe.scst.enabled:
            history = self.fit(f"{member.stage}captioner", likelihood, *how)
            return decoder, math.exp(min(epoch.val_loss for epoch in history))
        search = search_settings(recipe, corpus, self.base)
        reward = SelfCritical(likelihood, corpus, recipe.tokenizer, search, recipe.scst)
        self.fit(f"{member.stage}self-critical", reward, *how)
        return decoder, self.perplexity(likelihood, corpus.val)

    def _initialise(self, network: nn.Module, part: str, inherit: bool = True) -> None:
        corpus = self.corpus
        if self.base and self.base_folder and inherit:
            grown = {
                (len(self.base.keywords), len(corpus.keywords)),
                (len(self.base.vocabulary.words), len(corpus.vocabulary.words)),
            }
            inherit_weights(network, self.base_folder, part, grown)
        else:
            measure_features(network, *self.features.samples(corpus.train))

    def _predict(self, predictor: nn.Module, items: Array) -> Tensor:
        torch.manual_seed(self.recipe.seed)
        size = self.recipe.keywords.train.batch_size
        with torch.no_grad():
            batches = (items[first : first + size] for first in range(0, len(items) or 1, size))
            return torch.cat([predictor(self.features.for_keywords(b)).cpu() for b in batches])
