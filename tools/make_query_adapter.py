"""Rebuild the linear correction that search applies to a Chinese sentence.

    python tools/make_query_adapter.py POOL_IMAGES

It learns from the built-in model's labelled pictures, none of which search is measured on. The
loss is contrastive: each caption should find its own picture among them all.
"""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import safetensors.numpy

from zhcap.common.arrays import Array, unit
from zhcap.encoders.extraction import photo_features, text_features
from zhcap.encoders.image import Encoder
from zhcap.retrieval import hubness
from zhcap.retrieval.adapter import ADAPTER
from zhcap.retrieval.queries import read_description, with_english_names
from zhcap.specs import SIGLIP2

LABELS = Path(__file__).parent.parent / "builtin_data" / "pool.jsonl"
STEPS, RANK = 30, 128  # Stopping early is the only regulariser.
_SCALE, _RATE, _MOMENTUM = 100, 10, 0.8


def pairs(images: Path) -> tuple[Array, Array, Array]:
    """Embeddings of the sentences and the pictures, and the number of each sentence's picture."""
    labels = [json.loads(line) for line in LABELS.read_text("utf-8").splitlines()]
    files = {label["image"]: images / label["image"] for label in labels}
    captions = [
        (with_english_names(read_description(text)), number)
        for number, label in enumerate(labels)
        for text in label["captions"][: 2 if label["image"].startswith("COCO") else 1]
    ]
    texts, owners = zip(*captions, strict=True)
    photos = photo_features(Encoder(SIGLIP2), files)[:]
    return unit(text_features(texts)[:]), unit(photos), np.array(owners)


def descend(sentences: Array, photos: Array, owners: Array) -> Iterator[Array]:
    """The correction [D, D] after each step of gradient descent."""
    plain = sentences @ photos.T - hubness.WEIGHT * np.float32(list(map(hubness.hubness, photos)))
    sentences, photos = sentences - sentences.mean(0), photos - photos.mean(0)
    change, velocity = np.zeros((2, photos.shape[1], photos.shape[1]), np.float32)
    while True:
        logits = _SCALE * (plain + sentences @ change @ photos.T)
        error = np.exp(logits - logits.max(1, keepdims=True))
        error /= error.sum(1, keepdims=True)
        error[np.arange(len(owners)), owners] -= 1
        velocity = _MOMENTUM * velocity + sentences.T @ (error @ photos) / len(owners)
        change = change - _RATE * velocity
        yield change


def main(images: Path) -> None:
    sentences, photos, owners = pairs(images)
    *_, change = islice(descend(sentences, photos, owners), STEPS)
    left, sizes, right = np.linalg.svd(change)
    weights = {"down": left[:, :RANK] * sizes[:RANK], "up": right[:RANK]}
    weights |= {"sentence_mean": sentences.mean(0), "photo_mean": photos.mean(0)}
    halves = {name: np.ascontiguousarray(value, np.float16) for name, value in weights.items()}
    safetensors.numpy.save_file(halves, ADAPTER)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
