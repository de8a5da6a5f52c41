"""The shipped encoders' weights, fetched a part at a time.

A safetensors file is a header and then its tensors in the order of their names, so each tower is
one run of bytes. A whole file in the hub's cache is read where it lies, and nothing is fetched.
"""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zhcap.common import hub
from zhcap.common.arrays import Array
from zhcap.common.files import cache_dir
from zhcap.common.progress import log
from zhcap.common.ranges import MEGABYTE, ByteRange
from zhcap.errors import ModelError
from zhcap.specs import INCEPTION, SIGLIP2, EncoderSpec

_WEIGHTS = "model.safetensors"
_LENGTH_BYTES = 8  # The header's length stands before it.
_TYPES = {"F32": "<f4", "I64": "<i8"}


class Part(NamedTuple):
    """It starts where the one before it in the same file ends."""

    end: int
    sha256: str
    file: str = _WEIGHTS


class Checkpoint:
    def __init__(self, spec: EncoderSpec, parts: Mapping[str, Part]) -> None:
        self.spec, self.parts = spec, parts
        self._starts: dict[str, int] = {}
        self._sizes: dict[str, int] = {}
        for name, part in parts.items():
            self._starts[name], self._sizes[part.file] = self._sizes.get(part.file, 0), part.end

    def tensors(self, *parts: str) -> dict[str, Array]:
        """These parts' tensors by name, mapped from the disk. What is downloaded is kept."""
        self.keep("header", *parts)
        return self._tensors(parts)

    def content(self, part: str) -> bytes:
        self.keep(part)
        return self._mapped(part).tobytes()

    def keep(self, *parts: str) -> None:
        if not all(map(self._has, parts)):
            with self._downloaded(parts, parts):
                pass

    @contextmanager
    def borrow(self, part: str, kept: Sequence[str]) -> Iterator[dict[str, Array]]:
        """The tensors of all these parts, to prepare a graph from.

        That graph then stands for `part`, so its download is removed once the block succeeds.
        """
        with self._downloaded(["header", part, *kept], ["header", *kept]):
            tensors = self._tensors([part, *kept])
            yield tensors
            tensors.clear()  # Windows cannot remove a file that is mapped.
            self._partial(part).unlink(missing_ok=True)

    def repair(self) -> None:
        """Read every kept part, and fetch again any that fails its checksum."""
        kept = {name: self._range(name, self._kept(name)) for name in self.parts}
        damaged = [
            name for name, own in kept.items() if own.target.exists() and not own.is_intact()
        ]
        for name in damaged:
            self._kept(name).unlink()
        self.keep(*damaged)

    @contextmanager
    def _downloaded(self, parts: Sequence[str], kept: Sequence[str]) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(self._folder().with_suffix(".lock")):
            missing = [name for name in self.parts if name in parts and not self._has(name)]
            for file, names in groupby(missing, lambda name: self.parts[name].file):
                ranges = [self._range(name, self._partial(name)) for name in names]
                if megabytes := round(sum(own.end - own.position for own in ranges) / MEGABYTE):
                    log.info("Downloading %d MB of %s.", megabytes, self.spec.source)
                source, revision = self.spec.source, self.spec.revision
                hub.fetch_ranges(source, file, revision, self._sizes[file], ranges)
            for name in set(missing) & set(kept):
                self._partial(name).replace(self._kept(name))
            yield

    def _tensors(self, parts: Sequence[str]) -> dict[str, Array]:
        try:
            header = json.loads(self._mapped("header")[_LENGTH_BYTES:].tobytes())
        except ValueError as error:
            raise ModelError(
                f"{self._source('header')[0]} is damaged; delete it, and run this again"
            ) from error
        header.pop("__metadata__", None)
        tensors = {}
        for part in parts:
            content, first = self._mapped(part), self._starts[part] - self.parts["header"].end
            for name, entry in header.items():
                if 0 <= (offset := entry["data_offsets"][0] - first) < len(content):
                    kind, shape = _TYPES[entry["dtype"]], entry["shape"]
                    values = np.frombuffer(content, kind, math.prod(shape), offset)
                    tensors[name] = values.reshape(shape)
        return tensors

    def _mapped(self, part: str) -> Array:
        file, offset = self._source(part)
        return np.memmap(file, np.uint8, "r", offset, (self.parts[part].end - self._starts[part],))

    def _source(self, part: str) -> tuple[Path, int]:
        """The file that holds a part, and where in it the part starts."""
        if self._is_kept(part):
            return self._kept(part), 0
        return (
            (whole, self._starts[part])
            if (whole := self._whole(part))
            else (self._partial(part), 0)
        )

    def _has(self, part: str) -> bool:
        return self._is_kept(part) or self._whole(part) is not None

    def _is_kept(self, part: str) -> bool:
        return self._range(part, self._kept(part)).position == self.parts[part].end

    def _whole(self, part: str) -> Path | None:
        name = self.parts[part].file
        file = hub.cached_path(self.spec.source, name, self.spec.revision)
        return file if file.is_file() and file.stat().st_size == self._sizes[name] else None

    def _range(self, part: str, target: Path) -> ByteRange:
        return ByteRange(self._starts[part], self.parts[part].end, self.parts[part].sha256, target)

    def _folder(self) -> Path:
        return cache_dir("encoders") / self.spec.revision

    def _kept(self, part: str) -> Path:
        return self._folder() / f"{part}.bin"

    def _partial(self, part: str) -> Path:
        return self._folder() / f"{part}.download"


SIGLIP2_WEIGHTS = Checkpoint(
    SIGLIP2,
    {
        "header": Part(49_024, "167617e55db5fb474d2078c2644c8cf53bc326a7a79b738054dd1f6acdd00777"),
        # The text tower's embeddings, which are read by row.
        "tokens": Part(
            786_677_640, "113b5fa30930ba66208b11dc65c856397cca2e6b0b3dde6880a5e06771a18abe"
        ),
        "text": Part(
            1_129_264_008, "c28783ad42ad27cc54dfc4f69b9ee3effdf05ca4fef02238f51bf1d0c19b3102"
        ),
        "image": Part(
            1_472_446_344, "dc938b4034de282e68df550fd2ecf6905b3ddf56db36f01ccc90547a7de45ed5"
        ),
        # The image tower's pooling head, which also embeds single cells.
        "head": Part(
            1_500_800_904, "cef9a5e16a85f2325d69365a53faf4613a4d5b4e695641d1244eaef578081d1d"
        ),
        "tokenizer": Part(
            4_241_003,
            "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
            "tokenizer.model",
        ),
    },
)
INCEPTION_WEIGHTS = Checkpoint(
    INCEPTION,
    {
        "header": Part(57_080, "405ce598008910dd97d200ce4063e24b327953c5bef95c531db0b4c47b05dbb0"),
        "image": Part(
            95_533_832, "7720b568cef368ee9f8a0af5da4c8aa647001f01b92a65f4945cf8b33fa30b7b"
        ),
    },
)
CHECKPOINTS = {SIGLIP2: SIGLIP2_WEIGHTS, INCEPTION: INCEPTION_WEIGHTS}
# The parts of a tower, besides the one of its own name, that are also read without its graph.
KEPT_PARTS = {(SIGLIP2, "image"): ["head"], (SIGLIP2, "text"): ["tokens"]}


def tower_tensors(spec: EncoderSpec, tower: str) -> dict[str, Array]:
    return CHECKPOINTS[spec].tensors(tower, *KEPT_PARTS.get((spec, tower), []))


def pooling_head() -> dict[str, Array]:
    """SigLIP 2's, by the names that they have within it."""
    prefix, tensors = "vision_model.head.", SIGLIP2_WEIGHTS.tensors("head")
    return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}
