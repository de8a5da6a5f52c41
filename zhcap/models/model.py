"""A stored model, ready to run without torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from zhcap.files import StrPath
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
    shown: Array  # Those of the words that users see.


class Model:
    def __init__(self, folder: Path, vocabulary: StrPath | None = None) -> None:
        self.folder = folder
        self.manifest = manifest = read_manifest(folder)
        try:
            stored = safetensors.numpy.load_file(folder / "weights.safetensors")
            self._keywords, self._start, self._step = (
                Session(
                    folder / f"{graph}.onnx",
                    {
                        name: stored[name].astype(np.float32)
                        for name in manifest.graph_weights[graph]
                    },
                )
                for graph in ("keywords", "start", "step")
            )
        except Exception as error:  # The runtime's errors share no base class.
            raise damaged(folder) from error
        self.feeds = [Feed(manifest.encoder, "pooled")]
        self.feeds += [Feed(manifest.keyword_encoder, "cells")] if manifest.keyword_encoder else []
        self.shown_words = [manifest.keywords[index] for index in manifest.content_keywords]

    def stand_in(self, word: str) -> str | None:
        return None

    def look(self, batch: Mapping[Feed, Array]) -> Sight:
        logits = self._keywords(batch[self.feeds[-1]])[0]
        keywords = (1 + np.tanh(logits / 2)) / 2
        return Sight(batch[self.feeds[0]], keywords, keywords[:, self.manifest.content_keywords])

    def start(self, sight: Sight) -> Start:
        outputs = tuple(self._start(sight.pooled, sight.keywords))
        split = self.manifest.memory_size
        return Start(self._advance, outputs[:split], outputs[split:])

    def _advance(self, words: Array, memory: Arrays, state: Arrays) -> tuple[Array, Arrays]:
        scores, *new_state = self._step(words.astype(np.int64), *memory, *state)
        return scores, tuple(new_state)
