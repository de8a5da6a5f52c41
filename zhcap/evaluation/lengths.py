"""Tell when captions and references differ so much in length that overlap scores mislead."""

from collections.abc import Sequence
from statistics import fmean

from zhcap.evaluation.labels import OVERLAP
from zhcap.records import LengthWarning

_RATIO = 1.5  # At this, BLEU loses a third of its precision, or 39% to its brevity penalty.
_GAP = 6  # The σ of CIDEr-D's length penalty, which then takes 39% too.
_LEAST_GAP = 3  # A word or two is noise, however short the sentences.
_FAIR = ["content_f1", "content_recall", "clip_score", "chair_s", "object_recall"]


def length_warning(
    captions: Sequence[int], references: Sequence[list[int]]
) -> LengthWarning | None:
    """Each is a length in tokens. A photo with no caption says nothing about the system's style."""
    pairs = [
        (own, sum(group) / len(group))
        for own, group in zip(captions, references, strict=True)
        if own
    ]
    if not pairs:
        return None
    ours, theirs = map(fmean, zip(*pairs, strict=True))
    short, long = sorted((ours, theirs))
    if long - short < _LEAST_GAP or (long - short < _GAP and long < _RATIO * short):
        return None
    return LengthWarning(ours, theirs, misleading=list(OVERLAP), use=list(_FAIR))
