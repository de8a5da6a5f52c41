"""Real indexes of test photos, made from cached features, text embeddings and readings."""

import hashlib
import json
from contextlib import closing
from pathlib import Path

import numpy as np

import zhcap
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.captioning.reading import Reader
from zhcap.common.arrays import unit
from zhcap.common.files import cache_dir, file_digest
from zhcap.data.dataset import Example
from zhcap.encoders.extraction import text_features
from zhcap.encoders.text_tower import TextTower
from zhcap.models.tagging import tags_of
from zhcap.ocr import reader
from zhcap.records import Caption
from zhcap.retrieval.changes import identified, stat_file
from zhcap.retrieval.describing import content_of
from zhcap.retrieval.store import Store

WRITTEN_GROUPS = "text", "screenshots", "receipts"
Queries = list[tuple[str, int]]  # Each with the number of its photo.


def album_labels(data: Path) -> list[dict]:
    return list(map(json.loads, (data / "album/labels.jsonl").read_text("utf-8").splitlines()))


def is_for_tuning(label: dict) -> bool:
    return Path(label["image"]).stem[-1] in "048c"


class CachedReader(Reader):
    """Reads each picture once for each version of the reader's code."""

    def lines(self, photos):
        code = hashlib.sha256(Path(reader.__file__).read_bytes()).hexdigest()[:8]
        for photo in photos:
            file = cache_dir("readings") / f"{code}-{file_digest(photo)[:24]}.json"
            if not file.exists():
                file.write_text(json.dumps(reader.read_lines(photo)))
            yield [reader.Line(*line) for line in json.loads(file.read_text())]


class CachedTower(TextTower):
    def __init__(self) -> None:
        self._tower = TextTower()

    def encode(self, texts):
        return iter(text_features(list(texts), encoder=self._tower)[:])


def encoded(examples: list[Example]):
    """The built-in model's describer, and its encodings and tags of each batch."""
    captioner = zhcap.load("builtin")
    describer = Describer(captioner.models, CaptionOptions(), CachedReader(None))
    features = captioner.extractor.cached(examples)
    for first in range(0, len(examples), 64):
        rows = slice(first, first + 64)
        encodings = describer.encode({spec: values[rows] for spec, values in features.items()})
        yield describer, examples[rows], encodings, tags_of(describer.lead, encodings[0])


class Collection:
    """Captions play no part in the ranking, so none is written."""

    def __init__(self, examples: list[Example], folder: Path) -> None:
        self.examples, self.images = examples, [str(example.file) for example in examples]
        folder.mkdir()
        embeddings = []
        with closing(Store(folder, create=True)) as store, store.transaction(writing=True):
            for describer, batch, (encoding,), tags in encoded(examples):
                files = [example.file for example in batch]
                readings = describer.reader.read(files, tags)
                for file, reading, *found in zip(
                    files, readings, encoding.embedding, tags, strict=True
                ):
                    content = content_of(Caption("", text=reading.text), *found)
                    store.put(identified(stat_file(file)), content)
                embeddings.append(encoding.embedding)
        self.photos, self.index = unit(np.concatenate(embeddings)), zhcap.open_index(folder)
        self.index._tower = CachedTower()

    def queries(self, photos: slice, each: int | None = None) -> Queries:
        numbered = list(enumerate(self.examples))[photos]
        return [(text, number) for number, example in numbered for text in example.captions[:each]]

    def tower_ranks(self, queries: Queries, rewrite=str) -> list[int]:
        cosines = text_features([rewrite(text) for text, _ in queries])[:] @ self.photos.T
        return [(row > row[own]).sum() for row, (_, own) in zip(cosines, queries, strict=True)]

    def search_ranks(self, queries: Queries) -> list[int]:
        return [self.rank([h.image for h in self.index.search(text)], n) for text, n in queries]

    def rank(self, found: list[str], own: int) -> int:
        return [*found, self.images[own]].index(self.images[own])
