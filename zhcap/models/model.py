"""A stored model, ready to run without torch."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from zhcap.common.arrays import Array, sigmoid
from zhcap.encoders.features import FeatureSpec
from zhcap.encoders.sessions import Session
from zhcap.errors import UsageError
from zhcap.generation.consensus import Consensus
from zhcap.generation.stepper import Arrays, Start
from zhcap.keywords.concept_table import ConceptTable
from zhcap.keywords.open_vocabulary import OpenVocabulary
from zhcap.keywords.renaming import rename
from zhcap.keywords.slots import Slot
from zhcap.keywords.steering import UNSTEERED, Steering, excluded_concepts
from zhcap.models.manifest import WEIGHTS, CaptionerManifest, open_graphs
from zhcap.models.migrations import keywords_with_channels
from zhcap.text.grammar import is_searchable


class Encoded(NamedTuple):
    """What a model makes of a batch of photos before it writes."""

    embedding: Array  # The encoder's own.
    pooled: Array  # As the decoder reads it.
    regions: Array | None
    keywords: Array  # The probabilities that the decoder reads.
    shown: Array  # Those that users see, one for each group of `Model.synonyms`.
    synonym: Array | None = None  # Which word of each group to show, if not the first.
    slots: list[list[Slot]] | None = None  # What a decoder that copies keywords is offered.
    detailed: Array | None = None  # Whether it was asked for a long caption.

    def of(self, row: int) -> "Encoded":
        """A batch of that photo alone."""
        return Encoded._make(None if field is None else field[row : row + 1] for field in self)


class Model:
    def __init__(self, folder: Path, manifest: CaptionerManifest, own_words: Sequence[str]) -> None:
        self.folder, self.manifest = folder, manifest
        self.feature_specs, self._graphs = manifest.feature_specs, open_graphs(folder, manifest)
        self.consensus = Consensus.load(folder) if manifest.consensus else None
        self.table: ConceptTable | None = None
        self.synonyms = [[manifest.keywords[index]] for index in manifest.content_keywords]
        if manifest.tagger or manifest.open_vocabulary:
            self.table = ConceptTable.load(folder).with_own_words(own_words)
            self.synonyms = [concept.words for concept in self.table.concepts]
        elif own_words:
            raise UsageError(
                f"{folder} has no open vocabulary; use --vocabulary with --model builtin"
            )
        self.group_of = {
            w: i for i, words in reversed(list(enumerate(self.synonyms))) for w in words
        }
        self._open_vocabulary = None
        if self.table and manifest.open_vocabulary:
            self._open_vocabulary = OpenVocabulary(
                self.table, manifest.keywords, manifest.tag_rates, manifest.open_vocabulary
            )

    @cached_property
    def searchable(self) -> Array:
        """Which groups of synonyms may be shown as keywords."""
        kinds = [c.kind for c in self.table.concepts] if self.table else [""] * len(self.synonyms)
        pairs = zip(kinds, self.synonyms, strict=True)
        return np.array([bool(kind) or is_searchable(words[0]) for kind, words in pairs], bool)

    def encode(self, batch: Mapping[FeatureSpec, Array], steering: Steering = UNSTEERED) -> Encoded:
        feature_specs = self.feature_specs
        photos = pooled = batch[feature_specs.pooled]
        regions = batch[feature_specs.regions] if feature_specs.regions else None
        if self.manifest.bridge:
            (pooled,) = self._graphs["bridge"](photos)
        logits, *_ = self._graphs["keywords"](
            batch[feature_specs.keyword_cells] if feature_specs.keyword_cells else pooled
        )
        keywords = sigmoid(logits)
        if not self._open_vocabulary:
            shown = keywords[:, self.manifest.content_keywords]
            return Encoded(photos, pooled, regions, keywords, shown)
        familiar = np.asarray(pooled[:, : photos.shape[1]].any(1))
        found = self._open_vocabulary.weigh(photos, keywords, familiar)
        return Encoded(photos, pooled, regions, keywords, *found)

    def spell(self, encoded: Encoded, row: int, words: list[str], steering: Steering) -> list[str]:
        """The words of a caption, from those of the decoder's vocabulary."""
        if not self._open_vocabulary:
            return words
        allowed = encoded.shown[row].copy()
        allowed[excluded_concepts(self._open_vocabulary.table.lexicon, steering.exclude)] = 0
        return rename(
            self._open_vocabulary, words, encoded.embedding[row], allowed, steering.include
        )

    def clumsiness(self, words: Sequence[str]) -> float:
        """What a spelt caption loses in rank, for faults that the search cannot see."""
        return 0.0

    def confidence(self, encoded: Encoded, row: int, words: Sequence[str], score: float) -> float:
        """The geometric mean of the keyword probabilities of a caption's content words."""
        groups = sorted({self.group_of[word] for word in words if word in self.group_of})
        return (
            float(np.exp(np.log(encoded.shown[row, groups].clip(1e-6)).mean())) if groups else 0.0
        )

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
