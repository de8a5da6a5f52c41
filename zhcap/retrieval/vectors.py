"""Every photo's embedding, in one byte a number, and the exact scan over them."""

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.parallel import thread_map
from zhcap.retrieval.store import Store

WIDTH = 768
RECORD = np.dtype([("scale", "<f4"), ("hubness", "<f4"), ("values", "i1", WIDTH)])


def pack_vector(embedding: Array, hubness: float) -> bytes:
    """One record, whose values times its scale are a unit vector."""
    values = np.rint(embedding * (127 / np.abs(embedding).max()))
    return np.array((1 / np.linalg.norm(values), hubness, values), RECORD).tobytes()


class Vectors:
    """A copy of a store's vectors in memory, in blocks, so that it grows without being copied."""

    def __init__(self, block: int = 8192) -> None:
        self._block = block
        self._blocks: list[tuple[Array, Array]] = []  # Row ids, and their records.
        self._removals = -1

    def refresh(self, store: Store) -> None:
        if (removals := store.removals()) != self._removals:
            self._blocks, self._removals = [], removals
        blocks = self._blocks
        while rows := store.vectors(int(blocks[-1][0][-1]) if blocks else 0, self._block):
            row_ids, vectors = zip(*rows, strict=True)
            if set(map(type, vectors)) != {bytes} or set(map(len, vectors)) != {RECORD.itemsize}:
                raise store.damaged()
            ids, records = np.array(row_ids), np.frombuffer(b"".join(vectors), RECORD)
            if blocks and len(blocks[-1][0]) + len(ids) <= self._block:
                last_ids, last_records = blocks.pop()
                ids, records = np.append(last_ids, ids), np.append(last_records, records)
            blocks.append((ids, records))

    def nearest(self, query: Array, hubness_weight: float, count: int) -> tuple[list[int], Array]:
        """The ids of the best rows, best first, and their scores."""

        def score(records: Array) -> Array:
            # einsum widens the bytes a few at a time, where `@` would first copy them all.
            cosines = np.einsum("nd,d->n", records["values"], query) * records["scale"]
            return cosines - hubness_weight * records["hubness"]

        if not self._blocks:
            return [], np.zeros(0)
        ids, records = zip(*self._blocks, strict=True)
        scores = np.concatenate(list(thread_map(score, records)))
        count = min(count, len(scores))
        best = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        best = best[np.argsort(-scores[best], kind="stable")[:count]]
        return np.concatenate(ids)[best].tolist(), scores[best]
