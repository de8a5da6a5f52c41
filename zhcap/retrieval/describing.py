"""Each photo's embedding, caption, tags and writing, from one pass of the encoder."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from zhcap.captioning.captioner import BATCH_SIZE, Captioner
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.captioning.reading import Reader
from zhcap.common.arrays import Array, unit
from zhcap.common.parallel import batched
from zhcap.encoders.features import FeatureExtractor, FeatureSpec, NamedPhoto, PhotoFeatures, stack
from zhcap.errors import PhotoError
from zhcap.models.manifest import Manifest
from zhcap.models.tagging import guess_tags, tags_of
from zhcap.ocr.gate import writing_probability
from zhcap.records import Caption
from zhcap.retrieval.hubness import hubness
from zhcap.retrieval.store import Content, File
from zhcap.retrieval.tags import pack_tags
from zhcap.retrieval.vectors import pack_vector
from zhcap.specs import SIGLIP2

EMBEDDING = FeatureSpec(SIGLIP2, "pooled")


def captioner_id(manifests: Iterable[Manifest], detailed: bool = False) -> str:
    """The same for a model wherever it lies, and another once it has been trained again."""
    checksums = [manifest.checksums for manifest in manifests]
    return hashlib.sha256(msgspec.json.encode(checksums)).hexdigest()[:16] + "-detailed" * detailed


def describe_files(
    captioner: Captioner, files: list[File], detailed: bool, reader: Reader
) -> Iterator[list[Content | PhotoError]]:
    """In order, a batch at a time. A captioner on another encoder makes it two passes."""
    extractor = FeatureExtractor({EMBEDDING: "int8", **captioner.feature_specs}, captioner.device)
    describer = Describer(captioner.models, CaptionOptions(detailed=detailed), reader)
    author = captioner_id((model.manifest for model in captioner.models), detailed)
    photos = [NamedPhoto(name, Path(name)) for name in (os.fsdecode(file.path) for file in files)]
    for batch in batched(zip(photos, extractor.stream(photos), strict=True), BATCH_SIZE):
        good = [(named, found) for named, found in batch if not isinstance(found, PhotoError)]
        named, features = [named for named, _ in good], [found for _, found in good]
        contents = iter(describe(describer, named, stack(features)) if good else ())
        yield [
            found if isinstance(found, PhotoError) else next(contents)._replace(captioner=author)
            for _, found in batch
        ]


def describe(
    describer: Describer, photos: list[NamedPhoto], features: PhotoFeatures
) -> list[Content]:
    encodings, lead = describer.encode(features), describer.lead
    tags = tags_of(lead, encodings[0]) if lead.manifest.tagger else guess_tags(features[EMBEDDING])
    readings = describer.reader.read([named.photo for named in photos], tags)
    records = describer.describe([named.name for named in photos], encodings, readings)
    return list(map(content_of, records, features[EMBEDDING], tags))


def content_of(record: Caption, pooled: Array, tags: Array) -> Content:
    embedding = unit(pooled.astype(np.float32))
    keywords = msgspec.json.encode(record.keywords or []).decode()
    content = Content(record.caption or "", keywords, pack_vector(embedding, hubness(embedding)))
    return with_text(with_tags(content, tags), record.text)


def with_tags(content: Content, tags: Array) -> Content:
    return content._replace(tags=pack_tags(tags), writing=float(writing_probability(tags)))


def with_text(content: Content, text: list[str] | None) -> Content:
    return content._replace(text=None if text is None else msgspec.json.encode(text).decode())
