"""Measure which pictures are read, what is quoted, and the cost; the figures of docs/writing.md.

    python benchmarks/writing.py DATA [SECTION...]

DATA holds everyday/ and album/. Sections: read, cost, and quotes, which lists every caption that
has a quotation. Cost is CPU time, so the machine need not be idle.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from collections_for_search import WRITTEN_GROUPS, album_labels, encoded, is_for_tuning
from PIL import Image

import zhcap
from zhcap.data.dataset import Example
from zhcap.ocr import reader
from zhcap.ocr.gate import WORTH_READING, writing_probability

_TIMED = 32  # Photos whose captions are timed. Each costs the same.


def are_read(examples: list[Example]) -> np.ndarray:
    tags = np.concatenate([tags for *_, tags in encoded(examples)])
    return writing_probability(tags) >= WORTH_READING


def read_table(album: list[Example], labels: list[dict], everyday: list[Example]) -> None:
    read, is_tuning = are_read(album), np.array(list(map(is_for_tuning, labels)))
    is_written = np.array([label["group"] in WRITTEN_GROUPS for label in labels])
    usual = are_read(everyday)
    print("| Read | Other half | Tuning half |")
    for name, halves in (
        ("Signs, screens, receipts", (read[is_written & h] for h in (~is_tuning, is_tuning))),
        ("The album's others", (read[~is_written & h] for h in (~is_tuning, is_tuning))),
        ("Everyday photos", (usual[1::2], usual[::2])),
    ):
        print(f"| {name} | {' | '.join(f'{h.sum()} of {len(h)}' for h in halves)} |")


def quotes(album: list[Example], labels: list[dict]) -> None:
    by_name = {label["image"]: label for label in labels}
    for describer, batch, encodings, tags in encoded(album):
        readings = describer.reader.read([example.file for example in batch], tags)
        records = describer.describe([example.name for example in batch], encodings, readings)
        for record, reading in zip(records, readings, strict=True):
            if reading.phrase:
                label = by_name[record.image]
                half = "tuning" if is_for_tuning(label) else "other"
                print(half, record.image, reading.phrase.word, record.caption, label["text"])


def cost(everyday: list[Example], scratch: Path) -> None:
    def seconds(job, *arguments, **options) -> float:
        started = time.process_time()
        job(*arguments, **options)
        return time.process_time() - started

    def enlarged(photo: Path) -> Path:
        with Image.open(photo) as image:
            image.resize((4000, 3000)).save(scratch / photo.name, quality=90)
        return scratch / photo.name

    photos, captioner = [example.file for example in everyday], zhcap.load("builtin")
    read = [photo for photo, is_read in zip(photos, are_read(everyday), strict=True) if is_read]
    captioner.caption(photos[0], ocr=False)
    loading = seconds(reader.read_lines, read[0])
    print(f"Loading the reader: {loading:.2f} s\n| Photos | A caption | A reading | Added |")
    for name, prepare in ("As they are", Path), ("Enlarged to 12 megapixels", enlarged):
        each = seconds(captioner.caption, list(map(prepare, photos[:_TIMED])), ocr=False) / _TIMED
        reading = sum(seconds(reader.read_lines, prepare(photo)) for photo in read)
        added = (loading + reading) / (each * len(photos))
        print(f"| {name} | {each:.3f} s | {reading / len(read):.3f} s | {added:.1%} |")


def main(folder: str, *sections: str) -> None:
    data, sections = Path(folder), sections or ("read", "quotes", "cost")
    labels = album_labels(data)
    album = [Example(label["image"], data / "album/images" / label["image"]) for label in labels]
    everyday = [Example(file.name, file) for file in sorted(data.glob("everyday/images/*.jpg"))]
    if "read" in sections:
        read_table(album, labels, everyday)
    if "quotes" in sections:
        quotes(album, labels)
    if "cost" in sections:
        with tempfile.TemporaryDirectory() as scratch:
            cost(everyday[1::2], Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
