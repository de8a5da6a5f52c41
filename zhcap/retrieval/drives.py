"""Tell a deleted photo from one whose drive is away, even if another drive has taken its place."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from zhcap.retrieval.changes import is_as_indexed
from zhcap.retrieval.store import File, Store

_OWN = "fs:"  # Marks an identity that the file system itself gave.


class Drives:
    """The drives that are mounted during one update.

    A volume is named by its file system's identity. FAT cards and network shares have none that
    lasts, so they get a random name, and are recognised by an indexed photo that is still there.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._bound = store, _listed_mount_points()
        self._mount_point = cache(self._find_mount_point)
        self._volumes = cache(self._find_volumes)
        # Before any entry changes, since the entries are the evidence.
        self._witnessed = {place for place in store.places() if self._has_witness(*place)}

    def placed(self, file: File) -> File:
        path = os.path.realpath(file.path) if os.path.islink(file.path) else file.path
        drive = self._mount_point(os.path.dirname(path))
        return file._replace(drive=drive, volume=self._volumes(drive)[0])

    def is_gone(self, file: File) -> bool:
        """Known to be deleted or moved, and not just unreadable or on an absent drive."""
        try:
            os.stat(file.path)
        except (FileNotFoundError, NotADirectoryError):
            return self._is_mounted(file.drive) and (
                file.drive == b"/"  # The system's own drive is never swapped.
                or file.volume in self._volumes(file.drive)
            )
        except OSError:
            return False
        return False

    def _is_mounted(self, folder: bytes) -> bool:
        return os.path.exists(folder) and (folder in self._bound or os.path.ismount(folder))

    def _find_mount_point(self, folder: bytes) -> bytes:
        folder = os.path.realpath(folder)
        parent = os.path.dirname(folder)
        return folder if parent == folder or self._is_mounted(folder) else self._mount_point(parent)

    def _find_volumes(self, drive: bytes) -> list[str]:
        """The names of what is mounted there now; new entries take the first."""
        known = sorted(volume for place, volume in self._witnessed if place == drive)
        if own := _own_identity(drive):
            return [own, *(volume for volume in known if not volume.startswith(_OWN))]
        return [*filter(None, known), os.urandom(8).hex(), *known]

    def _has_witness(self, drive: bytes, volume: str) -> bool:
        if volume.startswith(_OWN) or not self._is_mounted(drive):
            return False
        return any(map(is_as_indexed, self._store.files_on(drive, volume)))


def _own_identity(drive: bytes) -> str | None:
    """The root's inode tells apart two folders of one disk that are bound there in turn."""
    root = os.stat(drive)
    if os.name == "nt":  # There the device number is the volume's serial number.
        return f"{_OWN}{root.st_dev:x}"
    # Where the id is only the device number, it follows the socket and not the drive.
    number = os.statvfs(drive).f_fsid
    return None if number & 0xFFFFFFFF in (0, root.st_dev) else f"{_OWN}{number:x}:{root.st_ino}"


def _listed_mount_points() -> set[bytes]:
    """Linux's own list, since `ismount` misses a folder that is bound within one file system."""
    with suppress(OSError):
        return {
            re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), line.split(b" ")[1])
            for line in Path("/proc/self/mounts").read_bytes().splitlines()
        }
    return set()
