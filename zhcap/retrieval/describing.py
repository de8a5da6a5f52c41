"""Each photo's embedding, caption and keywords, from one pass of the encoder."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from zhcap.captioning.captioner import BATCH_SIZE, Captioner
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.common.arrays import Array, unit
from zhcap.common.parallel import batched
from zhcap.encoders.features import FeatureExtractor, FeatureSpec, NamedPhoto
from zhcap.errors import PhotoError
from zhcap.models.manifest import Manifest
from zhcap.records import Caption
from zhcap.retrieval.hubness import hubness
from zhcap.retrieval.store import Content, File
from zhcap.retrieval.vectors import pack_vector
from zhcap.specs import SIGLIP2

EMBEDDING = FeatureSpec(SIGLIP2, "pooled")


def captioner_id(manifests: Iterable[Manifest]) -> str:
    """The same for a model wherever it lies, and another once it has been trained again."""
    checksums = [manifest.checksums for manifest in manifests]
    return hashlib.sha256(msgspec.json.encode(checksums)).hexdigest()[:16]


def describe_files(captioner: Captioner, files: list[File]) -> Iterator[list[Content | PhotoError]]:
    """In order, a batch at a time. A captioner on another encoder makes it two passes."""
    reader = FeatureExtractor({EMBEDDING: "int8", **captioner.feature_specs}, captioner.device)
    describer = Describer(captioner.models, CaptionOptions())
    author = captioner_id(model.manifest for model in captioner.models)
    names = [os.fsdecode(file.path) for file in files]
    stream = reader.stream(NamedPhoto(name, Path(name)) for name in names)
    for batch in batched(zip(names, stream, strict=True), BATCH_SIZE):
        yield [
            features
            if isinstance(features, PhotoError)
            else content_of(record, features[EMBEDDING])._replace(captioner=author)
            for (_, features), record in zip(batch, describer.records(batch), strict=True)
        ]


def content_of(record: Caption, pooled: Array) -> Content:
    embedding = unit(pooled.astype(np.float32))
    keywords = msgspec.json.encode(record.keywords or []).decode()
    return Content(record.caption or "", keywords, pack_vector(embedding, hubness(embedding)))
