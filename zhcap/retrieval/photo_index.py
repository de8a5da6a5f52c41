"""What `zhcap.open_index` returns: a description or a photo in, photos out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

import msgspec
import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.files import StrPath
from zhcap.encoders.image import Encoder
from zhcap.encoders.text_tower import TextTower
from zhcap.errors import UsageError
from zhcap.records import Hit, Keyword
from zhcap.retrieval import hubness
from zhcap.retrieval.queries import QueryPhoto, embed_description, embed_photo, read_description
from zhcap.retrieval.store import Content, File, Store, index_folder
from zhcap.retrieval.vectors import Vectors
from zhcap.specs import SIGLIP2

MAX_TOP = 1000
# The least score of a good match. benchmarks/search_quality.py shows what each lets through.
CLOSE_TO_TEXT, CLOSE_TO_PHOTO = 0.04, 0.7


class PhotoIndex:
    """Threads may share one. Each search sees all that has been indexed by then."""

    def __init__(self, folder: StrPath | None = None, matcher: StrPath | None = None) -> None:
        self._store, self._vectors = Store(index_folder(folder)), Vectors()
        self._tower, self._encoder = TextTower(), Encoder(SIGLIP2)
        self._store_lock, self._search_lock = Lock(), Lock()
        self._reranker = None
        if matcher:
            from zhcap.retrieval.reranking import Reranker

            self._reranker = Reranker(matcher)

    def search(self, query: str | QueryPhoto, top: int = 10) -> list[Hit]:
        """The best photos first. A `str` is always a description, and never a file's name."""
        if not 1 <= top <= MAX_TOP:
            raise UsageError(f"ask for 1 to {MAX_TOP:,} results, not {top}")
        with self._search_lock:  # One search already keeps every core busy.
            if isinstance(query, str):
                return self._by_description(read_description(query), top)
            entries, scores = self._nearest(embed_photo(self._encoder, query), 0, top)
            return self._hits(entries, scores, scores >= CLOSE_TO_PHOTO)

    def matches_well(self, hits: Sequence[Hit]) -> bool:
        return any(hit.close for hit in hits)

    def holds(self, image: str) -> bool:
        """Whether this is exactly the `image` of an indexed photo."""
        try:
            path = os.fsencode(image)
        except UnicodeError:
            return False
        with self._reading():
            return self._store.holds(path)

    def close(self) -> None:
        with self._store_lock:
            self._store.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._store_lock:
            if self._store.is_replaced():  # SQLite would go on reading the deleted file.
                old, self._store, self._vectors = self._store, Store(self._store.folder), Vectors()
                old.close()
            with self._store.transaction():
                yield

    def _by_description(self, text: str, top: int) -> list[Hit]:
        reranker = self._reranker
        count = max(top, reranker.candidates) if reranker else top
        entries, scores = self._nearest(embed_description(self._tower, text), hubness.WEIGHT, count)
        close = scores >= CLOSE_TO_TEXT
        if reranker:
            scores = reranker.rescore(text, [file for file, _ in entries], scores)
        return self._hits(entries, scores, close)[:top]

    def _nearest(
        self, query: Array, hubness_weight: float, count: int
    ) -> tuple[list[tuple[File, Content]], Array]:
        with self._reading():
            self._vectors.refresh(self._store)
            ids, scores = self._vectors.nearest(query, hubness_weight, count)
            return self._store.entries(ids), scores

    def _hits(self, entries: list[tuple[File, Content]], scores: Array, close: Array) -> list[Hit]:
        hits = []
        for row in np.argsort(-scores, kind="stable").tolist():
            file, content = entries[row]
            try:
                keywords = msgspec.json.decode(content.keywords, type=list[Keyword])
            except msgspec.DecodeError as error:
                raise self._store.damaged() from error
            image, score = os.fsdecode(file.path), round(float(scores[row]), 4)
            hits.append(Hit(image, score, content.caption, keywords, bool(close[row])))
        return hits
