"""A small data set of coloured shapes, whose right captions are known."""

import csv
import itertools
import random
from pathlib import Path

from PIL import Image, ImageDraw

from zhcap.common.files import atomic
from zhcap.data.dataset import TOY_MARKER
from zhcap.errors import ZhcapError

# Inception-v3 takes yellow for red, so there is none.
COLOURS = {
    "红色": (220, 30, 30),
    "绿色": (30, 170, 50),
    "蓝色": (30, 70, 230),
    "灰色": (130, 130, 130),
}
BACKGROUNDS = {"白色": (250, 250, 250), "黑色": (12, 12, 12)}
SHAPES = {"圆形": 60, "正方形": 4, "三角形": 3}  # And their sides.
_TEMPLATES = [
    "{0}的背景上有一个{1}的{2}。",
    "{0}背景上有一个{1}的{2}。",
    "一个{1}的{2}在{0}的背景上。",
]
_COPIES = {"train": 10, "val": 1, "test": 2}  # Of each combination.
_SIDE = 224


def make_toy(folder: Path, seed: int = 0) -> int:
    """Returns the number of photos."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ZhcapError(f"{folder} is not empty; choose a new folder")
    draw = random.Random(seed)
    scenes = [
        (split, scene)
        for split, copies in _COPIES.items()
        for scene in copies * list(itertools.product(BACKGROUNDS, COLOURS, SHAPES))
    ]
    (folder / "images").mkdir(parents=True)
    (folder / TOY_MARKER).touch()
    # The captions appear last, so a folder that was cut short is never taken for a data set.
    with (
        atomic(folder / "captions.csv") as scratch,
        scratch.open("w", encoding="utf-8-sig", newline="") as stream,
    ):
        table = csv.writer(stream)
        table.writerow(["image", "caption", "split"])
        for number, (split, scene) in enumerate(scenes):
            name = f"images/{number:03}.png"
            _paint(*scene, draw).save(folder / name)
            table.writerows([name, template.format(*scene), split] for template in _TEMPLATES)
    return len(scenes)


def _paint(background: str, colour: str, shape: str, draw: random.Random) -> Image.Image:
    image = Image.new("RGB", (_SIDE, _SIDE), BACKGROUNDS[background])
    radius = draw.uniform(60, 95)
    x, y = (draw.uniform(radius, _SIDE - radius) for _ in "xy")
    turn = draw.uniform(-10, 10)
    ImageDraw.Draw(image).regular_polygon((x, y, radius), SHAPES[shape], turn, COLOURS[colour])
    return image
