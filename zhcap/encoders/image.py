"""Photos → features, on ONNX Runtime for a CPU and on torch for a GPU."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.parallel import batched, thread_map
from zhcap.data.photos import Photo, is_blank, read_pieces, read_pixels
from zhcap.encoders.graphs import open_graph
from zhcap.encoders.sessions import Session
from zhcap.errors import PhotoError
from zhcap.specs import EncoderSpec, Precision


class EncoderOutput(NamedTuple):
    """One photo, in the half precision that the cache stores, so that both paths agree."""

    pooled: Array  # [D]
    cells: Array  # [H, W, C]
    blank: bool


class _Decoded(NamedTuple):
    pixels: Array  # [pieces, size, size, 3]. Only a long picture has more than one.
    axis: int  # Along which the pieces follow each other.
    blank: bool

    def with_features(self, pooled: Array, cells: Array) -> EncoderOutput:
        """From each piece's features. Every nth cell makes a map that covers the whole picture."""
        count = len(pooled)
        strip = np.concatenate(cells, self.axis)
        whole = strip.take(range(count // 2, strip.shape[self.axis], count), self.axis)
        return EncoderOutput(
            pooled.mean(0).astype(np.float16), whole.astype(np.float16), self.blank
        )


class Encoder:
    """Runs each photo by itself, one on each core, from decoding to features."""

    def __init__(self, spec: EncoderSpec, precision: Precision = "int8") -> None:
        self.spec = spec
        # Only the shipped encoders have been checked in int8.
        self.precision: Precision = precision if spec.shipped_name else "float32"
        self.fingerprint = spec.fingerprint(self.precision)

    @cached_property
    def _session(self) -> Session:
        return open_graph(self.spec, self.precision)

    def encode(self, photos: Iterable[Photo]) -> Iterator[EncoderOutput | PhotoError]:
        """Results come in order. An unreadable photo yields its error, and the rest go on."""
        session = self._session

        def encode_one(photo: Photo) -> EncoderOutput | PhotoError:
            decoded = self._read(photo)
            if isinstance(decoded, PhotoError):
                return decoded
            outputs = [session(piece[None]) for piece in decoded.pixels]
            return decoded.with_features(*map(np.concatenate, zip(*outputs, strict=True)))

        return thread_map(encode_one, photos)

    def _read(self, photo: Photo) -> _Decoded | PhotoError:
        size, resample = self.spec.size, self.spec.resample
        try:
            if self.spec.library in ("detector", "pixels"):  # Neither gives a map of features.
                pixels, axis = read_pixels(photo, size, resample)[None], 0
            else:
                pixels, axis = read_pieces(photo, size, resample)
            return _Decoded(pixels, axis, is_blank(photo, pixels))
        except PhotoError as error:
            return PhotoError(str(error))  # Without the traceback, which holds the whole image.


class PixelEncoder(Encoder):
    """Passes the pixels through, for a network that is being fine-tuned on them."""

    def encode(self, photos: Iterable[Photo]) -> Iterator[EncoderOutput | PhotoError]:
        for decoded in thread_map(self._read, photos):
            yield (
                decoded
                if isinstance(decoded, PhotoError)
                else decoded.with_features(decoded.pixels[:, 0, 0], decoded.pixels)
            )


class TorchEncoder(Encoder):
    """Large batches in mixed precision, while the CPU decodes the next photos."""

    batch_size = 64

    def __init__(self, spec: EncoderSpec, device: str, precision: Precision) -> None:
        super().__init__(spec, precision)
        self.device = device
        self.mixed = precision != "float32" and device != "cpu"
        self.fingerprint = spec.fingerprint("float16" if self.mixed else "float32")
        self._network: Any = None

    def encode(self, photos: Iterable[Photo]) -> Iterator[EncoderOutput | PhotoError]:
        from zhcap.networks.backbones import ImageNetwork

        network = self._network = self._network or ImageNetwork(self.spec).to(self.device)
        for batch in batched(thread_map(self._read, photos), self.batch_size):
            squares = (p for each in batch if isinstance(each, _Decoded) for p in each.pixels)
            rows = (
                row
                for stack in batched(squares, self.batch_size)
                for row in zip(
                    *network.infer(np.stack(stack), self.device, self.mixed), strict=True
                )
            )
            for each in batch:
                if isinstance(each, PhotoError):
                    yield each
                else:
                    own = islice(rows, len(each.pixels))
                    yield each.with_features(*map(np.stack, zip(*own, strict=True)))


def open_encoder(spec: EncoderSpec, device: str = "cpu", precision: Precision = "int8") -> Encoder:
    if spec.library == "pixels":
        return PixelEncoder(spec)
    return Encoder(spec, precision) if device == "cpu" else TorchEncoder(spec, device, precision)
