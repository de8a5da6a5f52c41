"""Write trained networks as a model folder, with graphs exported from their torch definitions."""

import zlib
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path

import msgspec
import safetensors.torch
import torch
from torch import Tensor, nn

from zhcap.bridge import Bridge
from zhcap.decoders.base import Decoder, Inputs, Tensors
from zhcap.files import write_bytes
from zhcap.models.manifest import MANIFEST, Manifest
from zhcap.runtime.export import export_graph


class _Start(nn.Module):
    def __init__(self, decoder: Decoder) -> None:
        super().__init__()
        self.decoder = decoder

    def forward(self, *inputs: Tensor) -> Tensors:
        memory = self.decoder.encode(Inputs(*inputs))
        return tuple(part.clone() for part in (*memory, *self.decoder.begin(memory)))


class _Step(nn.Module):
    def __init__(self, decoder: Decoder, memory_size: int) -> None:
        super().__init__()
        self.decoder, self.memory_size = decoder, memory_size

    def forward(self, *inputs: Tensor) -> Tensors:
        word, *rest = inputs
        memory, state = tuple(rest[: self.memory_size]), tuple(rest[self.memory_size :])
        logits, state = self.decoder.step(word, memory, state)
        return logits.log_softmax(-1), *state


def save_model(
    folder: Path,
    manifest: Manifest,
    decoder: Decoder,
    predictor: nn.Module,
    keyword_input: tuple[int, ...],
    bridge: Bridge | None,
    extra_files: Mapping[str, bytes] | None = None,
) -> None:
    """The manifest is written last: until it is there, the folder is not a model."""
    decoder, predictor = decoder.cpu().eval(), predictor.cpu().eval()
    rows = 3  # The exporter would take a batch of one for a constant.
    inputs = Inputs(
        torch.zeros(rows, decoder.sizes.pooled), torch.zeros(rows, decoder.sizes.keywords)
    )
    with torch.no_grad():
        manifest.memory_size = len(decoder.encode(inputs))
        started = _Start(decoder)(*inputs)
    graphs: dict[str, tuple[nn.Module, Tensors]] = {
        "keywords": (
            nn.Sequential(OrderedDict(predictor=predictor)),
            (torch.zeros(rows, *keyword_input),),
        ),
        "start": (_Start(decoder), tuple(inputs)),
        "step": (_Step(decoder, manifest.memory_size), (torch.zeros(rows).long(), *started)),
    }
    parts = nn.ModuleDict({"decoder": decoder, "predictor": predictor})
    if bridge:
        parts["bridge"] = bridge
        example = torch.ones(rows, len(bridge.basis))
        graphs["bridge"] = nn.Sequential(OrderedDict(bridge=bridge)), (example,)
    files = dict(extra_files or {})
    for name, (module, arguments) in graphs.items():
        graph, weights = export_graph(module, arguments)
        manifest.graph_weights[name] = list(weights)
        files[f"{name}.onnx"] = graph.SerializeToString()
    state = parts.state_dict()
    files["weights.safetensors"] = safetensors.torch.save({k: _stored(v) for k, v in state.items()})
    for name, content in files.items():
        write_bytes(folder / name, content)
    manifest.checksums = {name: zlib.crc32(content) for name, content in files.items()}
    write_bytes(folder / MANIFEST, msgspec.json.encode(manifest))


def _stored(value: Tensor) -> Tensor:
    """Matrices take half the room in half precision, with no loss that captions show."""
    return (value.half() if value.ndim > 1 and value.is_floating_point() else value).contiguous()
