"""Rebuild the weightless encoder graphs in zhcap/assets.

    python tools/export_encoders.py FLICKR8K_CN_FOLDER

Training photos set the ranges of Inception-v3's activations.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from zhcap.common.files import ASSETS
from zhcap.data.photos import read_pixels
from zhcap.encoders.sessions import Session
from zhcap.encoders.text_tower import LENGTH
from zhcap.networks.backbones import ImageNetwork, load_body
from zhcap.networks.export import export_graph
from zhcap.specs import INCEPTION, SIGLIP2

CALIBRATION_PHOTOS = 48


class TextTower(nn.Module):
    """Takes token embeddings, so that the 786 MB table stays out of the graph."""

    def __init__(self) -> None:
        super().__init__()
        self.body = load_body(SIGLIP2, "text_model")
        self.body.embeddings.token_embedding = None

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.body.encoder(tokens + self.body.embeddings.position_embedding.weight)
        return self.body.head(self.body.final_layer_norm(hidden.last_hidden_state[:, -1]))


def activation_ranges(
    model: onnx.ModelProto, weights: dict[str, Tensor], photos: list[Path]
) -> dict[str, list[float]]:
    nodes = model.graph.node
    names = [next(node for node in nodes if node.op_type == "Conv").input[0]]
    names += [
        n.output[0] for n in nodes if n.op_type in ("Relu", "MaxPool", "AveragePool", "Concat")
    ]
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.output[:]
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(probe, Path(folder) / "probe.onnx")
        session = Session(Path(folder) / "probe.onnx", {k: v.numpy() for k, v in weights.items()})
    pixels = (read_pixels(photo, INCEPTION.size, INCEPTION.resample) for photo in photos)
    peaks = [[value.max() for value in session(image[None])] for image in pixels]
    # Clipping the rare peak buys finer steps for everything else.
    highs = np.quantile(peaks, 0.75, axis=0)
    ranges = {name: [0.0, round(float(high), 4)] for name, high in zip(names, highs, strict=True)}
    ranges[names[0]] = [-1.0, 1.0]
    for node in nodes:
        if node.op_type == "MaxPool":  # It stays in integers only if its range does not change.
            ranges[node.output[0]] = ranges[node.input[0]]
    return ranges


def main(flickr: Path) -> None:
    def blank(size: int) -> Tensor:
        return torch.zeros(1, size, size, 3, dtype=torch.uint8)

    def export(name: str, module: nn.Module, example: Tensor, prefix: str) -> None:
        model, weights = export_graph(
            module, (example,), lambda key: prefix + key.removeprefix("body."), any_batch=False
        )
        if name == "inception-image":
            names = (flickr / "flickr8ktrain.txt").read_text().split()[:CALIBRATION_PHOTOS]
            photos = [flickr / "images" / f"{name}.jpg" for name in names]
            ranges = activation_ranges(model, weights, photos)
            onnx.helper.set_model_props(model, {"ranges": json.dumps(ranges)})
        onnx.save(model, ASSETS / f"{name}.onnx")

    export("siglip2-image", ImageNetwork(SIGLIP2), blank(SIGLIP2.size), "vision_model.")
    export("siglip2-text", TextTower(), torch.zeros(1, LENGTH, 768), "text_model.")
    export("inception-image", ImageNetwork(INCEPTION), blank(INCEPTION.size), "")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
