"""Open an encoder's runtime graph, building it on first use."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np

from zhcap.common import hub
from zhcap.common.files import ASSETS, atomic, cache_dir
from zhcap.common.progress import log
from zhcap.encoders.sessions import Session
from zhcap.errors import ModelError, require_extra
from zhcap.specs import EncoderSpec, Precision

_CHECKSUMS = "checksums.txt"


def open_graph(spec: EncoderSpec, precision: Precision, tower: str = "image") -> Session:
    folder = cache_dir("encoders") / spec.fingerprint(precision, tower)
    graph = folder / "graph.onnx"
    with suppress(Exception):  # Absent or damaged: either way it can be made again.
        return _open_verified(graph)
    from filelock import FileLock

    with FileLock(folder.with_suffix(".lock")):
        with suppress(Exception):  # Another process may have just made it.
            return _open_verified(graph)
        log.info("Preparing %s for this machine; this happens once.", spec.source)
        shutil.rmtree(folder, ignore_errors=True)
        with atomic(folder) as scratch:
            scratch.mkdir()
            _build(spec, precision, tower, scratch / graph.name)
            (scratch / _CHECKSUMS).write_text(_checksums(scratch))
    return Session(graph)


def _open_verified(graph: Path) -> Session:
    """The runtime accepts any bytes as weights, and would quietly give wrong features."""
    if graph.with_name(_CHECKSUMS).read_text() != _checksums(graph.parent):
        raise ModelError(f"{graph.parent} is damaged")
    return Session(graph)


def _checksums(folder: Path) -> str:
    """Each file's size and the sum of its 64-bit words, which runs at the speed of memory."""
    lines = []
    for file in (folder / "graph.onnx", folder / "weights.bin"):
        content = np.memmap(file, np.uint8, "r")
        tail = len(content) % 8
        words = content[: len(content) - tail].view(np.uint64)
        lines.append(f"{len(content)} {words.sum()} {content[words.nbytes :].sum()}\n")
    return "".join(lines)


def _build(spec: EncoderSpec, precision: Precision, tower: str, target: Path) -> None:
    import onnx
    from safetensors import safe_open

    from zhcap.encoders.prepare import prepare_graph

    if spec.shipped_name:
        model = onnx.load(ASSETS / f"{spec.shipped_name}-{tower}.onnx", load_external_data=False)
        checkpoint = hub.fetch_file(spec.source, "model.safetensors", spec.revision)
        with safe_open(checkpoint, "numpy") as stored:
            prepare_graph(model, stored.get_tensor, precision == "int8", target)
        return

    require_extra("train", f"The first use of {spec.source}", "torch", "timm", "transformers")
    from zhcap.networks.export import export_encoder

    model, weights = export_encoder(spec)
    prepare_graph(model, lambda name: weights[name].numpy(), False, target)
