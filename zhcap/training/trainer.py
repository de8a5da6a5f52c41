"""The stages of training, from a recipe to a saved model."""

import math
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from zhcap.config import Recipe, Schedule, parse
from zhcap.decoders import decoder_type
from zhcap.decoders.base import Decoder, Inputs, Sizes
from zhcap.errors import UsageError
from zhcap.keywords.networks import ConvHead, LinearHead
from zhcap.layers import measure_features
from zhcap.models.locate import model_folder
from zhcap.models.manifest import read_manifest
from zhcap.models.saving import save_model
from zhcap.progress import log
from zhcap.runtime.sessions import Array
from zhcap.training.checkpoints import Epoch
from zhcap.training.corpus import load_corpus
from zhcap.training.features import BridgedFeatures, PhotoFeatures
from zhcap.training.loop import Objective, fit
from zhcap.training.objectives import CaptionLoss, KeywordLoss
from zhcap.training.packaging import concept_files, make_manifest, write_curves, write_summary
from zhcap.training.processes import Processes
from zhcap.training.transfer import inherit_weights, load_bridge
from zhcap.vision.networks import resolve_encoder
from zhcap.vision.specs import SIGLIP2

CHECKPOINTS = "checkpoints"
_MEASURED_ITEMS = 20_000


class Trainer:
    """Trains the keyword predictor, and then the decoder on its predictions."""

    def __init__(self, recipe: Recipe, folder: Path, processes: Processes) -> None:
        self.recipe, self.folder, self.processes = recipe, folder, processes
        self.base_folder = model_folder(recipe.init) if recipe.init else None
        self.base = read_manifest(self.base_folder) if self.base_folder else None
        self.corpus = load_corpus(recipe, self.base)
        self.encoder = resolve_encoder(recipe.encoder)
        if recipe.open_vocabulary.enabled and self.encoder != SIGLIP2:
            raise UsageError("open_vocabulary needs --encoder siglip2")
        self.trunk = self.keyword_encoder = None
        if recipe.keywords.head == "conv":
            self.keyword_encoder = resolve_encoder(recipe.keywords.encoder or recipe.encoder)
            if recipe.keywords.finetune:
                self.trunk = self.keyword_encoder
                self.keyword_encoder = msgspec.structs.replace(self.trunk, library="pixels")
        self.features = self._load_features()
        self.curves: dict[str, list[Epoch]] = {}

    def _load_features(self) -> PhotoFeatures:
        corpus, base = self.corpus, self.base
        common = corpus, self.recipe, self.encoder
        if base and base.bridge and self.base_folder and not self.keyword_encoder:
            return BridgedFeatures(
                *common, self.processes, load_bridge(self.base_folder, base.bridge)
            )
        if not corpus.sentences:
            return PhotoFeatures(*common, self.keyword_encoder, self.processes)
        if self.encoder != SIGLIP2 or self.keyword_encoder or base:
            raise UsageError(
                f"the sentence '{corpus.sentences[0].captions[0][:20]}' has no photo; name one, "
                "or learn from sentences with --encoder siglip2 (and the linear keyword head) "
                "or --init builtin"
            )
        return BridgedFeatures(*common, self.processes, None)

    def run(self) -> None:
        corpus = self.corpus
        predictor = self._train_predictor("keywords", corpus.train, corpus.val)
        logits = self._honest_logits(predictor)
        decoder = self._train_decoder(predictor, logits)
        if self.processes.is_main:
            self._save(decoder, predictor)
        self.processes.team.meet()

    def _save(self, decoder: Decoder, predictor: nn.Module) -> None:
        log.info("Writing the model.")
        corpus, bridge = self.corpus, self.features.bridge
        manifest = make_manifest(self.recipe, corpus, self.encoder, self.keyword_encoder, self.base)
        manifest.bridge = bridge.settings if bridge else None
        logits = self._predict(predictor, corpus.val).numpy()
        write_summary(self.folder, corpus, self.curves, logits, manifest.content_keywords)
        shape = tuple(self.features.for_keywords(corpus.val[:1]).shape[1:])
        concepts = concept_files(manifest, corpus, self.base_folder)
        save_model(self.folder, manifest, decoder, predictor, shape, bridge, concepts)

    def _train_predictor(self, stage: str, items: Array, val: Array) -> nn.Module:
        settings, corpus = self.recipe.keywords, self.corpus
        torch.manual_seed(self.recipe.seed)
        width, count = self.features.for_keywords(items[:1]).shape[-1], len(corpus.keywords)
        network = (
            LinearHead(width, count, settings.dropout)
            if settings.head == "linear"
            else ConvHead(width, count, self.trunk)
        )
        # Starting from each word's frequency spares the first epochs from learning it.
        frequency = torch.from_numpy(corpus.labels(_spread(items)).mean(0))
        network.classify.bias.data.copy_(frequency.logit(1e-4))
        self._initialise(network, "predictor")
        objective = KeywordLoss(network, self.features.for_keywords, corpus)
        self._fit(stage, objective, items, val, settings.train)
        return network

    def _honest_logits(self, predictor: nn.Module) -> Tensor:
        """Keyword logits for each photo, from a predictor that did not train on it.

        A predictor is too sure of its own training photos, and would teach the decoder to
        trust it more than it deserves.
        """
        corpus, folds = self.corpus, self.recipe.keywords.folds
        logits = self._predict(predictor, np.arange(len(corpus.photos)))
        photos, val = (items[items < len(corpus.photos)] for items in (corpus.train, corpus.val))
        if 2 <= folds <= len(photos) and len(val) and self.recipe.decoder.get("fusion") != "visual":
            shuffled = np.random.default_rng(self.recipe.seed).permutation(photos)
            for number, held_out in enumerate(np.array_split(shuffled, folds), 1):
                fold = self._train_predictor(
                    f"keywords-fold-{number}", np.setdiff1d(photos, held_out), val
                )
                logits[held_out] = self._predict(fold, held_out)
        return logits

    def _train_decoder(self, predictor: nn.Module, logits: Tensor) -> Decoder:
        recipe, corpus = self.recipe, self.corpus

        def inputs(items: Array, training: bool) -> Inputs:
            pooled = self.features.pooled(items)
            is_photo = torch.from_numpy(items < len(corpus.photos))
            keywords = pooled.new_empty(len(items), len(corpus.keywords))
            keywords[is_photo] = logits[items[is_photo.numpy()]].to(pooled)
            if not is_photo.all():  # A sentence's stand-in is too noisy to have been memorised.
                with torch.no_grad():
                    keywords[~is_photo] = predictor(pooled[~is_photo]).float()
            if training and recipe.keywords.noise:
                keywords += recipe.keywords.noise * torch.randn_like(keywords)
            return Inputs(pooled, keywords.sigmoid())

        torch.manual_seed(recipe.seed)
        width = self.features.pooled(corpus.train[:1]).shape[1]
        kind = decoder_type(recipe.arch)
        sizes = Sizes(width, len(corpus.keywords), len(corpus.vocabulary.words))
        decoder = kind(parse(recipe.decoder, kind.settings_type), sizes)
        self._initialise(decoder, "decoder")
        self._fit(
            "captioner",
            CaptionLoss(decoder, inputs, corpus, recipe.label_smoothing),
            corpus.train,
            corpus.val,
            recipe.train,
        )
        return decoder

    def _initialise(self, network: nn.Module, part: str) -> None:
        corpus = self.corpus
        if self.base and self.base_folder:
            grown = {
                (len(self.base.keywords), len(corpus.keywords)),
                (len(self.base.vocabulary.words), len(corpus.vocabulary.words)),
            }
            inherit_weights(network, self.base_folder, part, grown)
        else:
            measure_features(network, self.features.pooled(_spread(corpus.train)).cpu())

    def _fit(
        self, stage: str, objective: Objective, items: Array, val: Array, schedule: Schedule
    ) -> None:
        def report(history: list[Epoch]) -> None:
            self.curves[stage] = history
            if self.processes.is_main:
                write_curves(self.folder, self.curves)
                if stage == "captioner":
                    log.info(
                        "Epoch %d: validation perplexity %.2f",
                        len(history),
                        math.exp(history[-1].val_loss),
                    )

        path = self.folder / CHECKPOINTS / f"{stage}.safetensors"
        accelerator = self.processes.accelerator
        self.curves[stage] = fit(
            objective, items, val, schedule, self.recipe.seed, accelerator, path, report
        )
        if self.processes.is_main:  # A stage that was done before a kill reports no epoch.
            write_curves(self.folder, self.curves)

    def _predict(self, predictor: nn.Module, items: Array) -> Tensor:
        torch.manual_seed(self.recipe.seed)
        size = self.recipe.keywords.train.batch_size
        with torch.no_grad():
            batches = (items[first : first + size] for first in range(0, len(items), size))
            parts = [predictor(self.features.for_keywords(batch)).cpu() for batch in batches]
        return torch.cat(parts or [torch.zeros(0, len(self.corpus.keywords))])


def _spread(items: Array) -> Array:
    """Enough of the items, evenly spaced, to measure a mean."""
    return items[:: 1 + len(items) // _MEASURED_ITEMS]
