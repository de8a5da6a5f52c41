"""Photos packed in a TSV of id and base64, as MUGE has them."""

import base64
import binascii
import re
from pathlib import Path
from typing import NamedTuple

_ROW = re.compile(rb"[^\t\n]+\t[A-Za-z0-9+/_-]{80}")


class PackedPhoto(NamedTuple):
    path: Path
    offset: int
    length: int

    def read_bytes(self) -> bytes:
        with self.path.open("rb") as stream:
            stream.seek(self.offset)
            try:
                return base64.b64decode(stream.read(self.length), altchars=b"-_")
            except binascii.Error as error:
                raise OSError("its base64 is damaged") from error


def is_packed(path: Path) -> bool:
    if path.suffix.lower() != ".tsv":
        return False
    with path.open("rb") as stream:
        return bool(_ROW.match(stream.read(1000)))


def packed_photos(path: Path) -> dict[str, PackedPhoto]:
    photos, offset = {}, 0
    with path.open("rb") as stream:
        for line in stream:
            name, tab, content = line.partition(b"\t")
            if tab:
                photo = PackedPhoto(path, offset + len(name) + 1, len(content.rstrip()))
                photos[name.decode("utf-8-sig", "replace")] = photo
            offset += len(line)
    return photos
