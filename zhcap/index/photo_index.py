"""What `zhcap.open_index` returns: a description or a photo in, photos out."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from zhcap.errors import PhotoError, UsageError
from zhcap.files import StrPath
from zhcap.index.store import Store, index_folder
from zhcap.index.vectors import Vectors
from zhcap.keywords.open_vocabulary import unit
from zhcap.records import Hit
from zhcap.vision.encoders import Encoder
from zhcap.vision.specs import SIGLIP2
from zhcap.vision.text_tower import TextTower

MAX_TOP = 1000


class PhotoIndex:
    """Threads may share one. Each search sees all that has been indexed by then."""

    def __init__(self, folder: StrPath | None = None) -> None:
        self._store, self._vectors = Store(index_folder(folder)), Vectors()
        self._lock = threading.Lock()
        self._tower, self._encoder = TextTower(), Encoder(SIGLIP2)

    def search(self, query: str | Path | bytes | Image.Image, top: int = 10) -> list[Hit]:
        """The best photos first. A `str` is always a description, and never a file's name."""
        if not 1 <= top <= MAX_TOP:
            raise UsageError(f"ask for 1 to {MAX_TOP:,} results, not {top}")
        with self._lock:
            if isinstance(query, str):
                if not query.strip():
                    raise UsageError("the query is empty; describe the photo that you want")
                embedding = self._tower.embed(query)
            else:
                (features,) = self._encoder.encode([query])
                if isinstance(features, PhotoError):
                    raise features
                embedding = features.pooled
            with self._store.transaction():
                self._vectors.refresh(self._store)
                ids, scores = self._vectors.nearest(unit(embedding.astype(np.float32)), 0, top)
                entries = self._store.entries(ids)
        return [
            Hit(os.fsdecode(file.path), round(float(score), 4), content.caption)
            for (file, content), score in zip(entries, scores, strict=True)
        ]

    def holds(self, image: str) -> bool:
        """Whether this is exactly the `image` of an indexed photo."""
        try:
            path = os.fsencode(image)
        except UnicodeError:
            return False
        with self._lock, self._store.transaction():
            return self._store.holds(path)

    def matches_well(self, hits: Sequence[Hit]) -> bool:
        return bool(hits) and hits[0].score >= 0.08
