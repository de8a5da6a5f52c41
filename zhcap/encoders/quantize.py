"""Rewrite an encoder's graph to multiply in 8-bit integers.

Two rules hold throughout. No scale depends on another photo, so neither does a result.
Weights use seven bits, because processors without VNNI add pairs of products in 16 bits:
2 × 255 × 63 fits there, and 2 × 255 × 127 saturates.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import NodeProto, helper

from zhcap.common.arrays import Array
from zhcap.encoders.rewriting import Rewriter, Weights

WEIGHT_LIMIT = 63
Ranges = Mapping[str, Sequence[float]]


def quantize_weight(weight: Array, least_scale: Array | float = 0.0) -> tuple[Array, Array]:
    """Integers, and one scale for each output channel (the first axis)."""
    scale = np.abs(weight).reshape(len(weight), -1).max(1).clip(1e-12) / WEIGHT_LIMIT
    scale = np.maximum(scale, least_scale)
    integers = np.rint(weight / scale.reshape(-1, *[1] * (weight.ndim - 1)))
    return integers.astype(np.int8), scale.astype(np.float32)


def quantize_transformer(model: onnx.ModelProto, weights: Weights) -> None:
    """Quantise the linear layers of every Transformer block, one token at a time.

    A few tokens carry activations a thousand times the rest. Dividing each token by its own
    largest value first keeps them from flattening the others, and needs no calibration photos.
    """
    new = Rewriter(model, "int8")
    last_axis, floor = new.constant(np.array([-1])), new.constant(np.float32(1e-6))
    scaled: dict[str, tuple[str, str]] = {}
    for node in model.graph.node:
        source = new.producer.get(node.input[1]) if node.op_type == "MatMul" else None
        if source is None or source.op_type != "Transpose" or ".layers." not in source.input[0]:
            new.nodes.append(node)
            continue
        tokens = node.input[0]
        if tokens not in scaled:
            peak = new.add("Max", new.add("ReduceMax", new.add("Abs", tokens), last_axis), floor)
            scaled[tokens] = new.add("Mul", tokens, new.add("Reciprocal", peak)), peak
        unit, peak = scaled[tokens]
        integers, scale = quantize_weight(weights(source.input[0]))
        operands = unit, new.constant(integers.T), new.constant(scale)
        product = new.add("DynamicQuantizeMatMul", *operands, domain="com.microsoft")
        new.add("Mul", product, peak, output=node.output[0])
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    new.finish()


def quantize_convolutions(model: onnx.ModelProto, weights: Weights, ranges: Ranges) -> None:
    """Quantise a network of convolutions with batch norm, given each activation's range.

    ONNX Runtime turns every dequantise → operator → quantise triple into one integer kernel.
    """
    new = Rewriter(model, "int8")
    rounded: dict[str, str] = {}
    steps: dict[str, np.float32] = {}
    for node in model.graph.node:
        if node.op_type == "BatchNormalization":
            convolution = new.producer[node.input[0]]
            weight, bias = _fold_batch_norm(weights(convolution.input[1]), node, weights)
            source = convolution.input[0]
            # A dead channel's weights are so small that its bias would overflow on their scale.
            integers, scale = quantize_weight(weight, np.abs(bias) / steps[source] / 2**30)
            bias_scale = scale * steps[source]
            pairs = (integers, scale), (np.rint(bias / bias_scale).astype(np.int32), bias_scale)
            operands = [new.add("DequantizeLinear", *map(new.constant, p), axis=0) for p in pairs]
            new.add("Conv", rounded[source], *operands, output=node.output[0])
            new.nodes[-1].attribute.extend(convolution.attribute)
        elif node.op_type != "Conv":
            node.input[:] = [rounded.get(name, name) for name in node.input]
            new.nodes.append(node)
        if (name := node.output[0]) in ranges:
            low, high = ranges[name]
            steps[name] = np.float32((high - low) / 255)
            grid = new.constant(steps[name]), new.constant(np.uint8(round(-low / steps[name])))
            rounded[name] = new.add(
                "DequantizeLinear", new.add("QuantizeLinear", name, *grid), *grid
            )
    new.finish()


def _fold_batch_norm(weight: Array, norm: NodeProto, weights: Weights) -> tuple[Array, Array]:
    gain, shift, mean, variance = map(weights, norm.input[1:])
    factor = gain / np.sqrt(variance + helper.get_node_attr_value(norm, "epsilon"))
    return weight * factor[:, None, None, None], shift - mean * factor
