"""What `zhcap.open_index` returns: a description or a photo in, photos out."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

import numpy as np

from zhcap.common.files import StrPath
from zhcap.encoders.image import Encoder
from zhcap.encoders.text_tower import TextTower
from zhcap.errors import UsageError
from zhcap.records import Hit, Keyword
from zhcap.retrieval.dates import iso_day
from zhcap.retrieval.filters import Filters
from zhcap.retrieval.queries import Meaning, QueryPhoto, embed_photo, read_description, understand
from zhcap.retrieval.ranking import Ranking, by_date, by_looks, rule_out
from zhcap.retrieval.store import Entry, Store, index_folder
from zhcap.retrieval.vectors import Vectors, best_rows
from zhcap.retrieval.wording import Wording, telling_words
from zhcap.specs import SIGLIP2

MAX_TOP = 1000
CLOSE_TO_PHOTO = 0.7  # The least cosine of a good match.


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

    def search(
        self,
        query: str | QueryPhoto,
        top: int = 10,
        *,
        taken: str | None = None,
        folder: StrPath | None = None,
        without: Sequence[str] = (),
    ) -> list[Hit]:
        """The best photos first. A `str` is always a description, and never a file's name.

        `taken` is a year, month or day, or a range: "2021-10", "2020..2021". With a filter, the
        description may be empty.
        """
        if not 1 <= top <= MAX_TOP:
            raise UsageError(f"ask for 1 to {MAX_TOP:,} results, not {top}")
        filters = Filters.given(taken, folder, without)
        with self._search_lock:  # One search already keeps every core busy.
            if isinstance(query, str):
                text = read_description(query) if query or not any(filters) else ""
                return self._by_description(text, filters, top)
            embedding, absent = embed_photo(self._encoder, query), self._absent(filters)
            with self._scanning() as vectors:
                if not len(vectors.ids):
                    return []
                cosines = vectors.scores(embedding, 0)
                allowed = self._filtered(by_date(vectors), filters, absent).scores > -np.inf
                ranking = Ranking(np.where(allowed, cosines, -np.inf), cosines >= CLOSE_TO_PHOTO)
                return [hit for hit, *_ in self._best(ranking, top)]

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

    def _by_description(self, text: str, given: Filters, top: int) -> list[Hit]:
        filters, rest = given.with_query(text)
        is_filters_alone = any(filters) and not any(telling_words(rest))
        meaning = None if is_filters_alone else understand(self._tower, rest)
        absent, reranker = self._absent(filters), self._reranker if meaning else None
        with self._scanning() as vectors:
            if not len(vectors.ids):
                return []
            looks = by_looks(meaning, vectors) if meaning else by_date(vectors)
            ranking = self._filtered(looks, filters, absent)
            wording = Wording(rest if meaning else "", text)
            bonus, is_match, is_literal = wording.find(self._store, vectors)
            if is_literal.any():  # A sign may say 没有人, and its words are then no filter.
                literal = self._filtered(looks, given, absent[: len(given.absent)])
                ranking.scores[is_literal] = literal.scores[is_literal]
            ranking = Ranking(ranking.scores + bonus, ranking.close | is_match)
            found = self._best(ranking, max(top, reranker.candidates) if reranker else top)
        hits = [hit for hit, *_ in found]
        for hit, entry, row in found:
            hit.matches = wording.matches(self._store, entry) if bonus[row] else []
        if reranker and hits:
            files, scores = [entry.file for _, entry, _ in found], np.array([h.score for h in hits])
            for hit, score in zip(hits, reranker.rescore(rest, files, scores), strict=True):
                hit.score = round(float(score), 4)
            hits.sort(key=lambda hit: -hit.score)
        return hits[:top]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._store_lock:
            if self._store.is_replaced():  # SQLite would go on reading the deleted file.
                old, self._store, self._vectors = self._store, Store(self._store.folder), Vectors()
                old.close()
            with self._store.transaction():
                yield

    @contextmanager
    def _scanning(self) -> Iterator[Vectors]:
        with self._reading():
            self._vectors.refresh(self._store)
            yield self._vectors

    def _absent(self, filters: Filters) -> list[Meaning]:
        return [understand(self._tower, thing) for thing in filters.absent]

    def _filtered(self, ranking: Ranking, filters: Filters, absent: list[Meaning]) -> Ranking:
        ranking = rule_out(ranking, absent, self._vectors)
        ranking.scores[~filters.allowed(self._store, self._vectors)] = -np.inf
        return ranking

    def _best(self, ranking: Ranking, count: int) -> list[tuple[Hit, Entry, int]]:
        store, rows = self._store, best_rows(ranking.scores, count)
        entries, days = store.entries(self._vectors.ids[rows].tolist()), self._vectors.taken()
        found = []
        for row, entry in zip(rows.tolist(), entries, strict=True):
            content = entry.content
            hit = Hit(
                os.fsdecode(entry.file.path),
                round(float(ranking.scores[row]), 4) + 0.0,  # Never minus zero.
                content.caption,
                store.decode(content.keywords, list[Keyword]),
                bool(ranking.close[row]),
                text=None if content.text is None else store.decode(content.text, list[str]),
                taken=iso_day(int(days[row])),
            )
            found.append((hit, entry, row))
        return found
