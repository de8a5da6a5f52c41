"""From raw photos and captions to a model folder."""

import csv
import io
import math
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from zhcap.config import Recipe, Schedule, parse
from zhcap.datasets.dataset import photo_files
from zhcap.decoders import decoder_type
from zhcap.decoders.base import Decoder, Inputs, Sizes
from zhcap.errors import UsageError, ZhcapError
from zhcap.files import StrPath, write_bytes
from zhcap.keywords.lexicon import new_concepts, read_lexicon
from zhcap.keywords.networks import ConvHead, LinearHead
from zhcap.keywords.open_vocabulary import ConceptTable
from zhcap.keywords.quality import mean_average_precision, precision_at
from zhcap.layers import measure_features
from zhcap.models.locate import model_folder, remember_trained
from zhcap.models.manifest import MANIFEST, DataSource, Manifest, read_manifest
from zhcap.models.saving import save_model
from zhcap.progress import log
from zhcap.records import TrainingResult
from zhcap.runtime.sessions import Array
from zhcap.text.grammar import is_content_word
from zhcap.training.checkpoints import Epoch
from zhcap.training.corpus import MAX_TOKENS, Corpus, load_corpus
from zhcap.training.features import BridgedFeatures, PhotoFeatures
from zhcap.training.loop import Objective, fit
from zhcap.training.objectives import CaptionLoss, KeywordLoss
from zhcap.training.processes import Processes
from zhcap.training.runs import plan_run, write_run
from zhcap.training.transfer import inherit_weights, load_bridge
from zhcap.vision.networks import resolve_encoder
from zhcap.vision.specs import SIGLIP2

_SUMMARY = "summary.json"
_MEASURED_ITEMS = 20_000


def run_training(
    config: StrPath | None, changes: Mapping[str, Any], out: Path | None, resume: bool, device: str
) -> TrainingResult:
    processes = Processes(device)
    recipe, folder = processes.agree(lambda: plan_run(config, changes, out, resume))
    if not (folder / MANIFEST).exists():
        trainer = Trainer(recipe, folder, processes)
        with ExitStack() as stack:
            processes.agree(lambda: _claim(folder, recipe, stack))
            trainer.run()
    result = msgspec.json.decode((folder / _SUMMARY).read_bytes(), type=TrainingResult)
    if processes.is_main:
        for stage in (folder / "checkpoints").glob("*"):
            stage.unlink()
        if not result.toy:
            remember_trained(folder)
    return msgspec.structs.replace(result, model=str(folder))


def _claim(folder: Path, recipe: Recipe, stack: ExitStack) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        stack.enter_context(FileLock(folder / ".lock", timeout=0))
    except Timeout as error:
        raise ZhcapError(
            f"another run is training in {folder}; wait, or choose another --out"
        ) from error
    write_run(folder, recipe)
    for left_by_a_kill in folder.rglob(".*.partial"):
        left_by_a_kill.unlink()


class Trainer:
    """Trains the keyword predictor, and then the decoder on its predictions."""

    def __init__(self, recipe: Recipe, folder: Path, processes: Processes) -> None:
        self.recipe, self.folder, self.processes = recipe, folder, processes
        self.base_folder = model_folder(recipe.init) if recipe.init else None
        self.base = read_manifest(self.base_folder) if self.base_folder else None
        self.corpus = load_corpus(recipe, self.base)
        photo_files(self.corpus.photos)  # Fail on a missing photo before anything is written.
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
        predictor = self._train_predictor("keywords", corpus.train)
        logits = self._honest_logits(predictor)
        decoder = self._train_decoder(predictor, logits)
        if self.processes.is_main:
            log.info("Writing the model.")
            manifest = self._manifest()
            shown = manifest.content_keywords
            scores = self._predict(predictor, corpus.val)[:, shown].numpy()
            labels = corpus.labels(corpus.val)[:, shown]
            summary = TrainingResult(
                model="",
                perplexity=math.exp(min(epoch.val_loss for epoch in self.curves["captioner"])),
                keyword_map=mean_average_precision(scores, labels),
                keyword_precision_at_5=precision_at(5, scores, labels),
                toy=corpus.is_toy,
            )
            write_bytes(self.folder / _SUMMARY, msgspec.json.encode(summary))
            shape = tuple(self.features.for_keywords(corpus.val[:1]).shape[1:])
            save_model(
                self.folder,
                manifest,
                decoder,
                predictor,
                shape,
                self.features.bridge,
                self._concepts(manifest),
            )
        self.processes.team.meet()

    def _train_predictor(self, stage: str, items: Array) -> nn.Module:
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
        # A fold sees only photos, so only photos judge it.
        val = corpus.val[corpus.val < len(corpus.photos)] if stage != "keywords" else corpus.val
        self._fit(stage, objective, items, val, settings.train)
        return network

    def _honest_logits(self, predictor: nn.Module) -> Tensor:
        """Keyword logits for each photo, from a predictor that did not train on it.

        A predictor is too sure of its own training photos, and would teach the decoder to
        trust it more than it deserves.
        """
        corpus, folds = self.corpus, self.recipe.keywords.folds
        logits = self._predict(predictor, np.arange(len(corpus.photos)))
        photos = corpus.train[corpus.train < len(corpus.photos)]
        if 2 <= folds <= len(photos) and self.recipe.decoder.get("fusion") != "visual":
            shuffled = np.random.default_rng(self.recipe.seed).permutation(photos)
            for number, held_out in enumerate(np.array_split(shuffled, folds), 1):
                fold = self._train_predictor(
                    f"keywords-fold-{number}", np.setdiff1d(photos, held_out)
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
                write_bytes(self.folder / "curves.csv", _curves_table(self.curves))
                if stage == "captioner":
                    log.info(
                        "Epoch %d: validation perplexity %.2f",
                        len(history),
                        math.exp(history[-1].val_loss),
                    )

        path = self.folder / "checkpoints" / f"{stage}.safetensors"
        accelerator = self.processes.accelerator
        self.curves[stage] = fit(
            objective, items, val, schedule, self.recipe.seed, accelerator, path, report
        )

    def _predict(self, predictor: nn.Module, items: Array) -> Tensor:
        torch.manual_seed(self.recipe.seed)
        size = self.recipe.keywords.train.batch_size
        with torch.no_grad():
            batches = (items[first : first + size] for first in range(0, len(items), size))
            parts = [predictor(self.features.for_keywords(batch)).cpu() for batch in batches]
        return torch.cat(parts or [torch.zeros(0, len(self.corpus.keywords))])

    def _concepts(self, manifest: Manifest) -> dict[str, bytes]:
        """The files of the open vocabulary: the lexicon, and every trained content word."""
        if not manifest.open_vocabulary:
            return {}
        if self.base and self.base.open_vocabulary and self.base_folder:
            table = ConceptTable.load(self.base_folder)
        else:
            table = ConceptTable([], np.zeros(0, np.float32))
            table.extend(read_lexicon())
        table.extend(
            new_concepts((manifest.keywords[i] for i in manifest.content_keywords), table.concepts)
        )
        return table.files()

    def _manifest(self) -> Manifest:
        recipe, corpus = self.recipe, self.corpus
        named = {tag for example in corpus.photos + corpus.sentences for tag in example.tags}
        named.update(word for concept in read_lexicon() for word in concept.words)
        source = recipe.data, recipe.images, recipe.image_column, recipe.caption_column
        return Manifest(
            name=recipe.name,
            arch=recipe.arch,
            decoder=recipe.decoder,
            tokenizer=recipe.tokenizer,
            encoder=self.encoder,
            precision=recipe.precision,
            search=msgspec.structs.replace(
                recipe.search, max_length=recipe.search.max_length or _room(corpus)
            ),
            keyword_head=recipe.keywords.head,
            keyword_encoder=self.keyword_encoder,
            bridge=self.features.bridge.settings if self.features.bridge else None,
            data=DataSource(recipe.data, *source[1:]) if recipe.data else None,
            open_vocabulary=recipe.open_vocabulary if recipe.open_vocabulary.enabled else None,
            keywords=corpus.keywords,
            content_keywords=[
                i
                for i, word in enumerate(corpus.keywords)
                if word in named or is_content_word(word)
            ],
            vocabulary=corpus.vocabulary,
        )


def _spread(items: Array) -> Array:
    """Enough of the items, evenly spaced, to measure a mean."""
    return items[:: 1 + len(items) // _MEASURED_ITEMS]


def _room(corpus: Corpus) -> int:
    lengths = [len(caption) for item in corpus.train for caption in corpus.tokens[item]]
    return min(MAX_TOKENS, int(np.quantile(lengths, 0.995)) + 5)


def _curves_table(curves: Mapping[str, list[Epoch]]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["stage", *Epoch.__struct_fields__, "val_perplexity"])
    for stage, history in curves.items():
        for epoch in history:
            perplexity = math.exp(epoch.val_loss) if stage == "captioner" else ""
            table.writerow([stage, *msgspec.structs.astuple(epoch), perplexity])
    return text.getvalue().encode()
