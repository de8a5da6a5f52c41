"""Rebuild the linear probe that tells from an embedding alone whether a picture has writing.

    python tools/make_writing_probe.py POOL_IMAGES

It learns from the built-in model's labelled pictures, and from rendered names of things: SigLIP 2
reads a sign that says 大熊猫, and takes it for a panda.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
from PIL import Image, ImageDraw, ImageFont
from sklearn.linear_model import LogisticRegression

from zhcap.common.arrays import unit
from zhcap.common.files import ASSETS
from zhcap.encoders.extraction import photo_features
from zhcap.encoders.image import Encoder
from zhcap.keywords.lexicon import shipped_lexicon
from zhcap.models.tagging import WRITING_PROBE
from zhcap.ocr.gate import writing_probability
from zhcap.specs import SIGLIP2

LABELS = Path(__file__).parent.parent / "builtin_data" / "pool.jsonl"
SIGNS = 120
PROMINENT = 2  # A label lists the subject first. Writing that comes later is incidental.


def sign(chance: random.Random) -> Image.Image:
    dark, light = (tuple(chance.randrange(*span) for _ in "rgb") for span in ((140,), (130, 256)))
    paper, ink = chance.sample([dark, light], 2)
    picture = Image.new("RGB", (400, chance.randrange(200, 600)), paper)
    concepts, is_english = shipped_lexicon().concepts, chance.random() < 0.25
    names = [
        c.english if is_english else c.name for c in chance.sample(concepts, chance.randint(1, 3))
    ]
    size = min(110, 340 * (1 + is_english) // max(map(len, names)), picture.height // 4)
    font = ImageFont.truetype(ASSETS / "font" / "NotoSansSC-GBK.otf", size)
    ImageDraw.Draw(picture).text((200, picture.height / 2), "\n".join(names), ink, font, "mm")
    return picture


def main(images: Path) -> None:
    lexicon, encoder, chance = shipped_lexicon(), Encoder(SIGLIP2), random.Random(0)
    labels = [json.loads(line) for line in LABELS.read_text("utf-8").splitlines()]
    tags = np.zeros((len(labels), len(lexicon.concepts)), np.float32)
    for row, label in zip(tags, labels, strict=True):
        row[[lexicon.number[tag] for tag in label["tags"][:PROMINENT] if tag in lexicon.number]] = 1
    photos = photo_features(encoder, {each["image"]: images / each["image"] for each in labels})[:]
    signs = [found.pooled for found in encoder.encode(sign(chance) for _ in range(SIGNS))]
    embeddings = unit(np.concatenate([photos, signs], dtype=np.float32))
    probe = LogisticRegression(C=30, max_iter=500)
    probe.fit(embeddings, [*writing_probability(tags), *[1] * SIGNS])
    weights = {"weight": probe.coef_[0].astype(np.float32), "bias": np.float32(probe.intercept_)}
    safetensors.numpy.save_file(weights, WRITING_PROBE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
