"""The visual side of training: what the networks read for each item of a corpus."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zhcap.bridge import MAX_MEMORY, Bridge, photo_distribution, text_basis
from zhcap.config import BridgeSettings, Recipe
from zhcap.datasets.dataset import photo_files
from zhcap.runtime.sessions import Array
from zhcap.training.corpus import Corpus
from zhcap.training.processes import Processes
from zhcap.vision.cache import Rows
from zhcap.vision.encoders import open_encoder
from zhcap.vision.extraction import photo_features, text_features
from zhcap.vision.specs import EncoderSpec, View

_DRAWS = 4  # Imagined photos for each sentence.
_BLOCK = 512


class PhotoFeatures:
    """Photos alone, read from the cache as they are needed."""

    bridge: Bridge | None = None

    def __init__(
        self,
        corpus: Corpus,
        recipe: Recipe,
        encoder: EncoderSpec,
        keyword_encoder: EncoderSpec | None,
        processes: Processes,
    ) -> None:
        self.device = device = processes.device
        files = photo_files(corpus.photos)

        def extract(spec: EncoderSpec, view: View) -> Rows:
            place = "cpu" if device.type == "cpu" else str(device)
            return photo_features(
                open_encoder(spec, place, recipe.precision), files, view, processes.team
            )

        self.rows = extract(encoder, "pooled") if files else None
        self._cells = extract(keyword_encoder, "cells") if keyword_encoder else None

    def pooled(self, items: Array) -> Tensor:
        assert self.rows
        return torch.from_numpy(self.rows[items]).to(self.device)

    def for_keywords(self, items: Array) -> Tensor:
        if self._cells is None:
            return self.pooled(items)
        return torch.from_numpy(self._cells[items]).to(self.device)


class BridgedFeatures(PhotoFeatures):
    """Photos and sentences, both through a bridge: a new one, or a starting model's."""

    def __init__(
        self,
        corpus: Corpus,
        recipe: Recipe,
        encoder: EncoderSpec,
        processes: Processes,
        base: Bridge | None,
    ) -> None:
        super().__init__(corpus, recipe, encoder, None, processes)
        self._count = count = len(corpus.photos)
        texts = [sentence.captions[0] for sentence in corpus.sentences]
        parts = [self.rows, text_features(texts, processes.team) if texts else None]
        width = next(part.shape[1] for part in parts if part)
        photos, sentences = (
            normalize(torch.from_numpy(p[:])) if p else torch.zeros(0, width) for p in parts
        )

        remembered = corpus.train[corpus.train >= count] - count
        remembered = remembered[:: 1 + len(remembered) // MAX_MEMORY]
        splits = (photos[items[items < count]] for items in (corpus.train, corpus.val))
        state = (
            base.state_dict() if base else _new_state(recipe.bridge, sentences[remembered], *splits)
        )
        reduced = (sentences - state["text_mean"]) @ state["basis"]
        own_rows = torch.full((len(sentences),), -1)
        own_rows[remembered] = len(state["memory"]) + torch.arange(len(remembered))
        state["memory"] = torch.cat([state["memory"], reduced[remembered]])
        self.bridge = bridge = Bridge(base.settings if base else recipe.bridge, state)

        torch.manual_seed(recipe.seed)
        blocks = list(zip(reduced.split(_BLOCK), own_rows.split(_BLOCK), strict=True))
        draws = [
            torch.cat([bridge.stand_in(*block).half() for block in blocks]) for _ in range(_DRAWS)
        ]
        self._stand_ins = torch.stack(draws)
        if base:
            self._photos = torch.cat([bridge(block) for block in photos.split(_BLOCK)])
        else:
            self._photos = torch.cat([photos, torch.zeros(count, self._stand_ins.shape[2])], 1)

    def pooled(self, items: Array) -> Tensor:
        rows = torch.from_numpy(items)
        is_photo = rows < self._count
        features = torch.zeros(len(rows), self._photos.shape[1])
        features[is_photo] = self._photos[rows[is_photo]]
        sentences = rows[~is_photo] - self._count
        stand_ins = self._stand_ins[torch.randint(_DRAWS, sentences.shape), sentences]
        features[~is_photo, -stand_ins.shape[1] :] = stand_ins.float()
        return features.to(self.device)


def _new_state(
    settings: BridgeSettings, sentences: Tensor, train: Tensor, val: Tensor
) -> dict[str, Tensor]:
    text_mean, basis = text_basis(sentences, settings.width)
    photo_mean, whitening = photo_distribution(train)
    distances = ((val - photo_mean) @ whitening).norm(dim=1).numpy()
    limit = np.quantile(distances, settings.familiar_share) if len(train) and len(val) else -1
    return {
        "text_mean": text_mean,
        "basis": basis,
        "memory": torch.zeros(0, basis.shape[1]),
        "photo_mean": photo_mean,
        "whitening": whitening,
        "familiar_below": torch.tensor(float(limit)),
    }
