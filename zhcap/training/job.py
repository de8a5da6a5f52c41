"""One call of `zhcap train`: plan the run, hold its folder, train, and tidy up."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from zhcap.common.files import StrPath
from zhcap.common.progress import log
from zhcap.config import Recipe
from zhcap.decoders import DECODERS
from zhcap.decoders.custom import register
from zhcap.errors import ZhcapError
from zhcap.models.card import CARD
from zhcap.models.locate import remember_trained
from zhcap.models.manifest import MANIFEST
from zhcap.models.training_data import CONFIG
from zhcap.records import TrainingResult
from zhcap.training.copying_trainer import CopyingTrainer
from zhcap.training.corpus import Corpus, load_corpus
from zhcap.training.matcher_trainer import MatcherTrainer
from zhcap.training.model_card import write_card
from zhcap.training.packaging import SUMMARY
from zhcap.training.processes import Processes
from zhcap.training.runs import MATCHER, plan_run, write_run
from zhcap.training.stages import CHECKPOINTS
from zhcap.training.trainer import Trainer


def run_training(
    config: StrPath | None, changes: Mapping[str, Any], out: Path | None, resume: bool, device: str
) -> TrainingResult:
    if "arch" in changes:  # Only the caller names code: never a recipe, a run or a model.
        changes = {**changes, "arch": register(changes["arch"], reserved=MATCHER)}
    processes = Processes(device)
    recipe, folder = processes.agree(lambda: plan_run(config, changes, out, resume))
    corpus = None
    if not (folder / MANIFEST).exists():
        with ExitStack() as stack:
            processes.agree(lambda: stack.enter_context(_holding(folder, recipe)))
            trainer = _trainer(recipe.arch)(recipe, folder, processes)
            trainer.run()
            corpus = trainer.corpus
    result = msgspec.json.decode((folder / SUMMARY).read_bytes(), type=TrainingResult)
    if processes.is_main:
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
        if not result.toy and recipe.arch != MATCHER:
            remember_trained(folder)
        if not (folder / CARD).exists():
            _add_card(folder, recipe, corpus, result, device)
    return msgspec.structs.replace(result, model=str(folder))


def _add_card(
    folder: Path, recipe: Recipe, corpus: Corpus | None, result: TrainingResult, device: str
) -> None:
    """The model is whole without it, as when a finished run's data has since been moved."""
    log.info("Writing the model card.")
    try:
        write_card(folder, recipe, corpus or load_corpus(recipe, None), result, device)
    except ZhcapError as error:
        log.warning("The model has no card, because %s.", error)


def _trainer(arch: str) -> type[Trainer | CopyingTrainer | MatcherTrainer]:
    if arch == MATCHER:
        return MatcherTrainer
    return CopyingTrainer if DECODERS[arch].copies_keywords else Trainer


@contextmanager
def _holding(folder: Path, recipe: Recipe) -> Iterator[None]:
    """The recipe is written first, so that even a run killed while encoding can be resumed."""
    is_new = not (folder / CONFIG).exists()
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    lock = folder / ".lock"
    try:
        with FileLock(lock, timeout=0):
            write_run(folder, recipe)
            for left_by_a_kill in [
                *folder.glob(".*.partial"),
                *folder.glob(f"{CHECKPOINTS}/.*.partial"),
            ]:
                left_by_a_kill.unlink()
            yield
    except Timeout as error:
        raise ZhcapError(
            f"another run is training in {folder}; wait, or choose another --out"
        ) from error
    except ZhcapError:
        if is_new and not (folder / CHECKPOINTS).exists():  # Bad input leaves nothing behind.
            (folder / CONFIG).unlink()
            lock.unlink(missing_ok=True)
            for path in made:
                if not any(path.iterdir()):
                    path.rmdir()
        raise
