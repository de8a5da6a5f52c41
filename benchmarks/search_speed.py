"""Time indexing and searching. Needs GNU time, and an idle machine.

    python benchmarks/search_speed.py DATA [ROW...]

DATA holds flickr8k-cn/. Rows: indexing, reindexing, cold, 100000 and 1000000 (or any other number
of synthetic entries). A million take 1.5 GB in the temporary folder.
"""

import json
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from measure import ZHCAP, Run, machine, measure

QUERIES = [
    "雪地里的两只狗",
    "一个穿红色衣服的小女孩在草地上奔跑",
    "桌子上的披萨",
    "a man on a bike",
]
_PHOTOS = 100


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def cost(run: Run) -> str:
    return f"{run.seconds:.2f} s, {run.megabytes:,.0f} MB"


def synthetic_index(folder: Path, count: int, photos: list[Path] | None = None) -> str:
    """Random vectors and tags, under made-up names or real ones. A tenth have 20 lines of text."""
    import numpy as np

    from zhcap.keywords.lexicon import shipped_lexicon
    from zhcap.retrieval.changes import identified, stat_file
    from zhcap.retrieval.store import Content, File, Notes, Store
    from zhcap.retrieval.tags import pack_tags
    from zhcap.retrieval.vectors import WIDTH, pack_vector

    random, names = np.random.default_rng(0), [c.name for c in shipped_lexicon().concepts]
    keywords = "[" + ",".join(['{"word":"草地","probability":0.512}'] * 5) + "]"
    tags = [pack_tags(random.random(len(names))) for _ in range(500)]
    pages = [
        json.dumps(["的".join(random.choice(names, 3)) for _ in range(20)]) for _ in range(500)
    ]
    folder.mkdir()
    with closing(Store(folder, create=True)) as store, store.transaction(writing=True):
        for number in range(count):
            name = f"/photos/{names[number // 200 % len(names)]}/IMG_{number:07}.jpg"
            file = File(name.encode(), b"/", number, 0, bytes(32))
            vector = pack_vector(random.standard_normal(WIDTH, np.float32), 0)
            file = identified(stat_file(photos[number])) if photos else file
            text = None if number % 10 else pages[number // 10 % 500]
            content = Content(
                "一只狗在草地上奔跑。", keywords, vector, "", tags[number % 500], 0, text
            )
            store.put(file, content, Notes(taken=20240101, sidecars=""))
    return f"--index={folder}"


def indexing(images: Path, scratch: Path) -> None:
    folder = scratch / "photos"
    folder.mkdir()
    for photo in sorted(images.iterdir())[:_PHOTOS]:
        (folder / photo.name).write_bytes(photo.read_bytes())
    measure(*ZHCAP, "caption", "--model=builtin", next(folder.iterdir()))  # Prepares the encoder.
    captioning, indexed = [], []
    for turn in range(2):  # In turns, so that a drift in the machine's speed meets both.
        captioning.append(measure(*ZHCAP, "caption", "--model=builtin", folder))
        indexed.append(measure(*ZHCAP, "index", folder, f"--index={scratch}/index{turn}"))
    ours, theirs = min(indexed), min(captioning)
    ratio = f"{ours.seconds / theirs.seconds:.2f}× as long"
    print_row(f"Indexing {_PHOTOS} photos, against captioning", cost(ours), cost(theirs), ratio)


def reindexing(images: Path, scratch: Path) -> None:
    photos = sorted(images.iterdir())
    index = synthetic_index(scratch / "unchanged", len(photos), photos)
    run = measure(*ZHCAP, "index", images, index, repeat=3)
    assert f"({len(photos):,} unchanged)" in run.output
    print_row(f"Indexing {len(photos):,} unchanged photos again", cost(run), "", "")


def cold(images: Path, scratch: Path) -> None:
    search = *ZHCAP, "search", QUERIES[0], synthetic_index(scratch / "cold", 8000)
    ours = measure(*search, repeat=5)
    theirs = measure(sys.executable, __file__, "--transformers", repeat=3)
    ratio = f"{theirs.seconds / ours.seconds:.1f}× as fast"
    print_row("A cold search of 8,000, against transformers", cost(ours), cost(theirs), ratio)


def large(count: int, scratch: Path) -> None:
    folder = scratch / str(count)
    run = measure(*ZHCAP, "search", QUERIES[0], synthetic_index(folder, count), repeat=3)
    size = sum(file.stat().st_size for file in folder.iterdir()) / 2**20
    print_row(f"A cold search of {count:,} ({size:,.0f} MB on disk)", cost(run), "", "")
    run = measure(sys.executable, __file__, "--warm", folder)
    warm = f"{1000 * float(run.output):.0f} ms, {run.megabytes:,.0f} MB"
    print_row(f"A warm query over {count:,}", warm, "", "")


def warm_seconds(folder: str) -> float:
    """The median of whole searches, from the text to the hits."""
    import zhcap

    index, times = zhcap.open_index(folder), []
    for query in QUERIES * 5:
        started = time.perf_counter()
        index.search(query)
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def embed_with_transformers() -> None:
    """The text tower alone, with no index."""
    import torch
    from transformers import AutoTokenizer, SiglipTextModel

    name = "google/siglip2-base-patch16-224"
    model, tokenizer = SiglipTextModel.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    with torch.no_grad():
        model(**tokenizer(QUERIES[:1], padding="max_length", max_length=64, return_tensors="pt"))


def main(data: str, *rows: str) -> None:
    print(machine())
    images = Path(data).resolve() / "flickr8k-cn" / "images"
    named = {job.__name__: job for job in (indexing, reindexing, cold)}
    for row in rows or (*named, "100000", "1000000"):
        with tempfile.TemporaryDirectory() as scratch:
            if row in named:
                named[row](images, Path(scratch))
            else:
                large(int(row), Path(scratch))


if __name__ == "__main__":
    if sys.argv[1] == "--warm":
        print(warm_seconds(sys.argv[2]))
    elif sys.argv[1] == "--transformers":
        embed_with_transformers()
    else:
        main(*sys.argv[1:])
