"""SigLIP 2's text tower, which puts words and sentences in the same space as its photos."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.parallel import thread_map
from zhcap.encoders.graphs import open_graph, prepared_graph
from zhcap.encoders.sessions import Session
from zhcap.pretrained import SIGLIP2_WEIGHTS, tower_tensors
from zhcap.specs import SIGLIP2
from zhcap.text.forms import HAN, normalize
from zhcap.text.tokenizers import get_tokenizer

LENGTH = 64  # The tower has no padding mask, so this length must be the one it trained with.


def spaced(text: str) -> str:
    """Chinese with spaces between its words, which the tower matches with photos far better."""
    return " ".join(get_tokenizer("jieba").split(text)) if HAN.search(text) else normalize(text)


class TextEncoder(Protocol):
    fingerprint: str

    def encode(self, texts: Iterable[str]) -> Iterator[Array]: ...


class TextTower:
    """On the CPU, without torch. Nothing is loaded until a text needs it."""

    fingerprint = SIGLIP2.fingerprint("int8", "text")

    @cached_property
    def pieces(self) -> Any:
        from sentencepiece import SentencePieceProcessor

        return SentencePieceProcessor(model_proto=SIGLIP2_WEIGHTS.content("tokenizer"))

    @cached_property
    def _table(self) -> Array:
        """The token embeddings, read from disk by row, since they are most of the tower's size."""
        return SIGLIP2_WEIGHTS.tensors("tokens")["text_model.embeddings.token_embedding.weight"]

    def prepare(self) -> None:
        """Download whatever a text would need, and load nothing."""
        prepared_graph(SIGLIP2, "int8", "text")
        SIGLIP2_WEIGHTS.keep("header", "tokens", "tokenizer")

    @cached_property
    def _session(self) -> Session:
        return open_graph(SIGLIP2, "int8", "text")

    def tokens(self, text: str) -> list[int]:
        tokens: list[int] = self.pieces.encode(text.lower().rstrip("。.！!？? "))
        return tokens

    def padded(self, text: str) -> list[int]:
        tokens = [*self.tokens(text)[: LENGTH - 1], self.pieces.eos_id()]
        return tokens + [self.pieces.pad_id()] * (LENGTH - len(tokens))

    def embed(self, text: str) -> Array:
        (embeddings,) = self._session(self._table[self.padded(text)][None])
        return embeddings[0].astype(np.float16)

    def encode(self, texts: Iterable[str]) -> Iterator[Array]:
        _ = self._session, self._table, self.pieces  # Loaded once, before the threads start.
        return thread_map(self.embed, texts)


class TorchTextTower(TextTower):
    """On a GPU."""

    fingerprint = SIGLIP2.fingerprint("float16", "text")

    def __init__(self, device: str) -> None:
        self.device = device

    def prepare(self) -> None:
        tower_tensors(SIGLIP2, "text")
        super().prepare()  # A search's one query stays on the CPU.

    def encode(self, texts: Iterable[str]) -> Iterator[Array]:
        from zhcap.networks.text_encoders import embed_sentences

        return embed_sentences(map(self.padded, texts), self.device)


def open_text_tower(device: str = "cpu") -> TextTower:
    return TextTower() if device == "cpu" else TorchTextTower(device)
