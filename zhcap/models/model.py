"""A stored model, ready to run without torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zhcap.errors import ModelError, UsageError
from zhcap.features.feeds import Feed
from zhcap.files import StrPath
from zhcap.keywords.open_vocabulary import (
    ConceptTable,
    Evidence,
    OpenVocabulary,
    read_own_words,
    sigmoid,
)
from zhcap.models.manifest import open_graphs, read_manifest
from zhcap.runtime.sessions import Array
from zhcap.search.stepper import Arrays, Start


class Sight(NamedTuple):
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
        self.manifest = manifest = read_manifest(folder)
        if manifest.matcher:
            raise ModelError(f"{folder} is a matcher; use it with: zhcap search --matcher")
        self.feeds, self._graphs = manifest.feeds, open_graphs(folder, manifest)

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

    def look(self, batch: Mapping[Feed, Array]) -> Sight:
        feeds = self.feeds
        photos = pooled = batch[feeds.pooled]
        regions = batch[feeds.regions] if feeds.regions else None
        if self.manifest.bridge:
            (pooled,) = self._graphs["bridge"](photos)
        (logits,) = self._graphs["keywords"](
            batch[feeds.keyword_cells] if feeds.keyword_cells else pooled
        )
        keywords = sigmoid(logits)
        if not self.open_vocabulary:
            return Sight(
                photos, pooled, regions, keywords, keywords[:, self.manifest.content_keywords]
            )
        familiar = np.asarray(pooled[:, : photos.shape[1]].any(1))
        evidence = self.open_vocabulary.weigh(photos, keywords, familiar)
        return Sight(photos, pooled, regions, keywords, evidence.probability, evidence)

    def keyword_logits(self, features: Array) -> Array:
        """What a linear keyword head makes of features [N, D], taken for whole photos."""
        if self.manifest.bridge:
            (features,) = self._graphs["bridge"](features)
        return self._graphs["keywords"](features)[0]

    def start(self, sight: Sight) -> Start:
        inputs = (x for x in (sight.pooled, sight.keywords, sight.regions) if x is not None)
        outputs = tuple(self._graphs["start"](*inputs))
        split = self.manifest.memory_size
        return Start(self._advance, outputs[:split], outputs[split:])

    def _advance(self, words: Array, memory: Arrays, state: Arrays) -> tuple[Array, Arrays]:
        scores, *new_state = self._graphs["step"](words.astype(np.int64), *memory, *state)
        return scores, tuple(new_state)
