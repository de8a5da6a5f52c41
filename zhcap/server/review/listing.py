"""The photos inside a folder, each with its sidecars."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from zhcap.captioning.writers.sidecars import sidecar_names
from zhcap.common.files import visible_files
from zhcap.data.entries import has_photo_suffix
from zhcap.server.review.sidecar_pair import Notes, SidecarPair


@dataclass(slots=True, eq=False)
class Photo:
    id: str  # Requests name a photo by this, never by a path. It outlasts a restart.
    sidecars: SidecarPair
    described: bool = False  # Whether the model has had its turn.
    error: str | None = None  # Why the model could not describe it.
    _read: tuple[int, Notes] | None = None

    @property
    def path(self) -> str:
        return os.path.join(self.sidecars.folder, self.sidecars.photo)

    @property
    def known(self) -> Notes | None:
        """As last read, if they have been."""
        return self._read and self._read[1]

    def notes(self, force: bool = False) -> Notes:
        """As they are on disk now."""
        stamps, read = hash(self.sidecars.stamps()), self._read
        if force or read is None or read[0] != stamps:
            read = self._read = stamps, self.sidecars.notes()
        return read[1]


def id_of(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def list_photos(root: Path) -> Iterator[Photo]:
    """`root` has no links in it. A link to another folder is not inside it, and is left out."""
    files = (os.path.split(file) for file in visible_files(root) if has_photo_suffix(file.name))
    for pair in _pairs(files):
        if os.path.isfile(path := os.path.join(pair.folder, pair.photo)):  # Not a pipe.
            yield Photo(id_of(path), pair)


def find_sidecars_again(photos: list[Photo]) -> None:
    """Before writing: a new a.txt must not hide an a.jpg.txt that has appeared meanwhile."""
    by_place = {(photo.sidecars.folder, photo.sidecars.photo): photo for photo in photos}
    for pair in _pairs(by_place):
        by_place[pair.folder, pair.photo].sidecars = pair


def _pairs(photos: Iterable[tuple[str, str]]) -> Iterator[SidecarPair]:
    folders: dict[str, list[str]] = defaultdict(list)
    for folder, name in photos:
        folders[folder].append(name)
    for folder, names in folders.items():
        if os.path.realpath(folder) == folder and os.path.isdir(folder):
            # Only namesakes matter, and they are few when one photo is being saved.
            starts = {name.partition(".")[0].casefold() for name in names}
            files = [f for f in os.listdir(folder) if f.partition(".")[0].casefold() in starts]
            kinds = (".txt", False), (".txt", True), (".xmp", False)
            found = (sidecar_names(files, names, *kind) for kind in kinds)
            for name, *sidecars in zip(names, *found, strict=True):
                yield SidecarPair(folder, name, *(sidecar for _, sidecar, _ in sidecars))
