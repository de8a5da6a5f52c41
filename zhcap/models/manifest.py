"""The model folder's format. `model.json` describes it and vouches for every other file."""

import zlib
from pathlib import Path
from typing import Any

import msgspec

from zhcap.config import BridgeSettings, OpenVocabularySettings, SearchSettings
from zhcap.errors import ModelError
from zhcap.text.vocabulary import Vocabulary
from zhcap.vision.specs import EncoderSpec, Precision

VERSION = 1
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


def damaged(file: Path) -> ModelError:
    return ModelError(f"{file} is missing or damaged; copy the model folder again, or retrain")
