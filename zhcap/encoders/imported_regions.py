"""Bottom-up features that someone else extracted: TSV files, or one .npz for each photo."""

import base64
import re
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.files import visible_files
from zhcap.data.names import stem_of
from zhcap.encoders.regions import pad_regions, within_photo
from zhcap.errors import DataError, PhotoError, first_line

_Reader = Callable[[], tuple[Array, Array]]  # Features [N, C], and boxes [N, 4] as fractions.
_TSV_COLUMNS = "image_id, image_w, image_h, num_boxes, boxes, features"
_TSV_ROW = re.compile(rb'(?:\xef\xbb\xbf)?"?([^\t"]{1,255}?)"?([\t,;])(?:"?[\d.eE+]+"?\2){3}')


class ImportedRegions:
    def __init__(self, path: Path, most: int) -> None:
        self.path, self.most = path, most
        self._readers: dict[str, _Reader] = {}
        files = visible_files(path) if path.is_dir() else [path] if path.exists() else []
        files = [f for f in files if ".tsv" in f.name.lower() or f.suffix.lower() == ".npz"]
        for file in files:
            if file.suffix.lower() == ".npz":
                self._add(file.stem, partial(_read_npz, file))
            else:
                self._add_rows(file)
        if not self._readers:
            raise DataError(
                f"there are no bottom-up features at {path}; give .npz files, or a UTF-8 .tsv "
                f"with the columns {_TSV_COLUMNS}"
            )
        self.identity = [(str(f), f.stat().st_size, f.stat().st_mtime_ns) for f in files]

    def read(self, name: str) -> Array:
        """The regions of the photo with this name."""
        stem = stem_of(name)
        # COCO's features are filed under the number that ends the photo's name.
        number = re.fullmatch(r"(?:coco_\w+_)?0*(\d+)", stem)
        reader = self._readers.get(stem) or (number and self._readers.get(number[1]))
        if not reader:
            raise PhotoError(f"{self.path} has no features for this photo")
        try:
            features, boxes = reader()
            if not (len(features) == len(boxes) > 0 and np.isfinite(boxes).all()):
                raise ValueError("it needs one box for each region")
            if not np.abs(features).max() <= np.finfo(np.float16).max:
                raise ValueError("some are too large, or not numbers")
            return pad_regions(features, within_photo(boxes), self.most)
        except (ValueError, LookupError, OverflowError, EOFError, zipfile.BadZipFile) as error:
            raise PhotoError(f"its imported features are damaged ({first_line(error)})") from error

    def _add(self, name: str, reader: _Reader) -> None:
        if self._readers.setdefault(stem_of(name), reader) is not reader:
            raise DataError(f"{self.path} has features for {name} twice; keep one set")

    def _add_rows(self, file: Path) -> None:
        offset = 0
        with file.open("rb") as stream:
            for line in stream:
                if row := _TSV_ROW.match(line):
                    reader = partial(_read_row, file, offset, row[2])
                    self._add(row[1].decode(errors="replace"), reader)
                offset += len(line)


def _read_row(file: Path, offset: int, separator: bytes) -> tuple[Array, Array]:
    with file.open("rb") as stream:
        stream.seek(offset)
        cells = stream.readline().rstrip().replace(b'"', b"").split(separator)
    if len(cells) != 6:
        raise ValueError(f"its row must have the columns {_TSV_COLUMNS}")
    width, height, count = map(float, cells[1:4])
    boxes, features = (
        np.frombuffer(base64.b64decode(text), "<f4").reshape(int(count), -1) for text in cells[4:]
    )
    return features, boxes / ([width, height] * 2)


def _read_npz(file: Path) -> tuple[Array, Array]:
    with np.load(file) as stored:

        def either(*names: str) -> Array:
            if not (found := [name for name in names if name in stored]):
                raise ValueError(f"{file.name} has no array named {' or '.join(names)}")
            return stored[found[0]]

        features, boxes = either("features", "feat", "x"), either("boxes", "bbox")
        if boxes.max() > 1.5:  # Pixels.
            boxes = boxes / ([either("image_w").item(), either("image_h").item()] * 2)
    return (features if len(features) == len(boxes) else features.T), boxes
