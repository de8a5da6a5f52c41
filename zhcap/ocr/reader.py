"""Pixels → lines of writing, by RapidOCR: a detector finds each line, and a recogniser reads it."""

import math
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from zhcap.common.arrays import Array
from zhcap.data.photos import Photo, read_upright
from zhcap.data.pieces import Box, is_long, pieces
from zhcap.ocr.direction import in_reading_order
from zhcap.text.forms import HAN

_SHORT_SIDE = 1280  # The recogniser sees no more than this, and the detector less.
_DETECTOR_SIDE = 960
_OVERLAP = 0.15  # Of a piece, so that a line which one cut crosses is whole in the next piece.
_MAX_PIECES = 64
_LEAST_CONFIDENCE, _SURE = 0.6, 0.9
_MODELS = {
    "Det": "PP-OCRv6_det_small.onnx",
    "Cls": "ch_ppocr_mobile_v2.0_cls_mobile.onnx",
    "Rec": "PP-OCRv6_rec_small.onnx",
}
_loading = Lock()


class Line(NamedTuple):
    text: str
    confidence: float
    size: float  # The height of its characters, as a share of the picture's shorter side.
    box: tuple[float, ...]  # Left, top, right and bottom, as shares of the picture.


def is_installed() -> bool:
    return find_spec("rapidocr") is not None


def read_lines(photo: Photo) -> list[Line]:
    """From top to bottom. Threads may call this at once."""
    image = read_upright(photo, _SHORT_SIDE)
    boxes = _pieces(image.size)
    centres = np.array([np.add(box[:2], box[2:]) / 2 for box in boxes])
    lines = []
    for number, box in enumerate(boxes):
        for text, confidence, corners in _recognise(image.crop(box)):
            corners = corners + box[:2]
            # Where pieces overlap, a line belongs to the one whose centre is nearer.
            if np.abs(centres - corners.mean(0)).sum(1).argmin() == number:
                lines.append(_line(text, confidence, corners, image.size))
    return list(filter(_is_writing, lines))


def _is_writing(line: Line) -> bool:
    """The detector takes plates and faces for one huge letter, and icons for small ones."""
    if sum(map(str.isalnum, line.text)) > 1:
        return line.size < 0.5 or line.confidence > _SURE
    return bool(HAN.search(line.text)) and line.confidence > _SURE


def _pieces(size: tuple[int, int]) -> list[Box]:
    if not is_long(size):
        return [(0, 0, *size)]
    length = max(round(1.5 * min(size)), _DETECTOR_SIDE)
    count = 1 + math.ceil(max(0, max(size) - length) / (length * (1 - _OVERLAP)))
    return pieces(size, length, min(count, _MAX_PIECES))


def _recognise(image: Image.Image) -> Iterator[tuple[str, float, Array]]:
    if min(image.size) < 8:  # No character is legible, and RapidOCR would scale it to nothing.
        return
    with _loading:
        engine = _engine()
    found = engine(image)
    yield from zip(found.txts, found.scores, found.boxes, strict=True) if len(found) else ()


def _line(text: str, confidence: float, corners: Array, size: tuple[int, int]) -> Line:
    width, height = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1).tolist()
    box = np.concatenate([corners.min(0) / size, corners.max(0) / size])
    text = " ".join(text.split())
    text = in_reading_order(text) if width > height else text
    return Line(text, float(confidence), min(width, height) / min(size), tuple(box.tolist()))


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    # Given no path, RapidOCR checks a model's digest and downloads it again if that differs.
    paths = {task: files("rapidocr") / "models" / name for task, name in _MODELS.items()}
    return RapidOCR(
        params={f"{task}.model_path": str(path) for task, path in paths.items()}
        | {
            "Global.log_level": "critical",
            "Global.text_score": _LEAST_CONFIDENCE,
            "Det.limit_type": "max",
            "Det.limit_side_len": _DETECTOR_SIDE,
            "Rec.rec_batch_num": 1,  # A batch is padded to its longest line.
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # Each core reads its own picture.
        }
    )
