"""Join a graph with its weights, once, and keep the result in the cache."""

import json
import shutil
from pathlib import Path

import onnx
from onnx import numpy_helper
from onnx.external_data_helper import set_external_data

from zhcap.encoders.pooling import fold_pooling_query
from zhcap.encoders.quantize import quantize_convolutions, quantize_transformer
from zhcap.encoders.rewriting import Weights

_SMALLEST_EXTERNAL_BYTES = 1024


def prepare_graph(model: onnx.ModelProto, weights: Weights, int8: bool, target: Path) -> None:
    if int8:
        notes = {entry.key: entry.value for entry in model.metadata_props}
        if "ranges" in notes:
            quantize_convolutions(model, weights, json.loads(notes["ranges"]))
        else:
            fold_pooling_query(model, weights)
            quantize_transformer(model, weights)
    for tensor in model.graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            tensor.CopyFrom(numpy_helper.from_array(weights(tensor.name), tensor.name))
        # The runtime maps a separate weights file instead of parsing it, and so starts sooner.
        # `save_as_external_data` would do this, but refuses a name that the working folder has.
        if len(tensor.raw_data) >= _SMALLEST_EXTERNAL_BYTES:
            set_external_data(tensor, "weights.bin")
    onnx.save(model, target)
    # onnx makes the weights private, but one user may prepare a cache for others.
    shutil.copymode(target, target.with_name("weights.bin"))
