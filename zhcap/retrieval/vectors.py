"""Every photo's embedding, in one byte a number, its tags and its date; and exact scans."""

from typing import NamedTuple

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.parallel import thread_map
from zhcap.retrieval.dates import day_of_timestamp
from zhcap.retrieval.store import Store
from zhcap.retrieval.tags import COUNT, TAGS, concept_key

WIDTH = 768
RECORD = np.dtype([("scale", "<f4"), ("hubness", "<f4"), ("values", "i1", WIDTH)])


def pack_vector(embedding: Array, hubness: float) -> bytes:
    """One record, whose values times its scale are a unit vector."""
    values = np.rint(embedding * (127 / np.abs(embedding).max()))
    return np.array((1 / np.linalg.norm(values), hubness, values), RECORD).tobytes()


def unpack_vector(packed: bytes) -> Array:
    (record,) = np.frombuffer(packed, RECORD)
    return record["values"] * record["scale"]


class _Block(NamedTuple):
    ids: Array
    records: Array
    concepts: Array
    probabilities: Array
    taken: Array


class Vectors:
    """A copy of a store's vectors in memory, in blocks, so that it grows without being copied.

    Every result has one row for each of `ids`.
    """

    def __init__(self, block: int = 8192) -> None:
        self._block = block
        self._blocks: list[_Block] = []
        self._removals = -1
        self.ids: Array = np.zeros(0, np.int64)

    def refresh(self, store: Store) -> None:
        if (removals := store.removals()) != self._removals:
            self._blocks, self._removals = [], removals
        blocks = self._blocks
        while rows := store.scanned(int(blocks[-1].ids[-1]) if blocks else 0, self._block):
            block = _read_block(rows, store)
            if blocks and len(blocks[-1].ids) + len(rows) <= self._block:
                block = _Block(*map(np.concatenate, zip(blocks.pop(), block, strict=True)))
            blocks.append(block)
        self.ids = np.concatenate([self.ids[:0], *(block.ids for block in blocks)])

    def rows_of(self, ids: Array) -> Array:
        return np.searchsorted(self.ids, ids)

    def scores(self, query: Array, hubness_weight: float) -> Array:
        def score(block: _Block) -> Array:
            records = block.records
            # einsum widens the bytes a few at a time, where `@` would first copy them all.
            cosines = np.einsum("nd,d->n", records["values"], query) * records["scale"]
            return cosines - hubness_weight * records["hubness"]

        return np.concatenate(list(thread_map(score, self._blocks)))

    def probabilities(self, concept: int) -> Array:
        key = np.uint32(concept_key(concept))

        def look_up(block: _Block) -> Array:
            places, found = np.flatnonzero(block.concepts == key), np.zeros(len(block.ids), "f4")
            found[places // COUNT] = block.probabilities.ravel()[places] / 255
            return found

        return np.concatenate(list(map(look_up, self._blocks)))

    def are_tagged(self) -> Array:
        return np.concatenate([block.concepts[:, 0] > 0 for block in self._blocks])

    def taken(self) -> Array:
        return np.concatenate([block.taken for block in self._blocks])


def best_rows(scores: Array, count: int) -> Array:
    """Best first, and none whose score is minus infinity."""
    count = min(count, len(scores))
    best = np.flatnonzero((scores >= np.partition(scores, -count)[-count]) & (scores > -np.inf))
    return best[np.argsort(-scores[best], kind="stable")[:count]]


def _read_block(rows: list[tuple[int, bytes, bytes, int, int]], store: Store) -> _Block:
    ids, vectors, own_tags, days, times = zip(*rows, strict=True)
    tags = [own or bytes(TAGS.itemsize) for own in own_tags]
    for packed, kind in (vectors, RECORD), (tags, TAGS):
        if set(map(type, packed)) != {bytes} or set(map(len, packed)) != {kind.itemsize}:
            raise store.damaged()
    unpacked = np.frombuffer(b"".join(tags), TAGS)
    taken = [day or day_of_timestamp(time / 1e9) for day, time in zip(days, times, strict=True)]
    return _Block(
        np.array(ids),
        np.frombuffer(b"".join(vectors), RECORD),
        unpacked["concepts"].copy(),
        unpacked["probabilities"].copy(),
        np.array(taken, np.int32),
    )
