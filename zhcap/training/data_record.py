"""What a run was started on. Weights mean nothing under another vocabulary or other splits."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from zhcap.common.files import write_bytes
from zhcap.common.progress import log
from zhcap.errors import DataError
from zhcap.models.manifest import Manifest
from zhcap.training.corpus import Corpus


def require_same_data(
    path: Path, corpus: Corpus, photo_digests: Sequence[bytes], base: Manifest | None
) -> None:
    """Record the data at `path` on a run's first start, and compare with that on each later one."""
    examples = corpus.photos + corpus.sentences
    parts = {
        "captions": [[example.captions, example.tags] for example in examples],
        "splits": [example.split for example in examples],
        "photos": photo_digests,
        "words": [corpus.vocabulary.words, corpus.keywords],
        "starting model": base and base.checksums,
    }
    now = {name: hashlib.sha256(msgspec.json.encode(v)).hexdigest() for name, v in parts.items()}
    if not path.exists():
        if any(file.stem != "bridge" for file in path.parent.glob("*.safetensors")):
            log.warning("This run has no record of its data, so zhcap takes it to be unchanged.")
        write_bytes(path, msgspec.json.encode(now))
        return
    try:
        then = msgspec.json.decode(path.read_bytes(), type=dict[str, str])
    except msgspec.DecodeError as error:
        raise DataError(f"{path} is damaged; delete it if the data has not changed") from error
    if changed := [name for name in now if then.get(name) != now[name]]:
        raise DataError(
            f"the data has changed since this run began (in: {', '.join(changed)}); "
            "put it back, or start a new run with another --out"
        )
