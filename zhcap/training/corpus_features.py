"""The visual side of training: what the networks read for each item of a corpus."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn.functional import normalize

from zhcap.common.arrays import Array
from zhcap.common.files import write_bytes
from zhcap.config import BridgeSettings, Recipe
from zhcap.encoders.extraction import text_features
from zhcap.encoders.features import FeatureExtractor, FeatureSpec, FeatureSpecs
from zhcap.encoders.text_tower import open_text_tower
from zhcap.networks.bridge import MAX_MEMORY, Bridge, photo_distribution, text_basis
from zhcap.training.corpus import Corpus
from zhcap.training.processes import Processes

_DRAWS = 4  # Imagined photos for each sentence.
_BLOCK = 512
_MEASURED_PHOTOS = 500  # For their regions.


class CorpusFeatures:
    """Photos alone, read from the cache as they are needed."""

    bridge: Bridge | None = None

    def __init__(
        self, corpus: Corpus, recipe: Recipe, specs: FeatureSpecs, processes: Processes
    ) -> None:
        self.device, self._feature_specs = processes.device, specs
        extractor = FeatureExtractor(specs.at(recipe.precision), processes.place)
        self._rows = (
            extractor.cached(corpus.photos, processes.process_group) if corpus.photos else {}
        )

    @property
    def photo_digests(self) -> list[bytes]:
        return list(self._rows[self._feature_specs.pooled].keys) if self._rows else []

    def _read(self, feature_spec: FeatureSpec, items: Array) -> Tensor:
        return torch.from_numpy(self._rows[feature_spec].stored(items)).to(self.device).float()

    def pooled(self, items: Array) -> Tensor:
        return self._read(self._feature_specs.pooled, items)

    def for_keywords(self, items: Array) -> Tensor:
        cells = self._feature_specs.keyword_cells
        return self._read(cells, items) if cells else self.pooled(items)

    def regions(self, items: Array) -> Tensor | None:
        return (
            self._read(self._feature_specs.regions, items) if self._feature_specs.regions else None
        )

    def samples(self, items: Array) -> tuple[Tensor, Tensor | None]:
        """Enough pooled features and regions to measure their statistics."""
        regions = self.regions(spread(items, _MEASURED_PHOTOS))
        return self.pooled(spread(items)).cpu(), None if regions is None else regions.cpu()


def spread(items: Array, count: int = 20_000) -> Array:
    """At most `count` of the items, evenly spaced."""
    return items[:: 1 + (len(items) - 1) // count or 1]


class BridgedFeatures(CorpusFeatures):
    """Photos and sentences, both through a bridge: a starting model's, or a new one.

    A new one is stored at `kept`, since another device's embeddings would turn some of its axes
    round, and a run may be resumed there.
    """

    def __init__(
        self,
        corpus: Corpus,
        recipe: Recipe,
        specs: FeatureSpecs,
        processes: Processes,
        base: Bridge | None,
        kept: Path,
    ) -> None:
        super().__init__(corpus, recipe, specs, processes)
        self._count = count = len(corpus.photos)
        settings = base.settings if base else recipe.bridge
        texts = [sentence.captions[0] for sentence in corpus.sentences]
        tower = open_text_tower(processes.place)
        parts = [
            self._rows.get(self._feature_specs.pooled),
            text_features(texts, processes.process_group, tower) if texts else None,
        ]
        width = next(part.shape[1] for part in parts if part)
        photos, sentences = (
            normalize(torch.from_numpy(p[:])) if p else torch.zeros(0, width) for p in parts
        )

        remembered = corpus.train[corpus.train >= count] - count
        remembered = remembered[:: 1 + len(remembered) // MAX_MEMORY]
        splits = (photos[items[items < count]] for items in (corpus.train, corpus.val))
        if base or kept.exists():
            state = base.state_dict() if base else safetensors.torch.load(kept.read_bytes())
        else:
            state = _new_state(settings, sentences[remembered], *splits)
            if processes.is_main:
                write_bytes(kept, safetensors.torch.save(state))
        reduced = (sentences - state["text_mean"]) @ state["basis"]
        own_rows = torch.full((len(sentences),), -1)
        own_rows[remembered] = len(state["memory"]) + torch.arange(len(remembered))
        state["memory"] = torch.cat([state["memory"], reduced[remembered]])
        self.bridge = bridge = Bridge(settings, state)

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
        "whitening": whitening.contiguous(),
        "familiar_below": torch.tensor(float(limit)),
    }
