"""The perplexity of one or more runs after each epoch, as a picture."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from zhcap.common.text_files import read_text
from zhcap.errors import DataError, UsageError, require_extra
from zhcap.visualize.fonts import FONT
from zhcap.visualize.painting import FAINT, RULE

# Okabe and Ito's colours, which colour-blind readers can tell apart, and then five more.
COLOURS = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #000000".split()
COLOURS += "#6b3fa0 #8c510a #999933 #882255 #888888".split()
_MOST_LOSS = 50  # Past this a run has diverged, and its point is left out.
Point = tuple[float, float]  # An epoch and a perplexity.


class Curve(NamedTuple):
    name: str
    training: list[Point]
    validation: list[Point]


def read_curves(runs: Sequence[Path]) -> list[Curve]:
    """Each run is a folder or its curves.csv, and is named by as little of its path as will do."""
    _require_room(len(runs))
    files = [run / "curves.csv" if run.is_dir() else run for run in runs]
    paths = [file.parent if file.name == "curves.csv" else file for file in files]
    names = [path.resolve().name for path in paths]
    curves = [
        curve
        for file, name, path in zip(files, names, paths, strict=True)
        for curve in _read(file, name if names.count(name) == 1 else str(path))
    ]
    _require_room(len(curves))
    return curves


def _require_room(count: int) -> None:
    if count > len(COLOURS):
        raise UsageError(f"one picture holds at most {len(COLOURS)} runs; draw them in groups")


def _read(file: Path, name: str) -> list[Curve]:
    """One curve, or one for each member of an ensemble."""
    members = defaultdict(list)
    try:
        for row in csv.DictReader(read_text(file).splitlines(), restval=""):
            if row["stage"].endswith("captioner"):
                members[f"{name} {row['stage']}".removesuffix("captioner")[:-1]].append(row)
        curves = [
            Curve(label, _points(rows, "train_loss"), _points(rows, "val_loss"))
            for label, rows in members.items()
        ]
    except (KeyError, ValueError, csv.Error) as error:
        raise DataError(
            f"{file} is not a curves.csv as 'zhcap train' writes it; give a run's folder"
        ) from error
    if not curves or not all(curve.validation for curve in curves):
        raise DataError(
            f"{file} holds no perplexity; give a captioner's run that has finished an epoch of "
            "cross-entropy training"
        )
    return curves


def _points(rows: Sequence[dict[str, str]], column: str) -> list[Point]:
    # A fine-tuning run starts at epoch 0, which has no training loss.
    rows = [row for row in rows if row[column] or row["epoch"] != "0"]
    losses = sorted((int(row["epoch"]), float(row[column])) for row in rows)
    return [(epoch, math.exp(loss)) for epoch, loss in losses if 0 <= loss < _MOST_LOSS]


def draw_curves(curves: Sequence[Curve]) -> Image.Image:
    require_extra("train", "Drawing curves", "matplotlib")
    from matplotlib import font_manager, rc_context, ticker
    from matplotlib.figure import Figure

    font_manager.fontManager.addfont(FONT)
    family = font_manager.FontProperties(fname=FONT).get_name()
    # A run's name is text, whatever dollar signs it has.
    with rc_context({"font.family": family, "font.size": 12, "text.parse_math": False}):
        figure = Figure(figsize=(8, 5.5), dpi=110)
        # The log scale keeps the late epochs apart.
        axes = figure.add_subplot(xlabel="轮次  Epoch", ylabel="困惑度  Perplexity", yscale="log")
        axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_formatter(ticker.LogFormatter())
        axes.yaxis.set_minor_formatter(ticker.LogFormatter(minor_thresholds=(2, 0.5)))
        axes.grid(which="both", color=RULE)
        lines = axes.plot([], [], "o-", [], [], "--", color=FAINT)
        labels = ["验证  Validation (lowest)", "训练  Training"]
        for curve, colour in zip(curves, COLOURS, strict=False):
            if curve.training:
                axes.plot(*zip(*curve.training, strict=True), "--", color=colour)
            lines += axes.plot(*zip(*curve.validation, strict=True), "o-", color=colour)
            labels.append(f"{curve.name}  ({min(value for _, value in curve.validation):.2f})")
        axes.legend(lines, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        figure.savefig(stream := io.BytesIO(), format="png", bbox_inches="tight")
    return Image.open(stream).convert("RGB")
