"""Turn what a user names, files and folders alike, into photos in a stable order."""

from collections.abc import Iterable
from os import PathLike, fspath
from pathlib import Path

from PIL import Image

from zhcap.datasets.entries import has_photo_suffix
from zhcap.errors import UsageError
from zhcap.features.feeds import Named
from zhcap.files import StrPath, visible_files
from zhcap.progress import log
from zhcap.vision.photos import looks_like_photo

ImageInput = StrPath | bytes | Image.Image
Images = ImageInput | Iterable[ImageInput]
_NOT_WORTH_A_NOTE = (".txt", ".xmp", ".json", ".jsonl", ".csv", ".tsv", ".aae")
# These are TIFF inside, and would open as their thumbnail.
_RAW = (".dng", ".nef", ".nrw", ".arw", ".cr2", ".cr3", ".orf", ".rw2", ".pef", ".raf", ".srw")


def gather(images: Images) -> list[Named]:
    if isinstance(images, str | PathLike | bytes | Image.Image):
        images = [images]
    photos: list[Named] = []
    for number, image in enumerate(images):
        if isinstance(image, bytes | Image.Image):
            photos.append(Named(str(getattr(image, "filename", "") or number), image))
        elif Path(image).is_dir():
            photos += _in_folder(Path(image))
        else:
            photos.append(Named(_printable(image), Path(image)))
    return photos


def take_shard(photos: list[Named], shard: str) -> list[Named]:
    """`I/N`, counting from 0: every Nth photo, starting with the Ith."""
    index, _, count = shard.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise UsageError(f"--shard takes I/N with I from 0 to N-1, such as 0/4, not '{shard}'")
    return photos[int(index) :: int(count)]


def _in_folder(folder: Path) -> list[Named]:
    photos, skipped = [], 0
    for file in visible_files(folder):
        suffix = file.suffix.lower()
        if suffix in _NOT_WORTH_A_NOTE or not (file.is_file() or file.is_symlink()):
            continue
        if has_photo_suffix(file.name) or (suffix not in _RAW and looks_like_photo(file)):
            photos.append(Named(_printable(file), file))
        else:
            skipped += 1
    if skipped:
        log.info(
            "Skipped %d files in %s that are not photos, such as videos and RAW.", skipped, folder
        )
    return photos


def _printable(path: StrPath) -> str:
    """A name that is not valid in the system's encoding cannot go into JSON as it is."""
    return fspath(path).encode(errors="backslashreplace").decode()
