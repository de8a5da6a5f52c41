"""Parts of zhcap that no command runs alone. Each prints its figures as JSON.

python benchmarks/parts.py NAME ARGUMENT...
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np

import zhcap

# Multiply-adds, times two, in SigLIP 2's 12 blocks on 196 patches, its stem and its pooling head.
SIGLIP_OPERATIONS = 2 * 196 * (12 * (12 * 768**2 + 2 * 196 * 768) + 3 * 768**2)


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def extract(*photos: str) -> None:
    from zhcap.encoders.extraction import photo_features
    from zhcap.encoders.image import Encoder
    from zhcap.specs import INCEPTION

    photo_features(Encoder(INCEPTION), {photo: Path(photo) for photo in photos})


def python(*photos: str) -> dict[str, float]:
    """Through the Python interface, with the model already loaded."""
    captioner = zhcap.load("builtin")
    captioner.caption(photos[0])
    return {
        "one": float(
            np.median([seconds(lambda p=photo: captioner.caption(p)) for photo in photos[:7]])
        ),
        "each": seconds(lambda: captioner.caption(photos)) / len(photos),
    }


def limit(*photos: str) -> dict[str, float]:
    """The encoder alone, beside the best matrix products that this machine gives, in Gop/s."""
    from onnx import TensorProto, helper, numpy_helper, save

    from zhcap.common.parallel import thread_map
    from zhcap.data.photos import read_pixels
    from zhcap.encoders.graphs import open_graph
    from zhcap.encoders.sessions import Session
    from zhcap.specs import SIGLIP2

    pixels, encoder = [read_pixels(Path(p), 224)[None] for p in photos], open_graph(SIGLIP2, "int8")
    encoder(pixels[0])
    each = seconds(lambda: list(thread_map(encoder, pixels))) / len(pixels)

    side = 2048
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["a", "b"], ["c"])],
        "product",
        [helper.make_tensor_value_info("a", TensorProto.UINT8, [side, side])],
        [helper.make_tensor_value_info("c", TensorProto.INT32, [side, side])],
        [numpy_helper.from_array(np.ones((side, side), np.int8), "b")],
    )
    with tempfile.TemporaryDirectory() as folder:
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
        save(model, Path(folder, "product.onnx"))
        product = Session(Path(folder, "product.onnx"))
    integers, floats = np.ones((side, side), np.uint8), np.ones((side, side), np.float32)
    return {
        "each": each,
        "encoder": SIGLIP_OPERATIONS / each / 1e9,
        "int8": 2 * side**3 / min(seconds(lambda: product(integers)) for _ in range(8)) / 1e9,
        "float32": 2 * side**3 / min(seconds(lambda: floats @ floats) for _ in range(8)) / 1e9,
    }


def beam(name: str, *photos: str) -> dict[str, float]:
    """Photos a second through a model's search, in a batch and one at a time."""
    from zhcap.captioning.describer import Describer
    from zhcap.captioning.inputs import gather
    from zhcap.captioning.options import CaptionOptions
    from zhcap.common.parallel import batched
    from zhcap.encoders.features import stack

    captioner = zhcap.load(name)
    (model,), (generator,) = (
        captioner.models,
        Describer(captioner.models, CaptionOptions()).generators,
    )
    features = list(captioner.extractor.stream(gather(photos)))
    features *= 512 // len(features)

    def rate(size: int) -> float:
        encodings = [model.encode(stack(batch)) for batch in batched(features, size)]
        return len(features) / seconds(
            lambda: [generator.generate(model.start(s), ()) for s in encodings]
        )

    return {"batched": rate(128), "single": rate(1)}


def training(data: str) -> dict[str, float]:
    """Captions a second for the default CNIC-HC: zhcap's loop, and a textbook one."""
    import torch

    from zhcap.config import Recipe, Schedule
    from zhcap.decoders.base import Inputs, Sizes
    from zhcap.decoders.cnic import Cnic, CnicSettings
    from zhcap.training.corpus import load_corpus
    from zhcap.training.loop import fit
    from zhcap.training.objectives import CaptionLoss
    from zhcap.training.processes import Processes

    corpus = load_corpus(Recipe(data=data), None)
    sizes = Sizes(2048, len(corpus.keywords), len(corpus.vocabulary.words))
    given = [torch.rand(len(corpus.photos), width) for width in sizes[:2]]
    model, items = Cnic(CnicSettings(), sizes), corpus.train[:2560]
    objective = CaptionLoss(model, lambda rows, _: Inputs(*(x[rows] for x in given)), corpus, 0)
    pairs = [(item, torch.tensor([0, *c, 0])) for item in items for c in objective.captions[item]]
    optimizer, accelerator = torch.optim.AdamW(model.parameters()), Processes("cpu").accelerator

    def textbook() -> None:
        model.train()
        for batch in torch.randperm(len(pairs)).split(5 * Schedule().batch_size):
            rows, captions = zip(*(pairs[index] for index in batch), strict=True)
            words = torch.nn.utils.rnn.pad_sequence(captions, padding_value=-100)
            state, logits = model.encode(Inputs(*(x[list(rows)] for x in given))), []
            for word in words[:-1]:
                scores, state = model.step(word.clamp(min=0), (), state)
                logits.append(scores)
            torch.nn.functional.cross_entropy(torch.cat(logits), words[1:].flatten()).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            optimizer.zero_grad()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "captioner.safetensors")
        ours = seconds(
            lambda: fit(objective, items, corpus.val[:1], Schedule(epochs=1), 0, accelerator, path)
        )
    return {"zhcap": len(pairs) / ours, "textbook": len(pairs) / seconds(textbook)}


def self_critical(name: str, data: str) -> dict[str, float]:
    """The seconds of a self-critical step, and of its reward, over 20 steps."""
    from zhcap.training import self_critical, stages

    spent, reward, fit = {"reward": 0.0}, self_critical.Reward.__call__, stages.fit

    def timed_reward(*arguments: object) -> object:
        started = time.perf_counter()
        rewards = reward(*arguments)
        spent["reward"] += (time.perf_counter() - started) / 20
        return rewards

    def timed_fit(objective, train, val, schedule, *rest):
        if isinstance(objective, self_critical.SelfCritical):
            # The loop would shrink the batches of so short an epoch.
            with patch("zhcap.training.loop._LEAST_STEPS", 20):
                few = train[: 20 * schedule.batch_size], val[:1]
                spent["step"] = seconds(lambda: fit(objective, *few, schedule, *rest)) / 20
            raise StopIteration
        return fit(objective, train, val, schedule, *rest)

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(self_critical.Reward, "__call__", timed_reward),
        patch.object(stages, "fit", timed_fit),
        suppress(StopIteration),
    ):
        settings = {"train.epochs": 1, "keywords.folds": 0}
        zhcap.train(data, init=name, scst=True, out=folder, settings=settings)
    return spent


def first_run(model: str, photo: str) -> dict[str, float]:
    """The megabytes that TLS connections deliver during a caption. Run it with empty caches."""
    import ssl

    received, read = [], ssl.SSLSocket.read

    def counted(*arguments):
        result = read(*arguments)
        received.append(result if isinstance(result, int) else len(result))
        return result

    ssl.SSLSocket.read = counted
    assert zhcap.load(model).caption(photo)[0].caption
    return {"fetched": sum(received) / 1e6}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
