"""A stored model, ready to run without torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from zhcap.common.arrays import Array, sigmoid
from zhcap.common.files import StrPath
from zhcap.encoders.features import FeatureSpec
from zhcap.encoders.sessions import Session
from zhcap.errors import ModelError, UsageError
from zhcap.generation.stepper import Arrays, Start
from zhcap.keywords.open_vocabulary import ConceptTable, Evidence, OpenVocabulary, read_own_words
from zhcap.models.manifest import WEIGHTS, MatcherManifest, open_graphs, read_manifest
from zhcap.models.migrations import keywords_with_channels


class Encoded(NamedTuple):
    """What a model makes of a batch of photos before it writes."""

    embedding: Array  # The encoder's own.
    pooled: Array  # As the decoder reads it.
    regions: Array | None
    keywords: Array  # The probabilities that the decoder reads.
    shown: Array  # Those that users see, one for each group of `Model.synonyms`.
    evidence: Evidence | None = None


class Model:
    def __init__(self, folder: Path, vocabulary: StrPath | None = None) -> None:
        self.folder = folder
        manifest = read_manifest(folder)
        if isinstance(manifest, MatcherManifest):
            raise ModelError(f"{folder} is a matcher; use it with: zhcap search --matcher")
        self.manifest = manifest
        self.feature_specs, self._graphs = manifest.feature_specs, open_graphs(folder, manifest)

        self.open_vocabulary = None
        self.synonyms = [[manifest.keywords[index]] for index in manifest.content_keywords]
        if manifest.open_vocabulary:
            table = ConceptTable.load(folder)
            if vocabulary:
                table.add_own_words(read_own_words(Path(vocabulary)))
            self.open_vocabulary = OpenVocabulary(
                table, manifest.keywords, manifest.tag_rates, manifest.open_vocabulary
            )
            self.synonyms = [concept.words for concept in table.concepts]
        elif vocabulary:
            raise UsageError(
                f"{folder} has no open vocabulary; use --vocabulary with --model builtin"
            )
        self.group_of = {
            w: i for i, words in reversed(list(enumerate(self.synonyms))) for w in words
        }

    def encode(self, batch: Mapping[FeatureSpec, Array]) -> Encoded:
        feature_specs = self.feature_specs
        photos = pooled = batch[feature_specs.pooled]
        regions = batch[feature_specs.regions] if feature_specs.regions else None
        if self.manifest.bridge:
            (pooled,) = self._graphs["bridge"](photos)
        logits, *_ = self._graphs["keywords"](
            batch[feature_specs.keyword_cells] if feature_specs.keyword_cells else pooled
        )
        keywords = sigmoid(logits)
        if not self.open_vocabulary:
            return Encoded(
                photos, pooled, regions, keywords, keywords[:, self.manifest.content_keywords]
            )
        familiar = np.asarray(pooled[:, : photos.shape[1]].any(1))
        evidence = self.open_vocabulary.weigh(photos, keywords, familiar)
        return Encoded(photos, pooled, regions, keywords, evidence.probability, evidence)

    def keyword_logits(self, features: Array) -> Array:
        """What a linear keyword head makes of features [N, D], taken for whole photos."""
        if self.manifest.bridge:
            (features,) = self._graphs["bridge"](features)
        return self._graphs["keywords"](features)[0]

    def conv_head(self) -> tuple[Session, Array]:
        """A convolutional keyword head: its graph of (logits, channels), and its last layer."""
        stored = safetensors.numpy.load_file(self.folder / WEIGHTS)
        names, graph = self.manifest.graph_weights["keywords"], self._graphs["keywords"]
        if self.manifest.format < 3:
            weights = {name: stored[name].astype(np.float32) for name in names}
            graph = keywords_with_channels(self.folder, weights)
        return graph, stored["predictor.classify.weight"].astype(np.float32)

    def start(self, encoded: Encoded) -> Start:
        inputs = (x for x in (encoded.pooled, encoded.keywords, encoded.regions) if x is not None)
        outputs = tuple(self._graphs["start"](*inputs))
        split = self.manifest.memory_size
        return Start(self._advance, outputs[:split], outputs[split:])

    def _advance(self, words: Array, memory: Arrays, state: Arrays) -> tuple[Array, Arrays]:
        scores, *new_state = self._graphs["step"](words.astype(np.int64), *memory, *state)
        return scores, tuple(new_state)
