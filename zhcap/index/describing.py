"""Each photo's embedding, caption and keywords, from one pass of the encoder."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from zhcap.captioning.captioner import BATCH_SIZE, Captioner
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.errors import PhotoError
from zhcap.features.feeds import Feed, FeedReader, Named
from zhcap.index.hubness import hubness
from zhcap.index.store import Content, File
from zhcap.index.vectors import pack
from zhcap.keywords.open_vocabulary import unit
from zhcap.parallel import batched
from zhcap.records import Caption
from zhcap.runtime.sessions import Array
from zhcap.vision.specs import SIGLIP2

EMBEDDING = Feed(SIGLIP2, "pooled")


def describe(captioner: Captioner, files: list[File]) -> Iterator[list[Content | PhotoError]]:
    """In order, a batch at a time. A captioner on another encoder makes it two passes."""
    reader = FeedReader({EMBEDDING: "int8", **captioner.feeds}, captioner.device)
    describer = Describer(captioner.models, CaptionOptions())
    names = [os.fsdecode(file.path) for file in files]
    stream = reader.stream(Named(name, Path(name)) for name in names)
    for batch in batched(zip(names, stream, strict=True), BATCH_SIZE):
        yield [
            seen if isinstance(seen, PhotoError) else content_of(record, seen[EMBEDDING])
            for (_, seen), record in zip(batch, describer.records(batch), strict=True)
        ]


def content_of(record: Caption, pooled: Array) -> Content:
    embedding = unit(pooled.astype(np.float32))
    keywords = msgspec.json.encode(record.keywords or []).decode()
    return Content(record.caption or "", keywords, pack(embedding, hubness(embedding)))
