"""SigLIP 2's text tower, which puts words and sentences in the same space as its photos."""

from collections.abc import Iterable, Iterator

import numpy as np

from zhcap import hub
from zhcap.parallel import thread_map
from zhcap.runtime.sessions import Array
from zhcap.vision.graphs import open_graph
from zhcap.vision.specs import SIGLIP2

LENGTH = 64  # The tower reads its padding, so any other length gives other embeddings.
FINGERPRINT = SIGLIP2.fingerprint("int8", "text")


def embed_texts(texts: Iterable[str]) -> Iterator[Array]:
    from safetensors import safe_open
    from sentencepiece import SentencePieceProcessor

    checkpoint, tokenizer = (
        hub.fetch_file(SIGLIP2.source, name, SIGLIP2.revision)
        for name in ("model.safetensors", "tokenizer.model")
    )
    pieces = SentencePieceProcessor(model_proto=tokenizer.read_bytes())
    session = open_graph(SIGLIP2, "int8", "text")
    with safe_open(checkpoint, "numpy") as stored:
        # Most of the tower is this table, of which a text needs a few rows.
        table = stored.get_slice("text_model.embeddings.token_embedding.weight")

        def embed(text: str) -> Array:
            ids = pieces.encode(text.lower().rstrip("。.！!？? "))[: LENGTH - 1]
            ids += [pieces.eos_id()] + [pieces.pad_id()] * (LENGTH - 1 - len(ids))
            rows = {token: table[token : token + 1][0] for token in set(ids)}
            embedding: Array = session(np.stack([rows[token] for token in ids])[None])[0][0]
            return embedding.astype(np.float16)

        yield from thread_map(embed, texts)
