"""From a file to the square of RGB pixels that a person would see in it."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from zhcap.common.arrays import Array
from zhcap.errors import PhotoError, first_line
from zhcap.records import PhotoFile

MAX_PIXELS = 300_000_000
Photo = PhotoFile | bytes | Image.Image

_FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF"]
_TOO_LARGE = f"the photo has more than {MAX_PIXELS // 10**6} megapixels; scale it down"
_DAMAGED = "the file is cut short or damaged"
_UPRIGHT = {  # By EXIF orientation.
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Odd metadata does no harm to the pixels, and Pillow's warning does not name the file.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
# Pillow's own limit is below what phones take, and up to twice that it only warns.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS)


def read_pixels(photo: Photo, size: int, resample: str = "bilinear") -> Array:
    """[size, size, 3] bytes. The photo is squashed, not cropped, like the training photos."""
    with _decoded(photo, size) as image:
        return np.asarray(image.resize((size, size), Image.Resampling[resample.upper()]))


def read_thumbnail(photo: Photo, size: int) -> Image.Image:
    """Upright RGB in the photo's own shape, with no side longer than `size` and no metadata."""
    with _decoded(photo, size) as image:
        scale = min(1, size / max(image.size))
        small = image.resize(
            (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
        )
    small.info = {}
    return small


@contextmanager
def _decoded(photo: Photo, size: int) -> Iterator[Image.Image]:
    try:
        if isinstance(photo, Image.Image):
            yield _as_seen(photo)
            return
        with _stream(photo) as stream, _open(stream) as image:
            # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
            image.draft(None, (size, size))
            yield _as_seen(image)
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
    if any(sign in str(error).lower() for sign in ("truncated", "end of file")):
        return "the file is cut short"
    if "could not create decoder" in str(error):  # All that WebP's says.
        return _DAMAGED
    return f"the file cannot be read ({getattr(error, 'strerror', None) or first_line(error)})"


def looks_like_photo(file: Path, tiff: bool = True) -> bool:
    """By its header, for a file whose name does not say."""
    try:
        with file.open("rb") as stream, _open(stream) as image:
            return tiff or image.format != "TIFF"
    except Exception as error:
        return tiff and _TOO_LARGE in (str(error), describe_failure(error))


def is_blank(pixels: Array) -> bool:
    """One flat colour, give or take compression noise."""
    return bool(np.ptp(pixels.reshape(-1, 3), axis=0).max() <= 4)


def _stream(photo: PhotoFile | bytes) -> IO[bytes]:
    if isinstance(photo, Path):
        return photo.open("rb")
    return io.BytesIO(photo if isinstance(photo, bytes) else photo.read_bytes())


def _open(stream: IO[bytes]) -> Image.Image:
    if not (start := stream.read(16)):
        raise PhotoError("the file is empty")
    try:
        image = Image.open(stream, formats=_FORMATS)
    except UnidentifiedImageError:
        from pillow_heif import register_heif_opener  # Slow to import, and seldom needed.

        register_heif_opener()
        try:
            image = Image.open(stream, formats=["HEIF"])
        except UnidentifiedImageError as error:
            checks = (Image.OPEN[name][1] for name in [*_FORMATS, "HEIF"])
            if any(is_signature and is_signature(start) for is_signature in checks):
                raise PhotoError(_DAMAGED) from error
            raise
    if image.width * image.height > MAX_PIXELS:
        raise PhotoError(_TOO_LARGE)
    return image


def _as_seen(image: Image.Image) -> Image.Image:
    """Not `exif_transpose`: it writes the tags back, and fails on a camera's malformed one."""
    image.load()  # This turns a TIFF, and drops its tag.
    try:
        turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        turn = None
    image = _to_rgb(image)
    return image if turn is None else image.transpose(turn)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I") or image.mode == "F":
        # Pillow would clip deep greys at 255 instead of scaling them.
        values = np.array(image, dtype=np.float32)
        peak = float(values.max())
        white = 65535 if ";16" in image.mode or peak > 255 else 255 if peak > 1 else 1
        values.clip(0, white, out=values)
        values *= 255 / white
        image = Image.fromarray(np.rint(values, out=values).astype(np.uint8))
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        # Inks mix unlike light, so the plain formula gives a printer's file garish colours.
        with suppress(ImageCms.PyCMSError):
            screen = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB")
                or image
            )
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")
