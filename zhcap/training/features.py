"""The visual side of training: what the networks read for each item of a corpus."""

import msgspec
import numpy as np
import torch
from torch import Tensor

from zhcap.config import Recipe
from zhcap.datasets.dataset import photo_files
from zhcap.runtime.sessions import Array
from zhcap.training.corpus import Corpus
from zhcap.vision.cache import Rows
from zhcap.vision.encoders import open_encoder
from zhcap.vision.extraction import Team, photo_features
from zhcap.vision.specs import EncoderSpec, View


class TrainingFeatures:
    def __init__(
        self,
        corpus: Corpus,
        recipe: Recipe,
        encoder: EncoderSpec,
        keyword_encoder: EncoderSpec | None,
        device: torch.device,
        team: Team,
    ) -> None:
        self.device = device
        files = photo_files(corpus.photos)

        def extract(spec: EncoderSpec, view: View) -> Rows:
            place = "cpu" if device.type == "cpu" else str(device)
            return photo_features(open_encoder(spec, place, recipe.precision), files, view, team)

        self._pooled = extract(encoder, "pooled")
        self._cells = extract(keyword_encoder, "cells") if keyword_encoder else None

    def pooled(self, items: Array) -> Tensor:
        return torch.from_numpy(self._pooled[items]).to(self.device)

    def for_keywords(self, items: Array) -> Tensor:
        if self._cells is None:
            return self.pooled(items)
        return torch.from_numpy(self._cells[items]).to(self.device)
