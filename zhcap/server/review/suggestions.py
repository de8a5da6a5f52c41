"""What the model said of each photo, kept in zhcap's cache and not in the folder or in memory."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from threading import Lock

import msgspec

from zhcap.captioning.captioner import Captioner
from zhcap.captioning.options import CaptionOptions
from zhcap.common.files import cache_dir
from zhcap.records import Caption
from zhcap.retrieval.describing import captioner_id
from zhcap.server.review.listing import Photo
from zhcap.version import __version__

VERSION = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA user_version = {VERSION};
CREATE TABLE IF NOT EXISTS records (id TEXT PRIMARY KEY, stamp TEXT NOT NULL, record BLOB NOT NULL);
"""


class Suggestions:
    """One file for each folder and model. A record holds while its photo stays as it was."""

    def __init__(self, root: Path, captioner: Captioner, options: CaptionOptions) -> None:
        model = captioner_id(each.manifest for each in captioner.models)
        precisions = list(captioner.feature_specs.values())
        settings = VERSION, __version__, os.fsencode(root), model, precisions, options
        digest = hashlib.sha256(msgspec.json.encode([settings, captioner.models[0].synonyms]))
        path = cache_dir("suggestions") / f"{digest.hexdigest()[:24]}.sqlite"
        self._lock = Lock()
        try:
            self._db = _open(path)
        except sqlite3.DatabaseError:  # It is only a cache.
            path.unlink()
            self._db = _open(path)

    def get(self, photo: Photo) -> Caption | None:
        query = "SELECT record FROM records WHERE id = ? AND stamp = ?"
        key = photo.id, stamp_of(photo)
        with self._lock:
            row = self._db.execute(query, key).fetchone()
        return row and msgspec.json.decode(row[0], type=Caption)

    def put(self, records: Iterable[tuple[str, str, Caption]]) -> None:
        """Each with its photo's id, and its stamp from before it was read."""
        rows = [  # Without a picture's writing, which may be a secret.
            (id_, stamp, msgspec.json.encode(msgspec.structs.replace(record, text=None)))
            for id_, stamp, record in records
        ]
        with self._lock, self._db:
            self._db.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        with self._lock:
            self._db.close()


def stamp_of(photo: Photo) -> str:
    try:
        status = os.stat(photo.path)
    except OSError:
        return ""
    return f"{status.st_size}-{status.st_mtime_ns}"


def _open(path: Path) -> sqlite3.Connection:
    path.touch(0o600)
    database = sqlite3.connect(path, 30, check_same_thread=False)
    try:
        database.executescript(_SCHEMA)
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError
    except sqlite3.DatabaseError:
        database.close()
        raise
    return database
