"""A stored matcher, ready to run without torch."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.parallel import thread_map
from zhcap.encoders.cache import Rows
from zhcap.encoders.extraction import text_features
from zhcap.encoders.features import FeatureSpec
from zhcap.encoders.text_tower import open_text_tower, spaced
from zhcap.encoders.words import Words
from zhcap.errors import ModelError
from zhcap.models.manifest import MatcherManifest, open_graphs, read_manifest
from zhcap.specs import Precision

# Small enough for a block's word-by-region products to stay in the processor's cache.
_PHOTOS, _SENTENCES = 8, 32


class StoredMatcher:
    def __init__(
        self, folder: Path, device: str = "cpu", precision: Precision | None = None
    ) -> None:
        manifest = read_manifest(folder)
        if not isinstance(manifest, MatcherManifest):
            raise ModelError(f"{folder} is a captioner; train a matcher with --arch matcher")
        self.folder, self.name, self.manifest = folder, str(folder), manifest
        self.precision = precision or manifest.precision
        self.feature_specs, self.device, self.share = (
            manifest.feature_specs,
            device,
            manifest.matcher.share,
        )
        self._graphs, self._tower = open_graphs(folder, manifest), open_text_tower(device)

    def scores(self, features: Mapping[FeatureSpec, Rows], texts: Sequence[str]) -> Iterator[Array]:
        """Blocks [photos, a few sentences]."""
        graphs, manifest = self._graphs, self.manifest
        assert self.feature_specs.regions
        regions = features[self.feature_specs.regions]
        photos = [
            graphs["photos"](regions[first : first + _PHOTOS])
            for first in range(0, len(regions), _PHOTOS)
        ]
        words = Words(
            texts, manifest.tokenizer, manifest.vocabulary, manifest.word_encoder, self.device
        )
        if "photo_tower" in graphs:
            (tuned,) = graphs["photo_tower"](features[self.feature_specs.pooled][:])
            embeddings = text_features(list(map(spaced, texts)), encoder=self._tower)

        def score(first: int) -> Array:
            rows = slice(first, first + _SENTENCES)
            tokens, real = words[rows]
            states, whole = graphs["text"](
                tokens.astype(np.float32) if tokens.ndim > 2 else tokens, real
            )
            sentences = states[real], real.nonzero()[0], whole
            block = np.concatenate([graphs["compare"](*some, *sentences)[0] for some in photos])
            if "photo_tower" not in graphs:
                return block
            cosines = tuned @ graphs["text_tower"](embeddings[rows])[0].T
            return np.asarray(self.share * block + (1 - self.share) * cosines)

        return thread_map(score, range(0, len(texts), _SENTENCES))
