"""What training a captioner and training a matcher have in common."""

from pathlib import Path

import msgspec

from zhcap.common.arrays import Array
from zhcap.common.progress import log
from zhcap.config import Recipe, Schedule
from zhcap.errors import UsageError
from zhcap.models.locate import model_folder
from zhcap.models.manifest import Manifest, read_manifest
from zhcap.networks.backbones import resolve_detector, resolve_encoder
from zhcap.specs import EncoderSpec
from zhcap.training.checkpoints import Epoch
from zhcap.training.corpus import load_corpus
from zhcap.training.epoch_log import EpochLog
from zhcap.training.loop import Objective, fit
from zhcap.training.packaging import make_manifest
from zhcap.training.processes import Processes

CHECKPOINTS = "checkpoints"


class Stages:
    """A run's data, the manifest that its model will have, and stages that resume one by one."""

    def __init__(self, recipe: Recipe, folder: Path, processes: Processes, regions: bool) -> None:
        self.recipe, self.folder, self.processes = recipe, folder, processes
        self.base_folder = model_folder(recipe.init) if recipe.init else None
        self.base = read_manifest(self.base_folder) if self.base_folder else None
        self.corpus = load_corpus(recipe, self.base)
        if regions and self.corpus.sentences:
            raise UsageError(
                f"the sentence '{self.corpus.sentences[0].captions[0][:20]}' has no photo, and "
                f"{recipe.arch} needs one; name it, or use --arch cnic --encoder siglip2"
            )
        self.manifest = self._draft_manifest(regions)
        self.curves = EpochLog(folder, recipe.tensorboard)

    def _draft_manifest(self, regions: bool) -> Manifest:
        settings = self.recipe.regions
        if settings.source == "imported":
            encoder = EncoderSpec(str(settings.path), "", "imported", settings.most)
        else:
            encoder = resolve_encoder(self.recipe.encoder)
        manifest = make_manifest(self.recipe, self.corpus, encoder, self.base)
        if regions and settings.source == "detector":
            manifest.detector = resolve_detector(settings.detector, settings.detector_size)
        return msgspec.structs.replace(manifest, regions=settings if regions else None)

    def fit(
        self, stage: str, objective: Objective, items: Array, val: Array, schedule: Schedule
    ) -> list[Epoch]:
        def report(history: list[Epoch]) -> None:
            if self.processes.is_main:
                self.curves.record(stage, history)
            if note := objective.describe(history[-1].val_loss):
                log.info("Epoch %d: validation %s", len(history), note)

        path = self.folder / CHECKPOINTS / f"{stage}.safetensors"
        accelerator = self.processes.accelerator
        history = fit(objective, items, val, schedule, self.recipe.seed, accelerator, path, report)
        if self.processes.is_main:  # A stage that was done before a kill reports no epoch.
            self.curves.record(stage, history)
        return history
