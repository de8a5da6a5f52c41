"""Which photos a search may return: by the day taken, the folder, and things that are absent."""

import os
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.files import StrPath
from zhcap.errors import UsageError
from zhcap.retrieval.dates import Period, find_period, read_period
from zhcap.retrieval.negation import split_absent
from zhcap.retrieval.queries import read_description
from zhcap.retrieval.store import Store
from zhcap.retrieval.vectors import Vectors
from zhcap.retrieval.wording import spelt_out

MAX_ABSENT = 8


class Filters(NamedTuple):
    periods: tuple[tuple[Period, str], ...] = ()  # Each with its words, if they were in the query.
    folder: str | None = None
    absent: tuple[str, ...] = ()

    @classmethod
    def given(cls, taken: str | None, folder: StrPath | None, without: Sequence[str]) -> "Filters":
        things = [without] if isinstance(without, str) else without
        periods = ((read_period(str(taken), date.today()), ""),) if taken else ()
        absent = (part.strip() for thing in things for part in _listed(thing))
        return cls(periods, os.fspath(folder) if folder else None)._without(*filter(None, absent))

    def with_query(self, text: str) -> tuple["Filters", str]:
        """Takes the dates and negations out of a query, and also returns the rest of it."""
        filters = self
        if found := find_period(text, date.today()):
            period, start, end = found
            words = text[start:end].rstrip("拍摄照的 ")
            filters = self._replace(periods=(*self.periods, (period, words)))
            text = f"{text[:start].removesuffix('在')} {text[end:]}".strip(" ,")
        text, absent = split_absent(text)
        return filters._without(*absent), text

    def allowed(self, store: Store, vectors: Vectors) -> Array:
        """By date and folder. A date in a query may also be a part of a name: 2008年奥运会."""
        allowed = np.ones(len(vectors.ids), bool)
        for period, words in self.periods:
            fits = period.holds(vectors.taken())
            fits[spelt_out(words, store, vectors)] = True
            allowed &= fits
        if self.folder:
            allowed &= np.isin(vectors.ids, _ids_in(self.folder, store))
        return allowed

    def _without(self, *things: str) -> "Filters":
        absent = tuple(dict.fromkeys((*self.absent, *things)))
        if len(absent) > MAX_ABSENT:
            raise UsageError(f"at most {MAX_ABSENT} things can be left out; drop some")
        return self._replace(absent=absent)


def _listed(things: str) -> list[str]:
    return read_description(things).replace("、", ",").split(",") if things.strip() else []


def _ids_in(folder: str, store: Store) -> Array:
    """A path; or else a name, which may be that of any folder in the index."""
    try:
        name = os.fsencode(os.path.expanduser(folder))
        paths = {os.path.abspath(name), os.path.realpath(name)}
    except ValueError as error:
        raise UsageError("the folder's name is not valid text") from error
    ids = np.concatenate([store.ids_below(path) for path in paths])
    if not len(ids) and not os.path.isabs(name):
        ids = store.ids_in_folders_named(os.path.normpath(name))
    if not len(ids):
        raise UsageError(f"the index has no folder {folder}; give its path, or its exact name")
    return ids
