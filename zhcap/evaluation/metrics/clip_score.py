"""CLIPScore and RefCLIPScore (Hessel et al. 2021), with SigLIP 2 in CLIP's place."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

import numpy as np

from zhcap.common.arrays import Array, unit
from zhcap.encoders.extraction import readable_photo_features, text_features
from zhcap.encoders.image import open_encoder
from zhcap.encoders.text_tower import LENGTH, TextTower, spaced
from zhcap.evaluation.metrics.shares import harmonic_mean, percent
from zhcap.records import PhotoFile
from zhcap.specs import SIGLIP2
from zhcap.text.scripts import to_simplified

WEIGHT = 2.5  # The paper's, which only stretches the range.
_WIDTH = 768
# Where to cut a long text, from the best place to the worst: sentences, clauses, words, anywhere.
_UNITS = [r"[^。!?！？\n]+[。!?！？\n]*", r"[^，,；;：:]+[，,；;：:]*", r"\S+\s*", r"(?s).{1,8}"]


class ClipScore:
    """A photo that is missing or unreadable is left out for every system, and is in `lacking`."""

    def __init__(
        self,
        photos: Mapping[str, PhotoFile | None],
        references: Sequence[Sequence[str]] | None = None,
    ) -> None:
        self._tower = TextTower()
        files = {name: file for name, file in photos.items() if file}
        found = readable_photo_features(open_encoder(SIGLIP2), files)
        self.lacking = [name for name in photos if name not in found]
        self._rows = [row for row, name in enumerate(photos) if name in found]
        self._photos = unit(np.array([found[n] for n in photos if n in found]).reshape(-1, _WIDTH))
        self._references = None
        if references:
            groups = [references[row] for row in self._rows]
            each = iter(_direction(self._embed([text for group in groups for text in group])))
            self._references = [np.array(list(islice(each, len(group)))) for group in groups]

    def statistics(self, captions: Sequence[str]) -> Array:
        """[photos, 3]: CLIPScore, RefCLIPScore, and a 1 whose sum counts the photos."""
        texts = self._embed([captions[row] for row in self._rows])
        rows = np.zeros((len(captions), 3))
        rows[self._rows, 0] = fit = WEIGHT * (texts * self._photos).sum(1).clip(0)
        rows[self._rows, 2] = 1
        if self._references:
            pairs = zip(_direction(texts), self._references, strict=True)
            nearest = np.array([(group @ text).max() for text, group in pairs])
            rows[self._rows, 1] = harmonic_mean(fit, nearest.clip(0))
        return rows

    def reduce(self, totals: Array) -> dict[str, Array]:
        names = ["clip_score", *["ref_clip_score"] * bool(self._references)]
        return {name: percent(totals[..., n], totals[..., 2]) for n, name in enumerate(names)}

    def _embed(self, texts: Sequence[str]) -> Array:
        """The mean of each text's windows, by their lengths; zeros for an empty text.

        It is not scaled back to length one. So its product with a photo is the mean of the
        windows' cosines, and length alone gains nothing.
        """

        def size(text: str) -> int:
            return len(self._tower.tokens(spaced(text)))

        parts = [
            (row, spaced(window), tokens)
            for row, text in enumerate(texts)
            for window in windows(to_simplified(text), size, LENGTH - 1)
            if (tokens := size(window))
        ]
        sums, weights = np.zeros((len(texts), _WIDTH), np.float32), np.zeros((len(texts), 1))
        if parts:
            rows, pieces, sizes = map(list, zip(*parts, strict=True))
            weight = np.array(sizes)[:, None]
            np.add.at(sums, rows, weight * unit(text_features(pieces, encoder=self._tower)[:]))
            np.add.at(weights, rows, weight)
        return sums / weights.clip(1)


def windows(text: str, size: Callable[[str], int], most: int, level: int = 0) -> list[str]:
    """The text in parts of at most this size, each cut at the best kind of place that will do."""
    if size(text) <= most or level == len(_UNITS):
        return [text]
    packed = [""]
    for part in re.findall(_UNITS[level], text):
        for piece in windows(part, size, most, level + 1):
            if size(packed[-1] + piece) > most:
                packed.append("")
            packed[-1] += piece
    return [window for window in packed if window]


def _direction(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
