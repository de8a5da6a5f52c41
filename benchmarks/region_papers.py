"""Train the region models, their ablations and the matchers, and print docs/regions.md's tables.

    python benchmarks/region_papers.py FLICKR8K_CN RUNS [JOBS]

It can be stopped and started again. JOBS runs train at once, which pays on a GPU or many cores.
"""

import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from runs import RESULTS, keep_captions, keep_json, print_table, trained, with_interval

import zhcap
from zhcap.parallel import cores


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
