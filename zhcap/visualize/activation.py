"""Class activation maps (Zhou et al., 2016): each keyword's score, cell by cell."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from zhcap.common.arrays import Array, unit
from zhcap.encoders.features import FeatureSpec, PhotoFeatures
from zhcap.encoders.sessions import Session
from zhcap.models.model import Model
from zhcap.specs import SIGLIP2
from zhcap.visualize.cell_embeddings import embed_cells

_SMOOTHING = 0.8  # In cells. A Transformer's single cells are noisy.


class ActivationMaps:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.feature_spec = model.feature_specs.keyword_cells or FeatureSpec(
            model.manifest.encoder, "cells"
        )

    def of(self, features: PhotoFeatures, groups: Sequence[int]) -> Array | None:
        """[keywords, H, W] for one photo; None if the encoder's pooling cannot be undone."""
        model, cells = self.model, features[self.feature_spec].astype(np.float32)
        if model.feature_specs.keyword_cells:
            return self._convolved(cells, groups)
        flat = cells.reshape(-1, cells.shape[-1])
        if model.manifest.encoder == SIGLIP2:
            scores = self._scores(embed_cells(flat))
            # Subtract each cell's mean score, since some cells are close to every concept.
            maps = (scores[:, groups] - scores.mean(1, keepdims=True)).T
            return _smooth(maps.reshape(-1, *cells.shape[:2]))
        if _is_mean(features[model.feature_specs.pooled].astype(np.float32), flat):
            # The head is linear, so the photo's logit is the mean of these.
            return self._scores(flat)[:, groups].T.reshape(-1, *cells.shape[:2])
        return None

    def _scores(self, features: Array) -> Array:
        """[cells, groups of synonyms]."""
        if table := self.model.table:
            return unit(features) @ table.embeddings.T
        return self.model.keyword_logits(features)[:, self.model.manifest.content_keywords]

    def _convolved(self, cells: Array, groups: Sequence[int]) -> Array:
        """The paper's network: its last layer's weights, laid over the map that it averages."""
        rows = np.array(self.model.manifest.content_keywords)[list(groups)]
        graph, weights = self._conv_head
        _, channels = graph(cells[None])
        return np.tensordot(weights[rows], channels[0], 1)

    @cached_property
    def _conv_head(self) -> tuple[Session, Array]:
        return self.model.conv_head()


def _is_mean(pooled: Array, cells: Array) -> bool:
    return len(pooled) == cells.shape[1] and float(unit(pooled) @ unit(cells.mean(0))) > 0.999


def _smooth(maps: Array) -> Array:
    """A Gaussian blur of square maps [N, S, S]."""
    places = np.arange(maps.shape[1])
    kernel = np.exp(-(((places[:, None] - places) / _SMOOTHING) ** 2) / 2)
    kernel /= kernel.sum(1, keepdims=True)
    return kernel @ maps @ kernel.T
