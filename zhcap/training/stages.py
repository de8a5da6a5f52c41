"""What training a captioner and training a matcher have in common."""

import math
from pathlib import Path

import msgspec

from zhcap.common.arrays import Array
from zhcap.common.progress import log
from zhcap.config import Recipe, Schedule
from zhcap.encoders.features import FeatureSpecs
from zhcap.errors import UsageError
from zhcap.models.locate import model_folder
from zhcap.networks.backbones import resolve_detector, resolve_encoder
from zhcap.specs import EncoderSpec
from zhcap.training.checkpoints import Epoch
from zhcap.training.corpus import load_corpus
from zhcap.training.corpus_features import CorpusFeatures
from zhcap.training.data_record import require_same_data
from zhcap.training.epoch_log import EpochLog
from zhcap.training.loop import Objective, fit, validate
from zhcap.training.processes import Processes
from zhcap.training.runs import read_base, run_format

CHECKPOINTS = "checkpoints"


class Stages:
    """A run's data, the features that it reads, and stages that resume one by one."""

    features: CorpusFeatures
    _is_checked = False

    def __init__(self, recipe: Recipe, folder: Path, processes: Processes, regions: bool) -> None:
        self.recipe, self.folder, self.processes = recipe, folder, processes
        self.base_folder = model_folder(recipe.init) if recipe.init else None
        self.base = read_base(self.base_folder) if self.base_folder else None
        self.corpus = load_corpus(recipe, self.base, always_test=run_format(folder) == 1)
        if regions and self.corpus.sentences:
            raise UsageError(
                f"the sentence '{self.corpus.sentences[0].captions[0][:20]}' has no photo, and "
                f"{recipe.arch} needs one; name it, or use --arch cnic --encoder siglip2"
            )
        self.feature_specs = self._feature_specs(regions)
        self.epoch_log = EpochLog(folder, recipe.tensorboard)

    def _feature_specs(self, reads_regions: bool) -> FeatureSpecs:
        """Under `init`, the model's own revisions: a hub's newest would give other features."""
        base, settings = self.base, self.recipe.regions
        if settings.source == "imported":
            encoder = EncoderSpec(str(settings.path), "", "imported", settings.most)
        elif base and base.encoder.library != "imported":
            encoder = base.encoder
        else:
            encoder = resolve_encoder(self.recipe.encoder)
        if settings.source != "detector":
            detector = None
        elif base and base.detector and base.regions and base.regions.detector == settings.detector:
            detector = msgspec.structs.replace(base.detector, size=settings.detector_size)
        else:
            detector = resolve_detector(settings.detector, settings.detector_size)
        return FeatureSpecs.of(encoder, settings if reads_regions else None, detector)

    def fit(
        self,
        stage: str,
        objective: Objective,
        items: Array,
        val: Array,
        schedule: Schedule,
        member: int = 0,
        inherited: bool = True,
    ) -> list[Epoch]:
        """Weights that are `inherited` under `init` stay, unless the stage improves on them."""

        def report(history: list[Epoch]) -> None:
            if self.processes.is_main:
                self.epoch_log.record(stage, history)
            last = history[-1]
            if note := objective.describe(last.val_loss):
                if last.train_reward is not None:
                    note += f"; training reward {100 * last.train_reward:.1f}"
                log.info("Epoch %d: validation %s", last.epoch, note)

        if not self._is_checked:
            record = self.folder / CHECKPOINTS / "data.json"
            data = self.corpus, self.features.photo_digests, self.base
            self.processes.agree(lambda: require_same_data(record, *data))
            self._is_checked = True
        path = self.folder / CHECKPOINTS / f"{stage}.safetensors"
        how = schedule, self.recipe.seed + member, self.processes.accelerator
        history = fit(objective, items, val, *how, path, report, inherited and bool(self.base))
        if not min(history, key=lambda epoch: epoch.val_loss).epoch:
            log.warning("No epoch of the %s stage beat its starting weights, so they stay.", stage)
        if self.processes.is_main:  # A stage that was done before a kill reports no epoch.
            self.epoch_log.record(stage, history)
        return history

    def perplexity(self, likelihood: Objective, items: Array) -> float:
        size, accelerator = self.recipe.train.batch_size, self.processes.accelerator
        return math.exp(validate(likelihood, items, size, accelerator))
