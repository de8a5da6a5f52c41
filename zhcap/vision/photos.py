"""From a file to the square of RGB pixels that a person would see in it."""

import io
import warnings
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from zhcap.errors import PhotoError, first_line
from zhcap.records import PhotoFile
from zhcap.runtime.sessions import Array

MAX_PIXELS = 300_000_000
Photo = PhotoFile | bytes | Image.Image

_FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF"]
_TOO_LARGE = f"the photo has more than {MAX_PIXELS // 10**6} megapixels; scale it down"
# Pillow's own limit is below what phones take, and up to twice that it only warns.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS)


def read_pixels(photo: Photo, size: int, resample: str = "bilinear") -> Array:
    """[size, size, 3] bytes. The photo is squashed, not cropped, like the training photos."""
    try:
        if isinstance(photo, Image.Image):
            return _squash(photo, size, resample)
        with _stream(photo) as stream, _open(stream) as image:
            # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
            image.draft(None, (size, size))
            return _squash(image, size, resample)
    except PhotoError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise PhotoError(describe_failure(error)) from error


def describe_failure(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "there is no such file"
    if isinstance(error, UnidentifiedImageError):
        return "the file is not a JPEG, PNG, WebP, GIF, TIFF, BMP, HEIC or AVIF photo"
    if isinstance(error, Image.DecompressionBombError):
        return _TOO_LARGE
    if "truncated" in str(error).lower():
        return "the file is cut short"
    return f"the file cannot be read ({getattr(error, 'strerror', None) or first_line(error)})"


def looks_like_photo(file: Path) -> bool:
    """By its header, for a file whose name does not say."""
    try:
        with file.open("rb") as stream, _open(stream):
            return True
    except Exception:
        return False


def is_blank(pixels: Array) -> bool:
    """One flat colour, give or take compression noise."""
    return bool(np.ptp(pixels.reshape(-1, 3), axis=0).max() <= 4)


def _stream(photo: PhotoFile | bytes) -> IO[bytes]:
    if isinstance(photo, Path):
        return photo.open("rb")
    return io.BytesIO(photo if isinstance(photo, bytes) else photo.read_bytes())


def _open(stream: IO[bytes]) -> Image.Image:
    if not stream.read(1):
        raise PhotoError("the file is empty")
    try:
        image = Image.open(stream, formats=_FORMATS)
    except UnidentifiedImageError:
        from pillow_heif import register_heif_opener  # Slow to import, and seldom needed.

        register_heif_opener()
        image = Image.open(stream, formats=["HEIF"])
    if image.width * image.height > MAX_PIXELS:
        raise PhotoError(_TOO_LARGE)
    return image


def _squash(image: Image.Image, size: int, resample: str) -> Array:
    if image.getexif().get(0x0112, 1) != 1:
        image = ImageOps.exif_transpose(image)
    return np.asarray(_to_rgb(image).resize((size, size), Image.Resampling[resample.upper()]))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow would clip deep greys at 255 instead of scaling them.
        values = np.asarray(image, dtype=np.float32)
        peak = float(values.max())
        white = 65535 if ";16" in image.mode or peak > 255 else 255 if peak > 1 else 1
        image = Image.fromarray(np.rint(values.clip(0, white) * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        page = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(page, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
