"""An append-only, memory-mapped table of arrays, keyed by the digest of what they came from.

A file holds a header and then records of one size. Writers append under a lock, so runs can
share it, and a record that a kill left unfinished is written over by the next writer.
"""

import json
import os
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from filelock import FileLock

from zhcap.common.arrays import Array
from zhcap.common.files import cache_dir, write_bytes

VERSION = 1
KEY_BYTES = 16
_HEADER_BYTES = 256
_ZEROED = bytes(KEY_BYTES)


class Rows:
    """Chosen rows of a table, which stay on disk until they are indexed."""

    def __init__(self, values: Array, positions: Array, keys: Sequence[bytes]) -> None:
        self._values, self._positions, self.keys = values, positions, keys
        self.shape = (len(positions), *values.shape[1:])

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Array | slice) -> Array:
        return self.stored(index).astype(np.float32)

    def stored(self, index: Array | slice | int) -> Array:
        """In half precision, which is half as much to send to a GPU."""
        return np.asarray(self._values[self._positions[index]])


class FeatureTable:
    def __init__(self, name: str) -> None:
        self._path = cache_dir("features") / f"{name}.v{VERSION}"
        self._lock = FileLock(f"{self._path}.lock")
        self._positions: dict[bytes, int] = {}
        self._records: Array = np.zeros(0)
        self.refresh()

    def __contains__(self, key: bytes) -> bool:
        return key in self._positions

    def refresh(self) -> None:
        """See what has been added since, by this run or another."""
        with self._lock:
            if not self._path.exists():
                return
            try:
                record, count = self._layout()
            except (ValueError, KeyError, TypeError):  # Emptied, or with a damaged header.
                self._path.unlink()
                self._positions, self._records = {}, np.zeros(0)
                return
            known = len(self._records)
            if count > known:
                self._records = np.memmap(self._path, record, "r", _HEADER_BYTES, (count,))
                keys = self._records["key"][known:].tolist()
                # A crash can leave a run of zeros, which may begin inside the record before.
                self._positions.update(
                    (key, position)
                    for position, (key, following) in enumerate(pairwise([*keys, b""]), known)
                    if _ZEROED not in (key, following)
                )

    def add(self, values: Mapping[bytes, Array]) -> None:
        with self._lock:
            self.refresh()
            if not (new := [pair for pair in values.items() if pair[0] not in self]):
                return
            if not self._path.exists():
                header = json.dumps({"version": VERSION, "shape": new[0][1].shape})
                write_bytes(self._path, header.encode().ljust(_HEADER_BYTES))
            record, count = self._layout()
            with self._path.open("r+b") as stream:
                stream.seek(_HEADER_BYTES + count * record.itemsize)
                stream.write(np.array(new, record).tobytes())
                stream.flush()
                os.fsync(stream.fileno())
        self.refresh()

    def rows(self, keys: Sequence[bytes]) -> Rows:
        return Rows(self._records["value"], np.array([self._positions[k] for k in keys]), keys)

    def _layout(self) -> tuple[np.dtype[np.void], int]:
        """The type of a record, and how many whole ones the file has."""
        with self._path.open("rb") as stream:
            shape = tuple(json.loads(stream.read(_HEADER_BYTES))["shape"])
        record = np.dtype([("key", f"V{KEY_BYTES}"), ("value", "<f2", shape)])
        return record, (self._path.stat().st_size - _HEADER_BYTES) // record.itemsize
