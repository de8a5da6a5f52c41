"""Store a tiny model and a stopped run, as this release writes them, for later releases' tests.

    python tools/keep_release_sample.py

It writes tests/released/VERSION.zip, which tests/test_released.py opens.
"""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import zhcap
from zhcap.training.checkpoints import Checkpoint

ROOT = Path(__file__).resolve().parent.parent
SENTENCES = [
    moment + sentence
    for sentence in ("一只猫在睡觉", "一辆汽车在行驶", "一碗米饭在桌上")
    for moment in "早上 中午 晚上 今天 昨天 现在 夏天 冬天".split() * 2
]
SETTINGS = {
    "decoder.hidden": 8,
    "decoder.embedding": 8,
    "bridge.width": 4,
    "train.epochs": 40,
    "train.patience": 40,
    "train.learning_rate": 0.05,
    "train.mixed_precision": False,
}


def train(out: str) -> None:
    zhcap.train(sentences=["sentences.txt"], encoder="siglip2", out=out, settings=SETTINGS)


def save_and_stop_halfway(checkpoint: Checkpoint, save=Checkpoint.save) -> None:
    save(checkpoint)
    if len(checkpoint.history) == SETTINGS["train.epochs"] // 2:
        raise KeyboardInterrupt


def main() -> None:
    Path("sentences.txt").write_text("\n".join(SENTENCES), "utf-8")
    train("model")
    with patch.object(Checkpoint, "save", save_and_stop_halfway), suppress(KeyboardInterrupt):
        train("stopped")
    for config in Path().glob("*/config.yaml"):
        config.write_text(config.read_text("utf-8").replace(f"{Path.cwd()}{os.sep}", ""), "utf-8")
    shutil.rmtree("runs")
    (cat,) = zhcap.load("model", precision="float32").caption(ROOT / "docs" / "cat.jpg")
    Path("cat.json").write_text(json.dumps([cat.caption, cat.score]))
    shutil.make_archive(str(ROOT / "tests" / "released" / zhcap.__version__), "zip")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir(ROOT)
