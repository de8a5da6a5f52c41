"""A trained matcher's second opinion on the best candidates."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.files import StrPath
from zhcap.data.dataset import Example
from zhcap.encoders.features import FeatureExtractor
from zhcap.errors import ModelError
from zhcap.models.locate import model_folder
from zhcap.models.matcher import StoredMatcher
from zhcap.retrieval.changes import is_as_indexed
from zhcap.retrieval.store import File
from zhcap.text.forms import HAN

SHARE = 0.25  # More helps on photos like its training photos, and harms on others.


class Reranker:
    """Regions are too large to store for every photo, so a candidate's are made, and cached."""

    candidates = 20

    def __init__(self, matcher: StrPath) -> None:
        self.matcher = StoredMatcher(model_folder(matcher))
        manifest = self.matcher.manifest
        if manifest.encoder.library == "imported":
            raise ModelError(
                f"{matcher} reads imported features, which your photos lack; "
                "use a matcher trained on a grid or a detector"
            )
        self._reader = FeatureExtractor(self.matcher.feature_specs.at(manifest.precision))

    def rescore(self, text: str, files: Sequence[File], scores: Array) -> Array:
        """A photo that is absent or has changed keeps its score, as all do for English text."""
        rows = [row for row, file in enumerate(files) if is_as_indexed(file)]
        if len(rows) < 2 or not HAN.search(text):
            return scores
        opinions = self.opinions(text, [os.fsdecode(files[row].path) for row in rows])
        mixed = scores.copy()
        mixed[rows] = mix(scores[rows], opinions)
        return mixed

    def opinions(self, text: str, images: Sequence[str]) -> Array:
        features = self._reader.cached([Example(image, Path(image)) for image in images])
        (scores,) = self.matcher.scores(features, [text])
        return scores[:, 0]


def mix(scores: Array, opinions: Array, share: float = SHARE) -> Array:
    """The matcher's opinions are first given the mean and the spread of the scores."""
    standard = (opinions - opinions.mean()) / max(opinions.std(), 1e-9)
    return np.asarray((1 - share) * scores + share * (scores.mean() + scores.std() * standard))
