"""Turn trained networks into a model's files: ONNX graphs, and the weights that they share."""

from typing import NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn

from zhcap.common.arrays import Array
from zhcap.decoders.base import Decoder, Inputs, Tensors
from zhcap.models.manifest import WEIGHTS
from zhcap.networks.bridge import Bridge
from zhcap.networks.export import export_graph
from zhcap.networks.keyword_heads import ConvHead
from zhcap.networks.matcher import Matcher

Graphs = dict[str, tuple[nn.Module, Tensors]]  # Each with an example of its inputs.
_ROWS = 3  # The exporter fixes any dimension whose example has size 1.


class Exported(NamedTuple):
    files: dict[str, bytes]
    graph_weights: dict[str, list[str]]
    memory_size: int = 0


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


class _Part(nn.Module):
    """Gives a module's weights the names that they have in the whole model."""

    def __init__(self, name: str, module: nn.Module) -> None:
        super().__init__()
        self.add_module(name, module)

    def forward(self, *inputs: Tensor) -> object:
        return next(self.children())(*inputs)


class _WithChannels(nn.Module):
    def __init__(self, predictor: ConvHead) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, cells: Tensor) -> Tensors:
        return self.predictor.with_channels(cells)


def export_captioner(
    decoder: Decoder,
    predictor: nn.Module,
    example: Inputs,
    keyword_input: Tensor,
    bridge: Bridge | None = None,
) -> Exported:
    """`example` and `keyword_input` are what the two networks read for some photo."""
    predictor = predictor.cpu().eval()
    head = (
        _WithChannels(predictor)
        if isinstance(predictor, ConvHead)
        else _Part("predictor", predictor)
    )
    graphs: Graphs = {"keywords": (head, (_rows(keyword_input),))}
    parts = {"predictor": predictor}
    if bridge:
        parts["bridge"] = bridge
        graphs["bridge"] = _Part("bridge", bridge), (torch.ones(_ROWS, len(bridge.basis)),)
    return _export_with_decoder(decoder, example, parts, graphs)


def export_copying_captioner(
    decoder: Decoder,
    tagger: nn.Module,
    stand_in: nn.Module,
    example: Inputs,
    regions: int,
    table: Tensors,
) -> Exported:
    """The stand-in has no graph. It is stored for whoever trains on from this model."""
    width = table[0].shape[1]
    photos = torch.ones(_ROWS, width), torch.ones(_ROWS, regions, width + 4)
    head = _Part("predictor", tagger.cpu().eval()), (*photos, *(part.cpu() for part in table))
    parts = {"predictor": tagger, "stand_in": stand_in.cpu()}
    return _export_with_decoder(decoder, example, parts, {"keywords": head})


def _export_with_decoder(
    decoder: Decoder, example: Inputs, parts: dict[str, nn.Module], graphs: Graphs
) -> Exported:
    decoder = decoder.cpu().eval()
    inputs = tuple(_rows(part) for part in example if part is not None)
    with torch.no_grad():
        split = len(decoder.encode(Inputs(*inputs)))
        started = _Start(decoder)(*inputs)
    # Two hypotheses a photo: with equal sizes, the exporter would tie the two dimensions together.
    words, *state = (_rows(part, 2 * _ROWS) for part in (torch.zeros(1).long(), *started[split:]))
    graphs["start"] = _Start(decoder), inputs
    graphs["step"] = _Step(decoder, split), (words, *started[:split], *state)
    return _export(nn.ModuleDict({"decoder": decoder, **parts}), graphs)._replace(memory_size=split)


def export_matcher(
    matcher: Matcher,
    towers: nn.ModuleDict | None,
    regions: Tensor,
    words: tuple[Array, Array],
) -> Exported:
    parts = nn.ModuleDict(dict(matcher.named_children()) | dict(towers or {})).cpu().eval()
    tokens, real = (_rows(torch.from_numpy(part), _ROWS + 1) for part in words)
    examples: dict[str, Tensors] = {
        "photos": (_rows(regions),),
        "text": (tokens.float() if tokens.ndim > 2 else tokens, real),
    }
    with torch.no_grad():
        states, whole = matcher.text(*examples["text"])
        sentences = states.flatten(0, 1), torch.arange(real.numel()) // real.shape[1], whole
        examples["compare"] = *matcher.photos(*examples["photos"]), *sentences
    for name in towers or {}:
        examples[name] = (_rows(parts.get_buffer(f"{name}.standardize.spread")[None]),)
    graphs: Graphs = {name: (_Part(name, parts[name]), inputs) for name, inputs in examples.items()}
    return _export(parts, graphs)


def _rows(example: Tensor, count: int = _ROWS) -> Tensor:
    return example[:1].cpu().repeat_interleave(count, 0)


def _export(parts: nn.Module, graphs: Graphs) -> Exported:
    files, graph_weights = {}, {}
    for name, (module, arguments) in graphs.items():
        graph, weights = export_graph(module, arguments)
        files[f"{name}.onnx"], graph_weights[name] = graph.SerializeToString(), list(weights)
    files[WEIGHTS] = safetensors.torch.save({k: _stored(v) for k, v in parts.state_dict().items()})
    return Exported(files, graph_weights)


def _stored(value: Tensor) -> Tensor:
    """Matrices take half the room in half precision, with no loss that captions show."""
    return (value.half() if value.ndim > 1 and value.is_floating_point() else value).contiguous()
