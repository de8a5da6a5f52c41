"""A run's learning curves: curves.csv, and TensorBoard on request."""

import csv
import io
import math
from pathlib import Path

import msgspec

from zhcap.common.files import write_bytes
from zhcap.errors import require_extra
from zhcap.training.checkpoints import Epoch

_COLUMNS = ["stage", "epoch", "step", "train_loss", "val_loss", "val_perplexity"]


class EpochLog:
    def __init__(self, folder: Path, tensorboard: bool) -> None:
        if tensorboard:
            require_extra("tensorboard", "TensorBoard", "tensorboard")
        self._folder, self._tensorboard = folder, tensorboard
        self._rows: dict[str, list[dict[str, float]]] = {}

    def record(self, stage: str, history: list[Epoch]) -> None:
        is_captioner = stage.endswith("captioner")
        rows = [
            msgspec.structs.asdict(epoch)
            | ({"val_perplexity": math.exp(epoch.val_loss)} if is_captioner else {})
            for epoch in history
        ]
        if self._tensorboard:
            self._track(stage, rows[len(self._rows.get(stage, ())) :])
        self._rows[stage] = rows
        text = io.StringIO()
        rewarded = any(row["train_reward"] is not None for row in rows)
        columns = [*_COLUMNS, "train_reward"] if rewarded else _COLUMNS
        table = csv.DictWriter(text, columns, extrasaction="ignore")
        table.writeheader()
        table.writerows({"stage": s} | row for s, own in self._rows.items() for row in own)
        write_bytes(self._folder / "curves.csv", text.getvalue().encode())

    def _track(self, stage: str, rows: list[dict[str, float]]) -> None:
        from accelerate.tracking import TensorBoardTracker

        tracker = TensorBoardTracker("tensorboard", self._folder)
        tracker.start()
        for row in rows:
            figures = {f"{stage}/{n}": v for n, v in row.items() if "_" in n and v is not None}
            tracker.log(figures, step=row["step"])
        tracker.finish()
