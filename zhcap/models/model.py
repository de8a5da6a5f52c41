"""A stored model, ready to run without torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from zhcap.errors import UsageError
from zhcap.files import StrPath
from zhcap.keywords.open_vocabulary import (
    ConceptTable,
    Evidence,
    OpenVocabulary,
    read_own_words,
    sigmoid,
)
from zhcap.models.manifest import damaged, read_manifest
from zhcap.runtime.sessions import Array, Session
from zhcap.search.stepper import Arrays, Start
from zhcap.vision.specs import EncoderSpec, View


class Feed(NamedTuple):
    """One kind of features that a model reads."""

    encoder: EncoderSpec
    view: View


class Sight(NamedTuple):
    """What a model makes of a batch of photos before it writes."""

    pooled: Array
    keywords: Array  # The probabilities that the decoder reads.
    shown: Array  # Those that users see, one for each group of `Model.synonyms`.
    evidence: Evidence | None = None


class Model:
    def __init__(self, folder: Path, vocabulary: StrPath | None = None) -> None:
        self.manifest = manifest = read_manifest(folder)
        self.feeds = [Feed(manifest.encoder, "pooled")]
        self.feeds += [Feed(manifest.keyword_encoder, "cells")] if manifest.keyword_encoder else []
        try:
            stored = safetensors.numpy.load_file(folder / "weights.safetensors")
            self._graphs = {
                graph: Session(
                    folder / f"{graph}.onnx", {n: stored[n].astype(np.float32) for n in names}
                )
                for graph, names in manifest.graph_weights.items()
            }
        except Exception as error:  # The runtime's errors share no base class.
            raise damaged(folder) from error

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
        photos = pooled = batch[self.feeds[0]]
        if self.manifest.bridge:
            (pooled,) = self._graphs["bridge"](photos)
        (logits,) = self._graphs["keywords"](batch[self.feeds[1]] if self.feeds[1:] else pooled)
        keywords = sigmoid(logits)
        if not self.open_vocabulary:
            return Sight(pooled, keywords, keywords[:, self.manifest.content_keywords])
        familiar = np.asarray(pooled[:, : photos.shape[1]].any(1))
        evidence = self.open_vocabulary.weigh(photos, keywords, familiar)
        return Sight(pooled, keywords, evidence.probability, evidence)

    def start(self, sight: Sight) -> Start:
        outputs = tuple(self._graphs["start"](sight.pooled, sight.keywords))
        split = self.manifest.memory_size
        return Start(self._advance, outputs[:split], outputs[split:])

    def _advance(self, words: Array, memory: Arrays, state: Arrays) -> tuple[Array, Arrays]:
        scores, *new_state = self._graphs["step"](words.astype(np.int64), *memory, *state)
        return scores, tuple(new_state)
