"""ONNX Runtime sessions, set up the same way for every graph."""

from collections.abc import Mapping
from pathlib import Path

import onnxruntime as ort

from zhcap.common.arrays import Array
from zhcap.common.parallel import cores


class Session:
    """A graph that is called like a function. `weights` fills one that was stored without any."""

    def __init__(self, graph: Path, weights: Mapping[str, Array] | None = None) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = cores()
        options.log_severity_level = 4
        # No spin-waiting: photos run in parallel, and idle threads would take their CPU time.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if weights:
            values = [ort.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
            options.add_external_initializers(list(weights), values)
        self._session = ort.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        self._inputs = [value.name for value in self._session.get_inputs()]

    def __call__(self, *arrays: Array) -> list[Array]:
        outputs: list[Array] = self._session.run(None, dict(zip(self._inputs, arrays, strict=True)))
        return outputs
