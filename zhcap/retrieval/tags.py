"""A photo's likeliest concepts as an index stores them: many more than its keywords."""

import zlib

import numpy as np

from zhcap.common.arrays import Array
from zhcap.keywords.lexicon import shipped_lexicon

COUNT = 48
# A concept is stored as the CRC-32 of its name, which outlasts the lexicon's numbering.
TAGS = np.dtype([("concepts", "<u4", COUNT), ("probabilities", "u1", COUNT)])


def concept_key(number: int) -> int:
    return zlib.crc32(shipped_lexicon().concepts[number].name.encode())


def pack_tags(tags: Array) -> bytes:
    best = np.argsort(-tags, kind="stable")[:COUNT]
    keys = list(map(concept_key, best.tolist()))
    return np.array((keys, np.rint(255 * tags[best].clip(0, 1))), TAGS).tobytes()
