"""The model folder's format. `model.json` describes it and vouches for every other file."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from zhcap.common.files import write_bytes
from zhcap.config import (
    BridgeSettings,
    MatcherSettings,
    OpenVocabularySettings,
    RegionSettings,
    SearchSettings,
    TaggerSettings,
)
from zhcap.encoders.features import FeatureSpecs
from zhcap.encoders.sessions import Session
from zhcap.errors import ModelError, first_line
from zhcap.specs import EncoderSpec, Precision
from zhcap.text.vocabulary import Vocabulary

VERSION = 3  # docs/formats.md says how the earlier ones differ; all of them are read.
MANIFEST, WEIGHTS = "model.json", "weights.safetensors"


class Manifest(msgspec.Struct, kw_only=True, frozen=True):
    """What every model states. It holds nothing about where the training data lay."""

    format: int = VERSION
    name: str
    arch: str
    tokenizer: str
    vocabulary: Vocabulary
    encoder: EncoderSpec
    precision: Precision
    regions: RegionSettings | None = None
    detector: EncoderSpec | None = None
    graph_weights: dict[str, list[str]]  # The tensors that each graph needs.
    checksums: dict[str, int]  # CRC-32 of each file.

    @property
    def feature_specs(self) -> FeatureSpecs:
        return FeatureSpecs.of(self.encoder, self.regions, self.detector)


class CaptionerManifest(Manifest, kw_only=True, frozen=True):
    decoder: dict[str, Any]
    members: list[dict[str, Any]] = []  # Of an ensemble: how each one's `decoder` differs.
    search: SearchSettings
    consensus: float = 0.0  # Its weight; above 0, the model has that file.
    keyword_head: str
    keyword_encoder: EncoderSpec | None = None
    bridge: BridgeSettings | None = None
    open_vocabulary: OpenVocabularySettings | None = None
    tagger: TaggerSettings | None = None
    keywords: list[str]
    content_keywords: list[int]  # Those worth showing, by position.
    tag_rates: list[float]  # For each keyword, how often people who used it made it a tag.
    memory_size: int  # How many of the start graph's outputs are memory; the rest are state.

    @property
    def feature_specs(self) -> FeatureSpecs:
        return super().feature_specs.with_keyword_encoder(self.keyword_encoder)


class MatcherManifest(Manifest, kw_only=True, frozen=True):
    matcher: MatcherSettings
    word_encoder: EncoderSpec | None = None


class _Header(msgspec.Struct):
    """Enough of a manifest to tell how to read the rest."""

    format: int
    matcher: Any = None


def read_manifest(folder: Path) -> CaptionerManifest | MatcherManifest:
    if not (folder / MANIFEST).is_file():
        if (folder / "config.yaml").exists():
            raise ModelError(
                f"{folder} is an unfinished run; finish it: zhcap train --resume --out {folder}"
            )
        raise ModelError(f"{folder} has no {MANIFEST}; give a folder that 'zhcap train' wrote")
    content = (folder / MANIFEST).read_bytes()
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format > VERSION:
            raise ModelError(f"{folder} was written by a newer zhcap; upgrade zhcap to open it")
        kind: Any = MatcherManifest if header.matcher else CaptionerManifest
        manifest: CaptionerManifest | MatcherManifest = msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise damaged(folder / MANIFEST) from error
    for name, checksum in manifest.checksums.items():
        file = folder / Path(name).name
        if not file.is_file() or zlib.crc32(file.read_bytes()) != checksum:
            raise damaged(file)
    return manifest


def write_model(folder: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """The manifest is written last: until it is there, the folder is not a model."""
    for name, content in files.items():
        write_bytes(folder / name, content)
    write_bytes(folder / MANIFEST, msgspec.json.encode(manifest))


def checksums(files: Mapping[str, bytes]) -> dict[str, int]:
    return {name: zlib.crc32(content) for name, content in files.items()}


def open_graphs(folder: Path, manifest: Manifest) -> dict[str, Session]:
    try:
        stored = safetensors.numpy.load_file(folder / WEIGHTS)
        return {
            graph: Session(
                folder / f"{graph}.onnx", {n: stored[n].astype(np.float32) for n in names}
            )
            for graph, names in manifest.graph_weights.items()
        }
    except Exception as error:  # The runtime's errors share no base class.
        # The files have passed their checksums, so the fault lies elsewhere.
        raise ModelError(
            f"ONNX Runtime cannot load {folder} ({first_line(error)}); "
            "free some memory, or upgrade onnxruntime"
        ) from error


def damaged(file: Path) -> ModelError:
    return ModelError(f"{file} is missing or damaged; copy the model folder again, or retrain")
