"""Turn a torch module into an ONNX graph whose weights stay in their safetensors file."""

import logging
import warnings
from collections.abc import Callable

import onnx
import onnxscript.optimizer
import torch
from onnx.external_data_helper import set_external_data
from torch import Tensor, nn

from zhcap.errors import ModelError, first_line
from zhcap.networks.backbones import ImageNetwork
from zhcap.specs import EncoderSpec


def export_graph(
    module: nn.Module,
    example: tuple[Tensor, ...],
    weight_name: Callable[[str], str] = str,
    any_batch: bool = True,
) -> tuple[onnx.ModelProto, dict[str, Tensor]]:
    """The graph without weights, and the weights that it asks for, by `weight_name`."""
    model = _trace(module, example, any_batch)
    graph, state = model.graph, module.state_dict()
    weights = [tensor for tensor in graph.initializer if tensor.name in state]
    constants = [tensor for tensor in graph.initializer if tensor.name not in state]

    # Declare the weights as inputs while optimising. Otherwise constant folding would replace
    # them with derived tensors that the checkpoint does not hold.
    del graph.initializer[:]
    graph.initializer.extend(constants)
    graph.input.extend(
        onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, list(tensor.dims))
        for tensor in weights
    )
    model = onnxscript.optimizer.optimize(model)
    graph = model.graph
    del graph.input[len(example) :]

    used = {name for node in graph.node for name in node.input}
    names = {tensor.name: weight_name(tensor.name) for tensor in weights if tensor.name in used}
    for tensor in weights:
        if tensor.name in names:
            set_external_data(tensor, "weights.safetensors")
            tensor.ClearField("raw_data")
            tensor.name = names[tensor.name]
            graph.initializer.append(tensor)
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    _drop_debug_information(graph)
    return model, {new: state[old] for old, new in names.items()}


def export_encoder(spec: EncoderSpec) -> tuple[onnx.ModelProto, dict[str, Tensor]]:
    """A pretrained image encoder, for one photo at a time."""
    example = torch.zeros(1, spec.size, spec.size, 3, dtype=torch.uint8)
    try:
        return export_graph(ImageNetwork(spec), (example,), any_batch=False)
    except torch.onnx.OnnxExporterError as error:
        reason = first_line(error.__cause__ or error)
        raise ModelError(
            f"{spec.source} cannot be exported ({reason}); choose another encoder"
        ) from error


def _trace(module: nn.Module, example: tuple[Tensor, ...], any_batch: bool) -> onnx.ModelProto:
    shapes = torch.export.ShapesCollection()
    for tensor in example:
        shapes[tensor] = {0: torch.export.Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            module.eval(),
            example,
            dynamic_shapes=shapes.dynamic_shapes(module, example) if any_batch else None,
            dynamo=True,
            optimize=False,
            opset_version=20,
            verbose=False,
        )
    assert program is not None
    return program.model_proto


def _drop_debug_information(graph: onnx.GraphProto) -> None:
    """The exporter records stack traces, with the paths of the machine that it ran on."""
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
