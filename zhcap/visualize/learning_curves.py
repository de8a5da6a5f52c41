"""The perplexity of one or more runs after each epoch, as a picture."""

import csv
import math
from collections.abc import Sequence
from itertools import cycle, pairwise
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw

from zhcap.common.text_files import read_text
from zhcap.errors import DataError, UsageError
from zhcap.visualize.fonts import font
from zhcap.visualize.painting import FAINT, INK, RULE

# Okabe and Ito's colours, which colour-blind readers can tell apart, and then five more.
COLOURS = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #000000".split()
COLOURS += "#6b3fa0 #8c510a #999933 #882255 #888888".split()
_SCALE = 2  # Pillow's lines are jagged, so the picture is drawn large and then reduced.
_LEFT, _TOP, _RIGHT, _BOTTOM, _ROW = (_SCALE * length for length in (80, 70, 800, 540, 30))
_MOST_LOSS = 50  # Past this a run has diverged, and its point is left out.
Point = tuple[float, float]  # An epoch and a perplexity.


class Curve(NamedTuple):
    name: str
    training: list[Point]
    validation: list[Point]


def read_curves(runs: Sequence[Path]) -> list[Curve]:
    """Each run is a folder or its curves.csv, and is named by as little of its path as will do."""
    if len(runs) > len(COLOURS):
        raise UsageError(f"one picture holds at most {len(COLOURS)} runs; draw them in groups")
    files = [run / "curves.csv" if run.is_dir() else run for run in runs]
    paths = [file.parent if file.name == "curves.csv" else file for file in files]
    names = [path.resolve().name for path in paths]
    return [
        _read(file, name if names.count(name) == 1 else str(path))
        for file, name, path in zip(files, names, paths, strict=True)
    ]


def _read(file: Path, name: str) -> Curve:
    try:
        table = csv.DictReader(read_text(file).splitlines(), restval="")
        rows = [row for row in table if row["stage"] == "captioner"]
        curve = Curve(name, _points(rows, "train_loss"), _points(rows, "val_loss"))
    except (KeyError, ValueError, csv.Error) as error:
        raise DataError(
            f"{file} is not a curves.csv as 'zhcap train' writes it; give a run's folder"
        ) from error
    if not curve.validation:
        raise DataError(
            f"{file} holds no perplexity; give a captioner's run that has finished an epoch of "
            "cross-entropy training"
        )
    return curve


def _points(rows: Sequence[dict[str, str]], column: str) -> list[Point]:
    losses = sorted((int(row["epoch"]), float(row[column])) for row in rows)
    return [(epoch, math.exp(loss)) for epoch, loss in losses if 0 <= loss < _MOST_LOSS]


class _Axes:
    """Epochs across, and perplexity upwards on a log scale, which keeps late epochs apart."""

    def __init__(self, points: Sequence[Point]) -> None:
        epochs, values = zip(*points, strict=True)
        self.first, self.last = min(epochs), max(max(epochs), min(epochs) + 1)
        self.low, self.high = min(values) / 1.05, max(values) * 1.05

    def place(self, epoch: float, value: float) -> Point:
        across = (epoch - self.first) / (self.last - self.first)
        up = math.log(value / self.low) / math.log(self.high / self.low)
        return _LEFT + across * (_RIGHT - _LEFT), _BOTTOM - up * (_BOTTOM - _TOP)

    def draw(self, draw: ImageDraw.ImageDraw) -> None:
        face, step = font(15 * _SCALE), max(1, round(_round_step((self.last - self.first) / 10)))
        for epoch in range(math.ceil(self.first / step) * step, int(self.last) + 1, step):
            x, _ = self.place(epoch, self.low)
            draw.line((x, _TOP, x, _BOTTOM), RULE, _SCALE)
            draw.text((x, _BOTTOM + _ROW / 2), str(epoch), FAINT, face, "mm")
        for value in self._levels():
            _, y = self.place(self.first, value)
            draw.line((_LEFT, y, _RIGHT, y), RULE, _SCALE)
            draw.text((_LEFT - _ROW / 3, y), f"{value:g}", FAINT, face, "rm")
        face = font(18 * _SCALE)
        draw.text((_LEFT, _TOP - _ROW), "困惑度  Perplexity", INK, face, "lm")
        draw.text(((_LEFT + _RIGHT) / 2, _BOTTOM + 1.5 * _ROW), "轮次  Epoch", INK, face, "mm")

    def _levels(self) -> list[float]:
        """Round values, about evenly spread on the log scale."""
        ratio = (self.high / self.low) ** (1 / 8)
        rough = [self.low * ratio**number for number in range(9)]
        steps = [_round_step(value * min(ratio - 1, 1) / 3) for value in rough]
        levels = {round(value / step) * step for value, step in zip(rough, steps, strict=True)}
        return [level for level in levels if self.low <= level <= self.high]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def draw_curves(curves: Sequence[Curve]) -> Image.Image:
    face = font(16 * _SCALE)
    legend = [("验证  Validation (lowest)", FAINT, False), ("训练  Training", FAINT, True)]
    legend += [
        (f"{curve.name}  ({min(value for _, value in curve.validation):.2f})", colour, False)
        for curve, colour in zip(curves, COLOURS, strict=False)
    ]
    width = _RIGHT + 3.5 * _ROW + max(face.getlength(text) for text, *_ in legend)
    picture = Image.new("RGB", (round(width), _BOTTOM + 5 * _ROW // 2), "white")
    draw = ImageDraw.Draw(picture)
    axes = _Axes([point for curve in curves for point in curve.training + curve.validation])
    axes.draw(draw)
    for curve, colour in zip(curves, COLOURS, strict=False):
        _stroke(draw, [axes.place(*point) for point in curve.training], colour, dashed=True)
        _stroke(draw, places := [axes.place(*point) for point in curve.validation], colour, False)
        for place in places:
            draw.circle(place, 3.5 * _SCALE, colour)
    for row, (text, colour, dashed) in enumerate(legend):
        y = _TOP + _ROW * (row + 0.5 * (row > 1))
        _stroke(draw, [(_RIGHT + _ROW, y), (_RIGHT + 2.2 * _ROW, y)], colour, dashed)
        draw.text((_RIGHT + 2.5 * _ROW, y), text, INK, face, "lm")
    return picture.reduce(_SCALE)


def _stroke(draw: ImageDraw.ImageDraw, places: Sequence[Point], colour: str, dashed: bool) -> None:
    if not dashed:
        draw.line(places, colour, 5 * _SCALE // 2, "curve")
        return
    inked = cycle([True, False])
    for (x, y), (next_x, next_y) in pairwise(places):
        count = max(1, round(math.dist((x, y), (next_x, next_y)) / (5 * _SCALE)))
        stops = [(x + (next_x - x) * i / count, y + (next_y - y) * i / count) for i in range(count)]
        for dash in pairwise([*stops, (next_x, next_y)]):
            if next(inked):
                draw.line(dash, colour, 3 * _SCALE // 2)
