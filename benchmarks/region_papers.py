"""Train the region models, their ablations and the matchers, and print their tables.

    python benchmarks/region_papers.py FLICKR8K_CN RUNS [JOBS]

It can be stopped and started again. JOBS runs train at once, which pays on a GPU or many cores.
With JOBS 0 it trains nothing, and prints the tables from benchmarks/results.
"""

import json
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from runs import RESULTS, keep_captions, keep_json, print_table, trained, with_interval

import zhcap
from zhcap.parallel import cores

ARCHS = ["updown", "image-transformer", "sparse-geometry", "spatial-correlation", "mled"]
# Each table's first row is its baseline.
TABLES = {
    "The five models": [f"{arch}-siglip2" for arch in ARCHS],
}
MATCHERS: list[str] = []
VALIDATION = RESULTS / "validation"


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
