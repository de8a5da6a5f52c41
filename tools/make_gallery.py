"""Make docs/gallery.jpg, the READMEs' picture: photos, and what the built-in model says of them.

    python tools/make_gallery.py PHOTO...

The READMEs credit theirs.
"""

import math
import sys
import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

import zhcap
from zhcap.visualize.fonts import font
from zhcap.visualize.painting import FAINT, INK

TARGET = Path(__file__).parent.parent / "docs" / "gallery.jpg"
COLUMNS, WIDTH, HEIGHT, GAP, TEXT = 3, 480, 330, 20, 84
CAPTION_SIZE = 26


def main(photos: list[Path]) -> None:
    rows = math.ceil(len(photos) / COLUMNS)
    size = COLUMNS * (WIDTH + GAP) + GAP, rows * (HEIGHT + TEXT + GAP) + GAP
    page = Image.new("RGB", size, "white")
    draw = ImageDraw.Draw(page)
    records = zhcap.load("builtin").caption(photos, min_probability=0.5)
    for number, (photo, record) in enumerate(zip(photos, records, strict=True)):
        row, column = divmod(number, COLUMNS)
        left, top = GAP + column * (WIDTH + GAP), GAP + row * (HEIGHT + TEXT + GAP)
        picture = ImageOps.fit(Image.open(photo).convert("RGB"), (WIDTH, HEIGHT), centering=(0, 0))
        page.paste(picture, (left, top))
        caption = textwrap.fill(record.caption, WIDTH // CAPTION_SIZE)
        draw.text((left, top + HEIGHT + 8), caption, INK, font(CAPTION_SIZE))
        keywords = " · ".join(keyword.word for keyword in record.keywords)
        draw.text((left, top + HEIGHT + TEXT), keywords, FAINT, font(20), "ld")
    page.save(TARGET, quality=85)


if __name__ == "__main__":
    main(list(map(Path, sys.argv[1:])))
