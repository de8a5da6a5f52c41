"""What the pictures share: colours, heat laid over a photo, and the file."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from zhcap.common.arrays import Array
from zhcap.common.files import refuse_overwrite, write_bytes
from zhcap.errors import UsageError

INK, FAINT, RULE, ACCENT = "#1c1f24", "#5f6670", "#e3e5e9", "#c8431f"
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".pdf": "PDF"}
_COLD, _WARM, _HOT = "#0b0b45", "#e8332a", "#fff34d"


def with_activation(photo: Image.Image, scores: Array) -> Image.Image:
    """Cells below the map's mean stay cold, and its best cell is the hottest."""
    heat = Image.fromarray((scores - scores.mean()).astype(np.float32))
    return with_heat(photo, np.asarray(heat.resize(photo.size, Image.Resampling.BICUBIC)))


def with_heat(photo: Image.Image, heat: Array) -> Image.Image:
    """`heat` has a value for each pixel."""
    levels = (255 * heat.clip(0) / max(float(heat.max()), 1e-12)).astype(np.uint8)
    colours = ImageOps.colorize(Image.fromarray(levels), _COLD, _HOT, _WARM)
    return Image.blend(photo.convert("L").convert("RGB"), colours, 0.55)


def encoded(picture: Image.Image, kind: str = "JPEG") -> bytes:
    stream = io.BytesIO()
    picture.save(stream, kind, quality=88)
    return stream.getvalue()


def check_target(target: Path, overwrite: bool) -> None:
    if target.suffix.lower() not in _FORMATS:
        raise UsageError(f"{target} does not end in one of {', '.join(_FORMATS)}; rename it")
    refuse_overwrite(target, overwrite)


def save(picture: Image.Image, target: Path) -> None:
    write_bytes(target, encoded(picture, _FORMATS[target.suffix.lower()]))
