"""Pack corrected captions and their photos as a data set that `zhcap train` reads."""

import hashlib
import re
import zipfile
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import IO

from zhcap.captioning.writers import to_json
from zhcap.data.entries import has_photo_suffix
from zhcap.data.photos import read_pixels
from zhcap.errors import DataError, PhotoError
from zhcap.records import Caption, PhotoFile
from zhcap.server.limits import MAX_CAPTION

FOLDER = "corrections"


def write_data_set(corrections: Iterable[tuple[str, PhotoFile, str]], stream: IO[bytes]) -> None:
    """Each is a photo's name, the photo and a caption. The stream gets a zip of one folder."""
    lines, packed = [], set()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, photo, text in corrections:
            caption, content = " ".join(text.split()), photo.read_bytes()
            if not 0 < len(caption) <= MAX_CAPTION:
                raise DataError(f"the caption of {name} must have 1 to {MAX_CAPTION} characters")
            try:
                read_pixels(content, 1)
            except PhotoError as error:
                raise PhotoError(f"{name}: {error}; leave it out") from error
            image = f"images/{_file_name(name, content)}"
            if image not in packed:
                archive.writestr(f"{FOLDER}/{image}", content)
                packed.add(image)
            lines.append(to_json(Caption(image, caption)) + "\n")
        archive.writestr(f"{FOLDER}/captions.jsonl", "".join(lines))


def _file_name(name: str, content: bytes) -> str:
    """Safe on any system, and never that of another photo, even in another export."""
    path = PurePosixPath(name)
    stem = re.sub(r"[^\w-]+", "_", path.stem)[:50]
    suffix = path.suffix.lower() if has_photo_suffix(path.suffix) else ".jpg"
    return f"{stem}-{hashlib.sha256(content).hexdigest()[:10]}{suffix}"
