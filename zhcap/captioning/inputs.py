"""Turn what a user names, files and folders alike, into photos in a stable order."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from PIL import Image

from zhcap.common.files import StrPath, is_video_or_raw, visible_files
from zhcap.common.progress import log
from zhcap.data.entries import has_photo_suffix
from zhcap.data.photos import looks_like_photo
from zhcap.encoders.features import NamedPhoto
from zhcap.errors import UsageError

ImageInput = StrPath | bytes | Image.Image
Images = ImageInput | Iterable[ImageInput]
_COMPANIONS = (".txt", ".xmp", ".json", ".aae")  # What other programs keep beside a photo.
_NOT_WORTH_A_NOTE = (*_COMPANIONS, ".jsonl", ".csv", ".tsv")


def gather(images: Images) -> list[NamedPhoto]:
    if isinstance(images, str | os.PathLike | bytes | Image.Image):
        images = [images]
    photos: list[NamedPhoto] = []
    for number, image in enumerate(images):
        if isinstance(image, bytes | Image.Image):
            photos.append(NamedPhoto(str(getattr(image, "filename", "") or number), image))
        elif Path(image).is_dir():
            photos += _in_folder(Path(image))
        else:
            photos.append(NamedPhoto(_printable(image), Path(image)))
    return photos


def take_shard(photos: list[NamedPhoto], shard: str) -> list[NamedPhoto]:
    """`I/N`, counting from 0: every Nth photo, starting with the Ith."""
    index, _, count = shard.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(index) < int(count)):
        raise UsageError(f"--shard takes I/N with I from 0 to N-1, such as 0/4, not '{shard}'")
    return photos[int(index) :: int(count)]


def without_repeats(photos: list[NamedPhoto]) -> list[NamedPhoto]:
    """A photo that is named twice, perhaps once through its folder, keeps its first place."""
    real_folder, first = cache(os.path.realpath), dict[object, NamedPhoto]()
    for number, named in enumerate(photos):
        file = named.photo
        key = (real_folder(file.parent), file.name) if isinstance(file, Path) else number
        first.setdefault(key, named)
    return list(first.values())


def without_companions(paths: list[str]) -> list[str]:
    """`photos/*` also names videos, RAW files and sidecars, which are no failure in a folder."""
    photos = {base for p in paths if has_photo_suffix(p) for base in (p, os.path.splitext(p)[0])}
    others = {p for p in paths if is_video_or_raw(p) and os.path.isfile(p)}
    others = {p for p in others if not _is_photo(Path(p))}
    _note_skipped(len(others), "")
    others |= {
        p for p in paths if p.lower().endswith(_COMPANIONS) and os.path.splitext(p)[0] in photos
    }
    return [path for path in paths if path not in others]


def _in_folder(folder: Path) -> list[NamedPhoto]:
    photos, skipped, closed = [], 0, list[OSError]()
    for file in visible_files(folder, closed.append):
        if file.name.lower().endswith(_NOT_WORTH_A_NOTE):
            continue
        if not os.path.isfile(file) and os.path.exists(file):  # Opening a pipe would wait for ever.
            continue
        if _is_photo(file):
            photos.append(NamedPhoto(_printable(file), file))
        else:
            skipped += 1
    _note_skipped(skipped, f" in {folder}")
    # A folder that cannot be listed gets an error record, so that its photos are missed aloud.
    return photos + [NamedPhoto(_printable(e.filename), Path(e.filename)) for e in closed]


def _is_photo(file: Path) -> bool:
    # Most RAW files are TIFF inside, and would open as their thumbnail.
    return has_photo_suffix(file.name) or looks_like_photo(
        file, tiff=not is_video_or_raw(file.name)
    )


def _note_skipped(count: int, place: str) -> None:
    if count:
        files = "1 file" if count == 1 else f"{count} files"
        log.info("Skipped %s%s: videos, RAW, or other than photos.", files, place)


def _printable(path: StrPath) -> str:
    """A name that is not valid in the system's encoding cannot go into JSON as it is."""
    return os.fspath(path).encode(errors="backslashreplace").decode()
