"""Text encoders that run on torch: SigLIP 2's tower for a GPU, and BERT-like word encoders."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import torch

from zhcap.common.arrays import Array
from zhcap.common.parallel import batched
from zhcap.networks.backbones import load_body, model_files
from zhcap.specs import SIGLIP2, EncoderSpec

_BATCH_SIZE = 256


def embed_sentences(sentences: Iterable[list[int]], device: str) -> Iterator[Array]:
    """SigLIP 2's embedding of each padded row of tokens, in half precision."""
    network = load_body(SIGLIP2, "text_model").to(device)
    for batch in batched(sentences, _BATCH_SIZE):
        tokens = torch.tensor(batch, device=device)
        with torch.inference_mode(), torch.autocast(tokens.device.type, torch.float16):
            embeddings = network(tokens).pooler_output
        yield from embeddings.half().cpu().numpy()


class WordEncoder:
    """A text → the state of each of its tokens [spec.size, D], padded with rows of zeros."""

    def __init__(self, spec: EncoderSpec, device: str) -> None:
        self.spec, self.device, self.fingerprint = spec, device, spec.fingerprint("words")

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        from transformers import AutoTokenizer

        network = load_body(self.spec, "text_model").to(self.device)
        return AutoTokenizer.from_pretrained(model_files(self.spec)), network

    def encode(self, texts: Iterable[str]) -> Iterator[Array]:
        # Texts of like length share a batch, which halves the work that padding takes.
        for chunk in batched(texts, 8 * _BATCH_SIZE):
            states: dict[str, Array] = {}
            for batch in batched(sorted(chunk, key=len), _BATCH_SIZE // 4):
                states.update(zip(batch, self._states(batch), strict=True))
            yield from (states[text] for text in chunk)

    def _states(self, texts: list[str]) -> Array:
        tokenizer, network = self._parts
        tokens = tokenizer(
            texts, padding=True, truncation=True, max_length=self.spec.size, return_tensors="pt"
        ).to(self.device)
        with torch.inference_mode():
            states = network(**tokens).last_hidden_state * tokens.attention_mask[:, :, None]
            states = torch.nn.functional.pad(states, (0, 0, 0, self.spec.size - states.shape[1]))
        return states.half().cpu().numpy()
