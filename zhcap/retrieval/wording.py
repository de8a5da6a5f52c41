"""Match a query's words with names, notes and the writing in pictures."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import rjieba

from zhcap.common.arrays import Array
from zhcap.records import Match
from zhcap.retrieval.concepts import is_visible
from zhcap.retrieval.full_text import expression, has_phrase, names_of, spellings, tokens
from zhcap.retrieval.store import Entry, Store
from zhcap.retrieval.vectors import Vectors
from zhcap.text.forms import HAN
from zhcap.text.grammar import MEASURE_WORDS

# What a match adds to a score, for the whole query and for all its words apart. A good match by
# looks is about 0.1 ahead of a poor one.
_WHOLE = {"own": 0.12, "heading": 0.11, "body": 0.08}
_APART = {"own": 0.1, "heading body": 0.06}
# Whoever asks for 猫 wants a cat first, and only then a page that mentions one.
_IF_VISIBLE = {"own": 0.3, "heading": 0.1, "body": 0.05, "heading body": 0.1}
_MOST_TERMS, _MOST_MATCHES, _LONGEST_MATCH = 12, 3, 200
_UNTELLING = {
    *"的 地 得 了 着 在 有 是 和 与 上 下 里 中 我 们 我们 大 小".split(),
    *"正在 一起 照片 图片 相片 写着".split(),
    *"a an the of in on at with and or is are to for my photo photos picture pictures".split(),
}


class _Term(NamedTuple):
    phrases: list[str]
    share: float  # Of the query.
    is_visible: bool
    worth: dict[str, float]  # By column.


class Found(NamedTuple):
    """One row for each entry."""

    bonus: Array  # What its words add to its score.
    is_match: Array  # They alone make it a good match.
    is_literal: Array  # They have the query's dates and negations too.


class Wording:
    def __init__(self, text: str, literal: str) -> None:
        """`literal` is the query as it was typed, and `text` is that without its filters."""
        words = list(dict.fromkeys(telling_words(text)))[:_MOST_TERMS]
        lengths = [len(word) if HAN.search(word) else 2 for word in words]
        self._parts = [
            _Term(spellings(word), length / sum(lengths), is_visible(word), _APART)
            for word, length in zip(words, lengths, strict=True)
        ]
        is_seen = is_visible(text) or (bool(words) and all(t.is_visible for t in self._parts))
        self._whole = _Term(spellings(text), 1, is_seen, _WHOLE)
        self._literal = _Term(spellings(literal) if literal != text else [], 1, False, _WHOLE)

    def find(self, store: Store, vectors: Vectors) -> Found:
        bonus, share = np.zeros((2, len(vectors.ids)), np.float32)
        for term in self._parts:
            own = _bonus(term, store, vectors)
            bonus += own
            share += term.share * (own >= term.share * min(_APART.values()) / 3)
        literal = _bonus(self._literal, store, vectors)
        whole = np.maximum(_bonus(self._whole, store, vectors), literal)
        return Found(
            bonus + whole, (share > 0.99) | (whole >= min(_WHOLE.values()) / 3), literal > 0
        )

    def matches(self, store: Store, entry: Entry) -> list[Match]:
        """The names and lines that have the most of the query."""
        name, folders = names_of(os.fsdecode(entry.file.path))
        notes, text = store.lines(entry)
        sources = {"file": [name], "folder": folders, "note": notes, "text": text}
        terms = self._literal, self._whole, *self._parts
        shares = {
            Match(source, line): sum(term.share for term in terms if has_phrase(line, term.phrases))
            for source, lines in sources.items()
            for line in lines
        }
        best = sorted(filter(shares.__getitem__, shares), key=lambda match: -shares[match])
        has_all = bool(best) and shares[best[0]] > 1
        shown = [match for match in best if shares[match] > has_all][:_MOST_MATCHES]
        return [Match(match.source, match.text[:_LONGEST_MATCH]) for match in shown]


def spelt_out(text: str, store: Store, vectors: Vectors) -> Array:
    """The rows that have exactly these words, anywhere."""
    return _rows(spellings(text), " ".join(_WHOLE), store, vectors)


def _bonus(term: _Term, store: Store, vectors: Vectors) -> Array:
    """By the best column that has the term."""
    bonus = np.zeros(len(vectors.ids), np.float32)
    for columns, worth in reversed(term.worth.items()):
        worth *= term.share * (_IF_VISIBLE[columns] if term.is_visible else 1)
        bonus[_rows(term.phrases, columns, store, vectors)] = worth
    return bonus


def _rows(phrases: list[str], columns: str, store: Store, vectors: Vectors) -> Array:
    ids = store.ids_with_words(expression(phrases, columns)) if phrases else np.zeros(0, int)
    return vectors.rows_of(ids)


def telling_words(text: str) -> Iterator[str]:
    for word in rjieba.cut(text.lower()):
        is_count = len(word) == 2 and word[0] in "一两三几" and word[1] in MEASURE_WORDS
        if tokens(word) and word not in _UNTELLING and not is_count:
            yield word
