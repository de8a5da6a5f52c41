"""SigLIP 2's image encoder in other runtimes, writing no captions. Prints figures as JSON.

    python benchmarks/peers.py NAME WEIGHTS PHOTO...

Each imports its libraries itself, because that is part of what is timed, and because OpenVINO
has an environment of its own, without zhcap. WEIGHTS is the float32 graph, or OpenVINO's file.
"""

import json
import os
import sys
import time

import numpy as np
from PIL import Image

HUB_NAME = "google/siglip2-base-patch16-224"
BATCH_SIZE = 8


def decode(photo: str) -> np.ndarray:
    """At full size and then scaled down, as transformers' and Immich's preprocessing do."""
    with Image.open(photo) as image:
        return np.asarray(image.convert("RGB").resize((224, 224), Image.Resampling.BILINEAR))


def torch_bfloat16(_: str):
    import torch
    from transformers import SiglipVisionModel

    model = SiglipVisionModel.from_pretrained(HUB_NAME, dtype=torch.bfloat16).eval()

    def encode(pixels):
        images = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2) / 127.5 - 1
        with torch.inference_mode():
            return list(model(images.to(model.dtype)).pooler_output.float().numpy())

    return encode


def onnx_float32(weights: str):
    """As Immich runs it: every optimisation on, and one photo at a time."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(weights)
    return lambda pixels: [session.run(None, {"pixels": each[None]})[0][0] for each in pixels]


def openvino_int8(weights: str):
    import openvino

    model = openvino.compile_model(weights, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
    queue = openvino.AsyncInferQueue(model)

    def encode(pixels):
        results = [None] * len(pixels)

        def keep(request, row):
            results[row] = request.get_output_tensor(0).data[0].copy()

        queue.set_callback(keep)
        for row, each in enumerate(pixels):
            queue.start_async([each[None].copy()], row)
        queue.wait_all()
        return results

    return encode


def zhcap_int8(_: str):
    from zhcap.common.parallel import thread_map
    from zhcap.encoders.graphs import open_graph
    from zhcap.specs import SIGLIP2

    session = open_graph(SIGLIP2, "int8")
    return lambda pixels: list(thread_map(lambda each: session(each[None])[0][0], pixels))


def quantize(graph: str, target: str, *photos: str) -> None:
    """OpenVINO's recipe for Transformers: static ranges, after SmoothQuant."""
    import nncf
    import openvino

    calibration = nncf.Dataset([decode(photo)[None].copy() for photo in photos])
    model = nncf.quantize(
        openvino.Core().read_model(graph),
        calibration,
        model_type=nncf.ModelType.TRANSFORMER,
        subset_size=len(photos),
    )
    openvino.save_model(model, target)


def run(name: str, weights: str, *photos: str) -> None:
    """The seconds for each photo, in decoding and in the network, and the embeddings."""
    encode, embeddings = globals()[name](weights), []
    encode([np.zeros((224, 224, 3), np.uint8)])
    spent = np.zeros(2)
    for first in range(0, len(photos), BATCH_SIZE):
        started = time.perf_counter()
        pixels = list(map(decode, photos[first : first + BATCH_SIZE]))
        decoded = time.perf_counter()
        embeddings += encode(pixels)
        spent += decoded - started, time.perf_counter() - decoded
    figures = dict(zip(("decoding", "network"), spent / len(photos), strict=True))
    print(json.dumps(figures | {"embeddings": np.array(embeddings).tolist()}))


if __name__ == "__main__":
    quantize(*sys.argv[2:]) if sys.argv[1] == "quantize" else run(*sys.argv[1:])
