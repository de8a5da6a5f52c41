"""The reading: a judge grades captions beside their pictures, not knowing whose they are.

    python benchmarks/reading.py prepare PHOTOS FOLDER CAPTIONS.jsonl...
    python benchmarks/reading.py count FOLDER

`prepare` draws numbered contact sheets, and lists each picture's captions, shuffled, in
captions.txt. The judge writes grades.txt, with lines such as `12a good`: good, vague, wrong or
broken, as docs/builtin.md defines them.
"""

import json
import random
import sys
from collections import Counter, defaultdict
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

GRADES = ("good", "vague", "wrong", "broken")
COLUMNS, ROWS, SIDE, MARGIN = 4, 3, 380, 30


def prepare(photos: Path, folder: Path, *files: Path) -> None:
    systems = {
        file.stem: {r["image"]: r["caption"] for r in map(json.loads, file.open(encoding="utf-8"))}
        for file in files
    }
    names, shuffler = list(systems[files[0].stem]), random.Random(0)
    folder.mkdir(parents=True, exist_ok=True)
    lines, key = [], {}
    for number, name in enumerate(names):
        captions = sorted({captions[name] for captions in systems.values() if name in captions})
        shuffler.shuffle(captions)
        for letter, caption in zip("abcdefgh", captions, strict=False):
            lines.append(f"{number}{letter} {caption}")
            authors = [system for system, own in systems.items() if own.get(name) == caption]
            key[f"{number}{letter}"] = {"image": name, "caption": caption, "systems": authors}
    (folder / "captions.txt").write_text("\n".join(lines) + "\n", "utf-8")
    (folder / "key.json").write_text(json.dumps(key, ensure_ascii=False), "utf-8")
    for first in range(0, len(names), COLUMNS * ROWS):
        own = [photos / name for name in names[first : first + COLUMNS * ROWS]]
        contact_sheet(own, first).save(folder / f"sheet-{first:03}.png", compress_level=1)


def contact_sheet(photos: list[Path], first: int) -> Image.Image:
    sheet = Image.new("RGB", (COLUMNS * SIDE, ROWS * (SIDE + MARGIN)), "white")
    for place, photo in enumerate(photos):
        left, top = place % COLUMNS * SIDE, place // COLUMNS * (SIDE + MARGIN)
        picture = ImageOps.contain(Image.open(photo).convert("RGB"), (SIDE - 6, SIDE - 6))
        sheet.paste(picture, (left, top + MARGIN))
        ImageDraw.Draw(sheet).text((left, top), str(first + place), "red", font_size=24)
    return sheet


def count(folder: Path) -> None:
    key = json.loads((folder / "key.json").read_text("utf-8"))
    tallies: dict[str, Counter] = defaultdict(Counter)
    for line in filter(None, (folder / "grades.txt").read_text("utf-8").splitlines()):
        label, grade, *_ = line.split()
        for system in key[label]["systems"]:
            tallies[system][grade] += 1
    for system, tally in sorted(tallies.items()):
        shares = (f"{grade} {100 * tally[grade] / tally.total():.0f}%" for grade in GRADES)
        print(f"{system} ({tally.total()}):", "; ".join(shares))


if __name__ == "__main__":
    {"prepare": prepare, "count": count}[sys.argv[1]](*map(Path, sys.argv[2:]))
