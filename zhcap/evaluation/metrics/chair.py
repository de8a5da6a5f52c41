"""CHAIR (Rohrbach et al. 2018) in Chinese: how often captions name objects that are not there."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from zhcap.common.arrays import Array
from zhcap.evaluation.metrics.object_classes import ObjectClasses
from zhcap.evaluation.metrics.shares import defined, percent

_coco_classes = cache(ObjectClasses)


class Chair(NamedTuple):
    """Each is ×100, and None where it is undefined."""

    chair_s: float | None  # Captions that name an absent class.
    chair_i: float | None  # Named classes that are absent.
    object_recall: float | None  # Present classes that are named.


class ObjectMentions:
    """`objects` has each photo's labels, or None for one that is to be left out."""

    def __init__(self, objects: Sequence[Collection[str] | None], classes: ObjectClasses) -> None:
        self.classes = classes
        self._shown = [None if labels is None else classes.shown(labels) for labels in objects]

    def invented(self, captions: Sequence[str]) -> list[list[str] | None]:
        return [
            None if shown is None else sorted(self.classes.named(caption, shown) - shown)
            for caption, shown in zip(captions, self._shown, strict=True)
        ]

    def statistics(self, captions: Sequence[str]) -> Array:
        """[photos, 5]: whether any class is invented; how many are, are named, are shown; and 1."""
        rows = np.zeros((len(captions), 5))
        for row, (caption, shown) in enumerate(zip(captions, self._shown, strict=True)):
            if shown is not None:
                named = self.classes.named(caption, shown)
                rows[row] = bool(named - shown), len(named - shown), len(named), len(shown), 1
        return rows

    @staticmethod
    def reduce(totals: Array) -> dict[str, Array]:
        faulty, absent, named, shown, captions = np.moveaxis(totals, -1, 0)
        shares = percent(faulty, captions), percent(absent, named), percent(named - absent, shown)
        return dict(zip(Chair._fields, shares, strict=True))


def named_classes(caption: str) -> set[str]:
    """Those of COCO's 80 classes that the caption names, in English."""
    return _coco_classes().named(caption)


def chair(captions: Sequence[str], objects: Sequence[Collection[str]]) -> Chair:
    mentions = ObjectMentions(objects, ObjectClasses(set().union(*objects)))
    return Chair(*map(defined, mentions.reduce(mentions.statistics(captions).sum(0)).values()))
