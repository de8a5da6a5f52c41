"""How far captions and features differ between this ONNX Runtime and another version.

    python benchmarks/steadiness.py PHOTOS VERSION [MODEL...]

It installs that version in a temporary folder, and describes the first 100 photos with each.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import measure

import zhcap
from zhcap.captioning.describer import Describer
from zhcap.captioning.inputs import gather
from zhcap.captioning.options import CaptionOptions
from zhcap.common.arrays import unit

COUNT = 100


def describe(folder: str, *models: str) -> dict:
    import onnxruntime

    captioner, photos = zhcap.load(models), gather(folder)[:COUNT]
    features = list(captioner.extractor.stream(photos))
    named = [(photo.name, own) for photo, own in zip(photos, features, strict=True)]
    figures = {"version": onnxruntime.__version__}
    for name, model in zip(models, captioner.models, strict=True):
        records = Describer([model], CaptionOptions(ocr=False)).records(named)
        figures[name] = {
            "captions": [record.caption for record in records],
            "keywords": [[keyword.word for keyword in record.keywords] for record in records],
            "pooled": [own[model.feature_specs.pooled].tolist() for own in features],
        }
    return figures


def compare(folder: str, version: str, *models: str) -> None:
    models = models or ("builtin",)
    command = sys.executable, __file__, "describe", folder, *models
    with tempfile.TemporaryDirectory() as other:
        pip = sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile"
        measure(*pip, "--target", other, f"onnxruntime=={version}")
        path = os.pathsep.join([other, str(Path(zhcap.__file__).parents[1])])
        runs = [json.loads(measure(*command, **how).output) for how in ({}, {"PYTHONPATH": path})]
    print(f"ONNX Runtime {runs[0]['version']} against {runs[1]['version']}\n")
    print("| Model | Same caption | Same first keyword | Keywords shared | Cosine: mean, least |")
    print("|---|---|---|---|---|")
    for model in models:
        ours, theirs = (run[model] for run in runs)
        same = np.mean(np.array(ours["captions"]) == theirs["captions"])
        pairs = list(zip(ours["keywords"], theirs["keywords"], strict=True))
        first = np.mean([a[:1] == b[:1] for a, b in pairs])
        shared = sum(len({*a} & {*b}) for a, b in pairs) / sum(len(a) for a, _ in pairs)
        cosines = (unit(np.array(ours["pooled"])) * unit(np.array(theirs["pooled"]))).sum(1)
        print(
            f"| {model} | {same:.0%} | {first:.0%} | {shared:.0%} "
            f"| {cosines.mean():.4f}, {cosines.min():.4f} |"
        )


if __name__ == "__main__":
    if sys.argv[1] == "describe":
        print(json.dumps(describe(*sys.argv[2:])))
    else:
        compare(*sys.argv[1:])
