"""Bring what an earlier release stored up to today's model format, in memory."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

from zhcap.common.arrays import Array
from zhcap.encoders.sessions import Session


def keywords_with_channels(folder: Path, weights: Mapping[str, Array]) -> Session:
    """Formats 1 and 2: a convolutional keyword graph lacks the output that heat maps read."""
    import onnx

    network = onnx.load(folder / "keywords.onnx", load_external_data=False)
    *_, averaging = (node for node in network.graph.node if node.op_type == "ReduceMean")
    network.graph.output.add(name=averaging.input[0])
    with tempfile.TemporaryDirectory() as scratch:
        graph = Path(scratch, "keywords.onnx")
        graph.write_bytes(network.SerializeToString())
        return Session(graph, weights)
