"""The model folder's format. `model.json` describes it and vouches for every other file."""

import zlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from zhcap.config import (
    BridgeSettings,
    MatcherSettings,
    OpenVocabularySettings,
    RegionSettings,
    SearchSettings,
)
from zhcap.encoders.features import FeatureSpec, FeatureSpecs
from zhcap.encoders.sessions import Session
from zhcap.errors import ModelError
from zhcap.specs import EncoderSpec, Precision
from zhcap.text.vocabulary import Vocabulary

VERSION = 2  # Version 1 had no regions and no matchers, and reads as it is.
MANIFEST = "model.json"


class DataSource(msgspec.Struct):
    path: str
    images: str | None = None
    image_column: str | None = None
    caption_column: str | None = None


class Manifest(msgspec.Struct, kw_only=True):
    format: int = VERSION
    name: str
    arch: str
    decoder: dict[str, Any]
    tokenizer: str
    encoder: EncoderSpec
    precision: Precision
    search: SearchSettings
    keyword_head: str
    keyword_encoder: EncoderSpec | None = None
    regions: RegionSettings | None = None
    detector: EncoderSpec | None = None
    matcher: MatcherSettings | None = None
    word_encoder: EncoderSpec | None = None
    bridge: BridgeSettings | None = None
    open_vocabulary: OpenVocabularySettings | None = None
    data: DataSource | None = None
    keywords: list[str]
    content_keywords: list[int]  # Those worth showing, by position.
    tag_rates: list[float]  # For each keyword, how often people who used it made it a tag.
    vocabulary: Vocabulary
    memory_size: int = 0  # How many of the start graph's outputs are memory; the rest are state.
    graph_weights: dict[str, list[str]] = {}  # The tensors that each graph needs.
    checksums: dict[str, int] = {}  # CRC-32 of each file.

    @property
    def feature_specs(self) -> FeatureSpecs:
        regions = FeatureSpec(self.encoder, self.regions, self.detector) if self.regions else None
        return FeatureSpecs(
            FeatureSpec(self.encoder, "pooled"),
            FeatureSpec(self.keyword_encoder, "cells") if self.keyword_encoder else None,
            FeatureSpec(self.encoder, "cells") if self.encoder.library == "imported" else regions,
        )


class _Version(msgspec.Struct):
    format: int


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        if (folder / "config.yaml").exists():
            raise ModelError(
                f"{folder} is an unfinished run; finish it: zhcap train --resume --out {folder}"
            )
        raise ModelError(f"{folder} has no {MANIFEST}; give a folder that 'zhcap train' wrote")
    content = (folder / MANIFEST).read_bytes()
    try:
        if msgspec.json.decode(content, type=_Version).format > VERSION:
            raise ModelError(f"{folder} was written by a newer zhcap; upgrade zhcap to open it")
        manifest = msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise damaged(folder / MANIFEST) from error
    for name, checksum in manifest.checksums.items():
        file = folder / Path(name).name
        if not file.is_file() or zlib.crc32(file.read_bytes()) != checksum:
            raise damaged(file)
    return manifest


def open_graphs(folder: Path, manifest: Manifest) -> dict[str, Session]:
    try:
        stored = safetensors.numpy.load_file(folder / "weights.safetensors")
        return {
            graph: Session(
                folder / f"{graph}.onnx", {n: stored[n].astype(np.float32) for n in names}
            )
            for graph, names in manifest.graph_weights.items()
        }
    except Exception as error:  # The runtime's errors share no base class.
        raise damaged(folder) from error


def damaged(file: Path) -> ModelError:
    return ModelError(f"{file} is missing or damaged; copy the model folder again, or retrain")
