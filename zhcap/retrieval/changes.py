"""What has happened to a folder's files since they were indexed."""

import os
import unicodedata
from pathlib import Path

from zhcap.common.files import file_digest
from zhcap.retrieval.store import File


def stat_file(path: Path) -> File:
    """Without its digest, which takes reading it."""
    status = path.stat()
    return File(os.fsencode(path), b"", status.st_size, status.st_mtime_ns)


def is_unchanged(now: File, stored: File | None) -> bool:
    return stored is not None and (now.size, now.modified) == (stored.size, stored.modified)


def is_as_indexed(file: File) -> bool:
    path = Path(os.fsdecode(file.path))
    return os.access(path, os.R_OK) and is_unchanged(stat_file(path), file)


def identified(file: File) -> File:
    return file._replace(digest=bytes.fromhex(file_digest(Path(os.fsdecode(file.path)))))


def respelt(unlisted: set[bytes], listed: set[bytes]) -> set[bytes]:
    """On Windows and macOS, a file's old name still opens it after a change of letter case."""

    def folded(path: bytes) -> str:
        return unicodedata.normalize("NFC", os.fsdecode(path)).casefold()

    names = set(map(folded, listed)) if unlisted else set()
    return {path for path in unlisted if folded(path) in names}
