"""From a file to the square of RGB pixels that a person would see in it."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from zhcap.common.arrays import Array
from zhcap.common.files import is_video_or_raw
from zhcap.data.entries import has_photo_suffix
from zhcap.data.photo_repair import repaired
from zhcap.data.pieces import is_long, pieces
from zhcap.errors import PhotoError, first_line
from zhcap.records import PhotoFile

MAX_PIXELS = 300_000_000
MAX_UNPACKED_BYTES = 256 << 20  # Of a Live Photo's still.
MAX_PIECES = 16  # That the encoder sees of a long picture.
Photo = PhotoFile | bytes | Image.Image

_FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF"]
_TOO_LARGE = f"the photo has more than {MAX_PIXELS // 10**6} megapixels; scale it down"
_DAMAGED = "the file is cut short or damaged"
_HEIF_BRANDS = b"heic heix heim heis hevc hevx hevm hevs mif1 msf1".split()
_PIECE_SHAPE = 1.5  # Like an ordinary photo's.
_NOISE = 4  # Levels out of 255, once a photo is scaled down.
_SPECK = 64  # The same, for single pixels.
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
        return _squashed(image, size, resample)


def read_pieces(photo: Photo, size: int, resample: str = "bilinear") -> tuple[Array, int]:
    """[pieces, size, size, 3] bytes, and the axis along which a long picture was cut."""
    with _decoded(photo, size) as image:
        if not is_long(image.size) or max(image.size) <= 2 * size:
            return _squashed(image, size, resample)[None], 0
        count = round(max(image.size) / min(image.size) / _PIECE_SHAPE)
        boxes = pieces(image.size, max(image.size) // count, min(count, MAX_PIECES))
        squares = [_squashed(image.crop(box), size, resample) for box in boxes]
        return np.stack(squares), int(image.width > image.height)


def _squashed(image: Image.Image, size: int, resample: str) -> Array:
    return np.asarray(image.resize((size, size), Image.Resampling[resample.upper()]))


def read_upright(photo: Photo, short_side: int) -> Image.Image:
    """Upright RGB in the photo's own shape, scaled down to that shorter side if it is larger."""
    with _decoded(photo, short_side) as image:
        return _scaled(image, short_side / min(image.size))


def read_thumbnail(photo: Photo, size: int) -> Image.Image:
    """Upright RGB in the photo's own shape, with no side longer than `size` and no metadata."""
    with _decoded(photo, size) as image:
        return _scaled(image, size / max(image.size))


def _scaled(image: Image.Image, scale: float) -> Image.Image:
    width, height = (max(1, round(side * min(1, scale))) for side in image.size)
    small = image.resize((width, height))
    small.info = {}
    return small


@contextmanager
def open_photo(photo: PhotoFile | bytes, size: int | None) -> Iterator[Image.Image]:
    """Decoded as it is stored, with its metadata; at no less than `size` on a side, if given.

    A `size` of 0 asks for the metadata alone.
    """

    def load(stream: IO[bytes]) -> Image.Image:
        image = _open(stream)
        if size:  # A JPEG decodes several times faster at a half, quarter or eighth of its size.
            image.draft(None, (size, size))
        if size != 0 or image.format == "PNG":  # A PNG's metadata may follow its pixels.
            image.load()  # This turns a TIFF, and drops its tag.
        return image

    with _stream(photo) as file:
        stream = _still_of_live_photo(file)
        try:
            image = load(stream)
        except (OSError, SyntaxError, ValueError, PhotoError) as error:
            stream.seek(0)
            is_repairable = stream.read(2) in (b"\xff\xd8", b"\x89P") and str(error) != _TOO_LARGE
            stream.seek(0)
            if not (content := is_repairable and repaired(stream.read())):
                raise
            image = load(io.BytesIO(content))
        with image:
            yield image


@contextmanager
def _decoded(photo: Photo, size: int | None) -> Iterator[Image.Image]:
    try:
        if isinstance(photo, Image.Image):
            photo.load()
            yield _as_seen(photo)
            return
        with open_photo(photo, size) as image:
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


def is_blank(photo: Photo, pixels: Array) -> bool:
    """One flat colour, give or take compression noise. `pixels` is the photo scaled down."""
    # One axis at a time: NumPy is slow to reduce rows of three.
    if (pixels.max(0).max(0) - pixels.min(0).min(0)).max() > _NOISE:
        return False
    with _decoded(photo, None) as image:  # Scaling down averages away stars and thin lines.
        return all(high - low <= _SPECK for low, high in image.getextrema())  # type: ignore[misc]


def _stream(photo: PhotoFile | bytes) -> IO[bytes]:
    if isinstance(photo, Path):
        return photo.open("rb")
    return io.BytesIO(photo if isinstance(photo, bytes) else photo.read_bytes())


def _still_of_live_photo(stream: IO[bytes]) -> IO[bytes]:
    """Cloud drives keep a Live Photo as `.livp`: a zip of one photo and one video."""
    is_zip = stream.read(4) == b"PK\x03\x04"
    stream.seek(0)
    if not is_zip:
        return stream
    with zipfile.ZipFile(stream) as archive:
        members = [m for m in archive.infolist() if not Path(m.filename).name.startswith(".")]
        stills = [member for member in members if has_photo_suffix(member.filename)]
        if len(stills) != 1 or not any(is_video_or_raw(member.filename) for member in members):
            raise UnidentifiedImageError
        if stills[0].file_size > MAX_UNPACKED_BYTES:
            raise PhotoError(f"the zipped photo is over {MAX_UNPACKED_BYTES >> 20} MB; unzip it")
        with archive.open(stills[0]) as still:
            return io.BytesIO(still.read(MAX_UNPACKED_BYTES))


def _open(stream: IO[bytes]) -> Image.Image:
    if not (start := stream.read(16)):
        raise PhotoError("the file is empty")
    image: Image.Image
    try:
        image = Image.open(stream, formats=_FORMATS)
    except UnidentifiedImageError as error:
        if start[4:8] == b"ftyp" and start[8:12] in _HEIF_BRANDS:
            image = _open_heif(stream)
        elif any((accepts := Image.OPEN[name][1]) and accepts(start) for name in _FORMATS):
            raise PhotoError(_DAMAGED) from error
        else:
            raise
    if image.width * image.height > MAX_PIXELS:
        raise PhotoError(_TOO_LARGE)
    return image


def _open_heif(stream: IO[bytes]) -> Image.Image:
    """Not as a Pillow plugin, which would displace the host program's own HEIF encoder."""
    from pi_heif import HeifImageFile  # Slow to import, and seldom needed.

    stream.seek(0)
    try:
        return HeifImageFile(stream)
    except SyntaxError as error:
        raise PhotoError(_DAMAGED) from error


def _as_seen(image: Image.Image) -> Image.Image:
    """Not `exif_transpose`: it writes the tags back, and fails on a camera's malformed one."""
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
