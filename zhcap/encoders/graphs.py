"""Open an encoder's runtime graph, building it on first use."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.files import ASSETS, atomic, cache_dir
from zhcap.common.progress import log
from zhcap.encoders.sessions import Session
from zhcap.errors import require_extra
from zhcap.pretrained import CHECKPOINTS, KEPT_PARTS
from zhcap.specs import SIGLIP2, EncoderSpec, Precision

_CHECKSUMS = "checksums.txt"
# Graphs that have been made faster. Their features are the same, so those stay cached.
_EDITIONS = {(SIGLIP2, "int8", "image"): ["folded pooling"]}


def open_graph(spec: EncoderSpec, precision: Precision, tower: str = "image") -> Session:
    return Session(prepared_graph(spec, precision, tower))


def prepared_graph(spec: EncoderSpec, precision: Precision, tower: str = "image") -> Path:
    edition = _EDITIONS.get((spec, precision, tower), [])
    folder = cache_dir("encoders") / spec.fingerprint(precision, tower, *edition)
    graph = folder / "graph.onnx"
    if _is_intact(folder):
        return graph
    from filelock import FileLock

    with FileLock(folder.with_suffix(".lock")):
        if _is_intact(folder):  # Another process has just made it.
            return graph
        for stale in (folder, *folder.parent.glob(f".{folder.name}.*.partial")):
            shutil.rmtree(stale, ignore_errors=True)
        with _graph_and_weights(spec, tower) as (model, weights), atomic(folder) as scratch:
            from zhcap.encoders.prepare import prepare_graph

            log.info("Preparing %s; this happens once.", spec.source)
            scratch.mkdir()
            prepare_graph(model, weights.__getitem__, precision == "int8", scratch / graph.name)
            (scratch / _CHECKSUMS).write_text(_checksums(scratch))
    return graph


def _is_intact(folder: Path) -> bool:
    """The runtime accepts any bytes as weights, and would quietly give wrong features."""
    try:
        return (folder / _CHECKSUMS).read_text() == _checksums(folder)
    except (OSError, ValueError):
        return False


def _checksums(folder: Path) -> str:
    """Each file's size and the sum of its 64-bit words, which runs at the speed of memory."""
    lines = []
    for file in (folder / "graph.onnx", folder / "weights.bin"):
        content = np.memmap(file, np.uint8, "r")
        tail = len(content) % 8
        words = content[: len(content) - tail].view(np.uint64)
        lines.append(f"{len(content)} {words.sum()} {content[words.nbytes :].sum()}\n")
    return "".join(lines)


@contextmanager
def _graph_and_weights(spec: EncoderSpec, tower: str) -> Iterator[tuple[Any, dict[str, Array]]]:
    import onnx

    if spec.shipped_name:
        model = onnx.load(ASSETS / f"{spec.shipped_name}-{tower}.onnx", load_external_data=False)
        with CHECKPOINTS[spec].borrow(tower, KEPT_PARTS.get((spec, tower), [])) as tensors:
            yield model, tensors
        return

    require_extra("train", f"The first use of {spec.source}", "torch", "timm", "transformers")
    from zhcap.networks.export import export_encoder

    model, weights = export_encoder(spec)
    yield model, {name: weight.numpy() for name, weight in weights.items()}
