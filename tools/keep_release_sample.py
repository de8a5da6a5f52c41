"""Store a small sample of everything that this release writes, for later releases' tests.

    python tools/keep_release_sample.py

It writes tests/released/VERSION.zip, which tests/test_released.py opens: a model, a stopped run,
a model tuned from a shrunken built-in one, an index, and a finished and a stopped folder run.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from PIL import Image

import zhcap
from zhcap.keywords.lexicon import THINGS, Lexicon, shipped_lexicon
from zhcap.networks.tagger import RegionHead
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
PHOTO_TIME = 1_700_000_000  # An archive does not keep times, so the tests set this one again.


def train(out: str) -> None:
    zhcap.train(sentences=["sentences.txt"], encoder="siglip2", out=out, settings=SETTINGS)


def save_and_stop_halfway(checkpoint: Checkpoint, save=Checkpoint.save) -> None:
    save(checkpoint)
    if len(checkpoint.history) == SETTINGS["train.epochs"] // 2:
        raise KeyboardInterrupt


def make_photos() -> None:
    Path("photos").mkdir()
    with Image.open(ROOT / "docs" / "cat.jpg") as cat:
        for number in range(12):
            photo = Path("photos", f"{number:02}.jpg")
            cat.rotate(7 * number).resize((96, 72)).save(photo)
            os.utime(photo, (PHOTO_TIME, PHOTO_TIME))
    rows = [f"{n:02}.jpg,一只{colour}猫在睡觉" for n in range(12) for colour in ("小", "花", "大")]
    Path("photos.csv").write_text("\n".join(["image,caption", *rows]), "utf-8")


def load_a_compressible_head(head: RegionHead, load=RegionHead.load_pretrained) -> None:
    """Its two largest matrices would be 9 MB of the archive."""
    load(head)
    head.fc1.weight[64:] = head.fc2.weight[:, 64:] = 0


def tune_a_shrunken_builtin_model() -> None:
    """The built-in recipe, with its tagger, but few weights and concepts."""
    kept = {"猫", "狗", "老虎", "兔子", "汽车", "卡车", "米饭", "面条"}
    lexicon = [c for c in shipped_lexicon().concepts if c.name in kept or c.kind not in THINGS]
    data = {"data": "photos.csv", "images": "photos"}
    with (
        patch("zhcap.training.concepts.shipped_lexicon", lambda: Lexicon(lexicon)),
        patch.object(RegionHead, "load_pretrained", load_a_compressible_head),
    ):
        zhcap.train(
            **data, sentences=["sentences.txt"], config="builtin", out="base", settings=SETTINGS
        )
        zhcap.train(**data, init="base", out="tuned-builtin")
    shutil.rmtree("base")


def caption_folders() -> None:
    for output in ("finished.csv", "stopped.jsonl"):
        command = ["caption", "photos", "--model", "model", "--device", "cpu", "-o", output]
        subprocess.run([sys.executable, "-m", "zhcap", *command], check=True)
    # What a kill leaves: a journal that is not marked finished, and an output that lags behind it.
    journal, output = Path(".stopped.jsonl.zhcap"), Path("stopped.jsonl")
    lines = journal.read_bytes().replace(b'"finished":true', b'"finished":false').splitlines(True)
    journal.write_bytes(b"".join(lines[:6]))
    output.write_bytes(b"".join(output.read_bytes().splitlines(True)[:3]))


def main() -> None:
    Path("sentences.txt").write_text("\n".join(SENTENCES), "utf-8")
    train("model")
    with patch.object(Checkpoint, "save", save_and_stop_halfway), suppress(KeyboardInterrupt):
        train("stopped")
    make_photos()
    tune_a_shrunken_builtin_model()
    caption_folders()
    zhcap.index_photos("photos", "index", model="model")
    for config in Path().glob("*/config.yaml"):
        config.write_text(config.read_text("utf-8").replace(f"{Path.cwd()}{os.sep}", ""), "utf-8")
    shutil.rmtree("runs")
    for model, record in (("model", "cat.json"), ("tuned-builtin", "tuned-builtin.json")):
        (cat,) = zhcap.load(model, precision="float32").caption(ROOT / "docs" / "cat.jpg")
        keywords = {keyword.word: keyword.probability for keyword in cat.keywords}
        Path(record).write_text(json.dumps([cat.caption, cat.score, keywords]))
    shutil.make_archive(str(ROOT / "tests" / "released" / zhcap.__version__), "zip")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
        os.chdir(ROOT)
