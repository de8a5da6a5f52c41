"""Lay out an explanation: the photo and keyword bars, then a tile for each keyword and word."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from zhcap.common.arrays import Array
from zhcap.records import Keyword
from zhcap.visualize.explaining import Attention, Explanation
from zhcap.visualize.fonts import font
from zhcap.visualize.painting import ACCENT, FAINT, INK, RULE, with_activation, with_heat

PHOTO_SIDE = 464
_TILE, _GAP, _MARGIN, _COLUMNS = 224, 16, 32, 5
_WIDTH = _COLUMNS * (_TILE + _GAP) - _GAP
_LINE = 40


class Tile(NamedTuple):
    label: str
    picture: Image.Image


def draw_explanation(photo: Image.Image, explanation: Explanation) -> Image.Image:
    record, maps, attention = explanation
    keywords = record.keywords or []
    small = _fitted(photo, _TILE)
    blocks = [_title(record.caption or ""), _photo_and_bars(photo, keywords)]
    if maps is not None and keywords:
        pairs = zip(keywords, maps, strict=True)
        tiles = [Tile(keyword.word, with_activation(small, scores)) for keyword, scores in pairs]
        blocks.append(_tiles("类激活图  Class activation maps", tiles))
    if attention:
        blocks.append(
            _tiles("每个词的注意力  Attention for each word", _attention_tiles(small, attention))
        )

    height = sum(block.height + _GAP for block in blocks) - _GAP
    page, top = Image.new("RGB", (_WIDTH + 2 * _MARGIN, height + 2 * _MARGIN), "white"), _MARGIN
    for block in blocks:
        page.paste(block, (_MARGIN, top))
        top += block.height + _GAP
    return page


def _fitted(photo: Image.Image, side: int) -> Image.Image:
    width, height = (max(1, round(length * side / max(photo.size))) for length in photo.size)
    return photo.resize((width, height), Image.Resampling.LANCZOS)


def _block(height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    block = Image.new("RGB", (_WIDTH, height), "white")
    return block, ImageDraw.Draw(block)


def _title(caption: str) -> Image.Image:
    face, lines = font(36), [""]
    for character in caption:
        if face.getlength(lines[-1] + character) > _WIDTH - face.size and character.isalnum():
            lines.append("")
        lines[-1] += character
    block, draw = _block(52 * len(lines))
    for number, line in enumerate(lines):
        draw.text((0, 52 * number + 24), line, INK, face, "lm")
    return block


def _photo_and_bars(photo: Image.Image, keywords: Sequence[Keyword]) -> Image.Image:
    photo = _fitted(photo, PHOTO_SIDE)
    block, draw = _block(max(photo.height, _LINE * (len(keywords) + 1)))
    block.paste(photo)
    left, face = PHOTO_SIDE + 2 * _GAP, font(22)
    draw.text((left, 0), "关键词  Keywords", FAINT, font(18), "lt")
    longest = max((face.getlength(keyword.word) for keyword in keywords), default=0)
    start, end = left + min(longest, _TILE) + _GAP, _WIDTH - 64
    for row, keyword in enumerate(keywords):
        middle = _LINE * (row + 1.5)
        _label(draw, (left, middle), keyword.word)
        draw.rectangle((start, middle - 11, end, middle + 11), RULE)
        reach = start + keyword.probability * (end - start)
        draw.rectangle((start, middle - 11, reach, middle + 11), ACCENT)
        draw.text((_WIDTH, middle), f"{keyword.probability:.2f}", INK, face, "rm")
    return block


def _tiles(heading: str, tiles: Sequence[Tile]) -> Image.Image:
    height = tiles[0].picture.height + _LINE + 4
    block, draw = _block(_LINE + height * math.ceil(len(tiles) / _COLUMNS))
    draw.text((0, _LINE / 2), heading, FAINT, font(18), "lm")
    for number, (label, picture) in enumerate(tiles):
        row, column = divmod(number, _COLUMNS)
        left, top = column * (_TILE + _GAP), _LINE + row * height
        block.paste(picture, (left, top))
        _label(draw, (left, top + picture.height + _LINE / 2), label)
    return block


def _label(draw: ImageDraw.ImageDraw, place: tuple[float, float], text: str) -> None:
    """In smaller type if it would be wider than a tile."""
    size = 22 * min(1, _TILE / max(1, font(22).getlength(text)))
    draw.text(place, text, INK, font(size), "lm")


def _attention_tiles(photo: Image.Image, attention: Attention) -> list[Tile]:
    """Every box; then for each word the weights, with an outline round the heaviest box."""
    boxes = np.rint(attention.boxes * np.tile(photo.size, 2)).astype(int)
    tiles = [Tile(f"{len(boxes)} 个区域  regions", _outlined(photo.copy(), boxes, 1))]
    for word, weights in zip(attention.words, attention.weights, strict=True):
        heat = np.zeros(photo.size[::-1])
        for (left, top, right, bottom), weight in zip(boxes, weights, strict=True):
            within = heat[top:bottom, left:right]
            np.maximum(within, weight, out=within)
        picture = _outlined(with_heat(photo, heat), boxes[[weights.argmax()]], 2)
        tiles.append(Tile(f"{word}  {weights.max():.0%}", picture))
    return tiles


def _outlined(picture: Image.Image, boxes: Array, width: int) -> Image.Image:
    draw = ImageDraw.Draw(picture)
    for colour, thickness in (("black", width + 1), ("white", width)):  # Visible on anything.
        for box in boxes.tolist():
            draw.rectangle(box, None, colour, thickness)
    return picture
