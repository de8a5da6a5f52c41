"""Sentences as the matcher's text side reads them, in training and afterwards."""

from collections.abc import Sequence

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.parallel import SINGLE_PROCESS, ProcessGroup
from zhcap.encoders.extraction import text_features
from zhcap.errors import require_extra
from zhcap.specs import MOST_TOKENS, EncoderSpec
from zhcap.text.tokenizers import get_tokenizer
from zhcap.text.vocabulary import UNKNOWN, Vocabulary, training_tokens


class Words:
    """Indexing gives token numbers [S, T] or states [S, T, C], and which places are real."""

    def __init__(
        self,
        texts: Sequence[str],
        tokenizer: str,
        vocabulary: Vocabulary,
        encoder: EncoderSpec | None,
        device: str = "cpu",
        process_group: ProcessGroup = SINGLE_PROCESS,
    ) -> None:
        self._states = None
        if encoder:
            require_extra("train", f"Reading words with {encoder.source}", "torch", "transformers")
            from zhcap.networks.text_encoders import WordEncoder

            self._states = text_features(texts, process_group, WordEncoder(encoder, device))
            self.size = self._states.shape[-1]
            return
        self.size = len(vocabulary.words)
        self._tokens = np.zeros((len(texts), MOST_TOKENS), np.int64)
        for row, text in enumerate(texts):
            tokens = vocabulary.encode(training_tokens(text, get_tokenizer(tokenizer))) or [UNKNOWN]
            self._tokens[row, : len(tokens)] = tokens[:MOST_TOKENS]

    def __getitem__(self, rows: Array | slice) -> tuple[Array, Array]:
        if self._states:
            states = self._states.stored(rows)
            return states, np.asarray(states[:, :, :16].any(2))
        return self._tokens[rows], self._tokens[rows] > 0
