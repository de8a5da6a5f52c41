"""Measure `zhcap serve` under 32 clients against `zhcap caption` on a folder. Needs GNU time.

    python benchmarks/serving.py PHOTOS [--photos 200] [--requests 2000] [--model builtin]

The clients send the folder's first photos over and over. Run it on an idle machine.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import httpx
from measure import ZHCAP, machine, measure, served

CLIENTS = 32
PARTS = 5  # Of the run, for each of which memory is reported.


def folder_run(photos: list[Path], model: str) -> tuple[dict[str, object], float]:
    """Each photo's record, and the photos a second with start-up left out."""
    caption = [*ZHCAP, "caption", "--model", model, "--format", "jsonl"]
    start_up = measure(*caption, photos[0], repeat=3)
    whole = measure(*caption, photos[0].parent)
    records = {record["image"]: record for record in map(json.loads, whole.output.splitlines())}
    return records, (len(photos) - 1) / (whole.seconds - start_up.seconds)


def served_run(requests: list[Path], model: str) -> tuple[list[object], float, list[float]]:
    """Each answer, the photos a second, and the server's resident megabytes after each answer."""
    with served("--model", model) as (url, server):
        client = httpx.Client(base_url=url, timeout=300, trust_env=False)

        def ask(photo: Path) -> tuple[object, float]:
            answer = client.post("/api/caption", files={"image": (str(photo), photo.read_bytes())})
            return answer.json(), server.memory_info().rss / 2**20

        started = time.perf_counter()
        with client, ThreadPoolExecutor(CLIENTS) as pool:
            answers, memory = zip(*pool.map(ask, requests), strict=True)
        return list(answers), len(requests) / (time.perf_counter() - started), list(memory)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=200)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--model", default="builtin")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sources = sorted(given.folder.glob("*.jpg"))[: given.photos]
        photos = [Path(shutil.copy(source, folder)) for source in sources]
        records, folder_rate = folder_run(photos, given.model)
        requests = list(islice(cycle(photos), given.requests))
        answers, rate, memory = served_run(requests, given.model)
    equal = sum(a == records[str(photo)] for a, photo in zip(answers, requests, strict=True))
    ends = [len(memory) * part // PARTS for part in range(PARTS + 1)]
    peaks = [f"{max(memory[ends[part] : ends[part + 1]]):,.0f}" for part in range(PARTS)]
    print(f"{machine()}; {given.model}; {CLIENTS} clients\n\n| Measure | Result |\n|---|---|")
    print(f"| Answers equal to the command's | {equal:,} of {len(answers):,} |")
    print(f"| Photos a second | {rate:.1f}, {rate / folder_rate:.0%} of the folder run's |")
    print(f"| Most resident memory in each {ends[1]:,} requests, MB | {', '.join(peaks)} |")
    sys.exit(equal < len(answers))


if __name__ == "__main__":
    main()
