"""Train the region models, their ablations and the matchers, and print their tables.

    python benchmarks/region_papers.py FLICKR8K_CN RUNS [JOBS]

It can be stopped and started again. JOBS runs train at once; one for each core is quickest.
With JOBS 0 it trains nothing, and prints the tables from benchmarks/results.
"""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from runs import RESULTS, keep_captions, keep_json, print_captioners, print_table, trained

import zhcap
from zhcap.common.arrays import unit
from zhcap.common.parallel import cores
from zhcap.data.dataset import load_dataset, photo_files
from zhcap.encoders.extraction import photo_features, text_features
from zhcap.encoders.image import Encoder
from zhcap.encoders.text_tower import spaced
from zhcap.evaluation.metrics.recall import ranks, recalls
from zhcap.specs import SIGLIP2

ARCHS = ["updown", "image-transformer", "sparse-geometry", "spatial-correlation", "mled"]
# Each table's first row is its baseline.
TABLES = {
    "The five models": {"CNIC-HC": "cnic-hc-siglip2"} | {a: f"{a}-siglip2" for a in ARCHS},
    "Sparse geometric attention": {
        "ImageTF": "image-transformer-small-siglip2",
        "ImageTF_CR": "sparse-geometry-dense-siglip2",
        "ImageTF_CR_P, keeping 0.3": "sparse-geometry-keep30-siglip2",
        "ImageTF_CR_P, keeping 0.4": "sparse-geometry-keep40-siglip2",
        "ImageTF_CR_P, keeping 0.5": "sparse-geometry-small-siglip2",
        "ImageTF_CR_P, keeping 0.6": "sparse-geometry-keep60-siglip2",
        "ImageTF_CR_P, keeping 0.7": "sparse-geometry-keep70-siglip2",
    },
    "Sparse geometric attention, on DETR's boxes": {
        "ImageTF_CR_P on the grid": "sparse-geometry-small-siglip2",
        "ImageTF": "image-transformer-detector-siglip2",
        "ImageTF_CR": "sparse-geometry-dense-detector-siglip2",
        "ImageTF_CR_P": "sparse-geometry-detector-siglip2",
    },
    "Spatial-correlation attention": {
        "Up-Down": "updown-small-siglip2",
        "Up-Down, another seed": "updown-small-siglip2-seed1",
        "add / one": "spatial-correlation-small-siglip2",
        "concat / one": "spatial-correlation-concat-siglip2",
        "add / plain softmax": "spatial-correlation-softmax-siglip2",
        "no boxes / one": "spatial-correlation-no-boxes-siglip2",
        "Up-Down on Inception-v3": "updown-small-inception",
    },
    "MLED": {
        "SLED": "mled-sled-siglip2",
        "MLED": "mled-small-siglip2",
        "MLED-NF, unbalanced": "mled-nf-siglip2",
        "MLED, unbalanced": "mled-unbalanced-siglip2",
    },
    "Keywords": {
        "Spatial correlation": "spatial-correlation-small-siglip2",
        "With keywords": "spatial-correlation-small-keywords-siglip2",
    },
}
# Without MLED and CNIC, the ensemble is better on validation data.
ENSEMBLE, MEMBERS = "regions-ensemble-siglip2", [f"{arch}-siglip2" for arch in ARCHS[:4]]
TOWERS = {
    "SigLIP 2's two towers": "towers-siglip2",
    "The same, with spaces between words": "towers-spaced-siglip2",
}
MATCHERS = {
    "Without weight control": "matcher-mean-siglip2",
    "Without weight optimisation": "matcher-unnormalized-siglip2",
    "The paper's matcher": "matcher-controlled-siglip2",
    "With BERT's words": "matcher-bert-siglip2",
    "On DETR's boxes": "matcher-detector-siglip2",
    "The paper's matcher, mixed with the tuned towers": "matcher-siglip2",
    "The same, with BERT's words": "matcher-bert-towers-siglip2",
}


def finish(recipe: str, data: Path, runs: Path) -> None:
    """Train, then keep the test results, and last the validation score that marks it done."""
    if (runs / recipe / "validation.json").exists():
        return
    model = trained(recipe, data, runs)
    if recipe.startswith("matcher"):
        keep_json(RESULTS / "retrieval" / f"{recipe}.json", zhcap.evaluate(model, data=data))
        score = json.loads((model / "summary.json").read_bytes())["recalls"]["rsum"]
    else:
        keep_captions(recipe, [model], data)
        score = zhcap.evaluate(model, "val", data=data).cider
    keep_json(model / "validation.json", score)


def train_all(data: Path, runs: Path, jobs: int) -> None:
    recipes = dict.fromkeys(r for table in (*TABLES.values(), MATCHERS) for r in table.values())
    os.environ["OMP_NUM_THREADS"] = str(max(1, cores() // jobs))
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        list(pool.map(partial(finish, data=data, runs=runs), recipes))
    keep_captions(ENSEMBLE, [runs / name for name in MEMBERS], data, ensemble="average")
    keep_towers(data)


def keep_towers(data: Path) -> None:
    examples = load_dataset(data).split("test")
    photos = unit(photo_features(Encoder(SIGLIP2), photo_files(examples))[:])
    photo_of = np.repeat(range(len(examples)), [len(e.captions) for e in examples])
    for name, rewrite in zip(TOWERS.values(), (str, spaced), strict=True):
        texts = unit(text_features([rewrite(text) for e in examples for text in e.captions])[:])
        found = recalls(*ranks([photos @ texts.T], photo_of, len(examples)))
        keep_json(RESULTS / "retrieval" / f"{name}.json", found)


def print_matchers() -> None:
    cells = []
    for label, name in (TOWERS | MATCHERS).items():
        found = json.loads((RESULTS / "retrieval" / f"{name}.json").read_bytes())
        ways = (found[way].values() for way in ("sentence_to_photo", "photo_to_sentence"))
        figures = (" / ".join(f"{recall:.1f}" for recall in way) for way in ways)
        cells.append([label, *figures, f"{found['rsum']:.1f}"])
    print_table("Retrieval", ["Model", "Sentence to photo", "Photo to sentence", "Sum"], cells)


def main(data: Path, runs: Path, jobs: int) -> None:
    if jobs:
        train_all(data, runs, jobs)
    for title, rows in TABLES.items():
        print_captioners(title, rows, data)
    print_captioners("The best system", {"Up-Down": "updown-siglip2", "Ensemble": ENSEMBLE}, data)
    print_matchers()


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 1)
