"""The index on disk: one SQLite file, which others may read while one process writes."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from zhcap.common.files import StrPath
from zhcap.errors import DataError
from zhcap.specs import SIGLIP2

VERSION = 2
FILE = "index.sqlite"
ENCODER = f"{SIGLIP2.source}@{SIGLIP2.revision}"
_APPLICATION = int.from_bytes(b"zhcp", "big")
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE about (encoder TEXT NOT NULL, removals INTEGER NOT NULL);
INSERT INTO about VALUES ('{ENCODER}', 0);
CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL UNIQUE, drive BLOB NOT NULL, size INTEGER NOT NULL,
    modified INTEGER NOT NULL, digest BLOB NOT NULL,
    caption TEXT NOT NULL, keywords TEXT NOT NULL, vector BLOB NOT NULL,
    volume TEXT NOT NULL, captioner TEXT NOT NULL
);
CREATE INDEX by_content ON photos (size, digest);
CREATE TRIGGER count_removals AFTER DELETE ON photos
BEGIN UPDATE about SET removals = removals + 1; END;
COMMIT;
"""
# Version 1 lacked the last two columns. It is searched as it is, and upgraded by the first update.
_UPGRADE = f"""
BEGIN;
ALTER TABLE photos ADD COLUMN volume TEXT NOT NULL DEFAULT '';
ALTER TABLE photos ADD COLUMN captioner TEXT NOT NULL DEFAULT '';
PRAGMA user_version = {VERSION};
COMMIT;
"""


class File(NamedTuple):
    """Paths are bytes, because not every file name is valid text."""

    path: bytes
    drive: bytes  # Where its file system is mounted.
    size: int
    modified: int  # Nanoseconds.
    digest: bytes = b""
    volume: str = ""  # Which file system that was; see `drives`.


class Content(NamedTuple):
    caption: str
    keywords: str  # JSON, as in a caption's record.
    vector: bytes  # One record of `vectors.RECORD`.
    captioner: str = ""  # A digest of the model that wrote the caption.


def index_folder(folder: StrPath | None) -> Path:
    """By default among the user's application data, which is away from any photos."""
    from platformdirs import user_data_path

    return Path(folder or os.environ.get("ZHCAP_INDEX") or user_data_path("zhcap") / "index")


class Store:
    """Use it within `transaction`, from one thread at a time."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        if not (create or (folder / FILE).is_file()):
            raise self._missing()
        with self._explained():
            self._db = sqlite3.connect(folder / FILE, 30, check_same_thread=False)
            if not self._value("SELECT count(*) FROM sqlite_master"):
                if not create:
                    raise self._missing()
                self._db.executescript(_SCHEMA)
            self._check()
        self._path = (folder / FILE).absolute()
        self._opened = self._path.stat()

    def is_replaced(self) -> bool:
        """Whether the file that was opened has since been deleted, or another put in its place."""
        try:
            return not os.path.samestat(self._opened, self._path.stat())
        except FileNotFoundError:
            return True

    def upgrade(self) -> None:
        with self._explained():
            if self._value("PRAGMA user_version") < VERSION:
                self._db.executescript(_UPGRADE)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[None]:
        """A reader sees one state throughout; a writer's changes last together or not at all."""
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield

    def removals(self) -> int:
        """While this stays the same, rows have only been added."""
        return self._value("SELECT removals FROM about")

    def count(self) -> int:
        return self._value("SELECT count(*) FROM photos")

    def holds(self, path: bytes) -> bool:
        return bool(self._value("SELECT count(*) FROM photos WHERE path = ?", path))

    def has_size(self, size: int) -> bool:
        return bool(self._value("SELECT EXISTS (SELECT 1 FROM photos WHERE size = ?)", size))

    def files_below(self, folder: bytes) -> list[File]:
        start = os.path.join(folder, b"")
        end = start[:-1] + bytes([start[-1] + 1])
        return list(self._files("path >= ? AND path < ?", start, end))

    def files_on(self, drive: bytes, volume: str) -> Iterator[File]:
        return self._files("drive = ? AND volume = ?", drive, volume)

    def places(self) -> list[tuple[bytes, str]]:
        return self._db.execute("SELECT DISTINCT drive, volume FROM photos").fetchall()

    def captioned_by_others(self, captioner: str) -> set[bytes]:
        query = "SELECT path FROM photos WHERE captioner != ?"
        return {path for (path,) in self._db.execute(query, (captioner,))}

    def copies(self, size: int, digest: bytes) -> Iterator[tuple[File, Content]]:
        return self._rows("size = ? AND digest = ?", size, digest)

    def entries(self, ids: Sequence[int]) -> list[tuple[File, Content]]:
        return [next(self._rows("id = ?", each)) for each in ids]

    def vectors(self, after: int, count: int) -> list[tuple[int, bytes]]:
        query = "SELECT id, vector FROM photos WHERE id > ? ORDER BY id LIMIT ?"
        return self._db.execute(query, (after, count)).fetchall()

    def put(self, file: File, content: Content) -> None:
        self.remove([file.path])
        columns = File._fields + Content._fields
        marks = ", ".join("?" * len(columns))
        self._db.execute(
            f"INSERT INTO photos ({', '.join(columns)}) VALUES ({marks})", file + content
        )

    def set_place(self, file: File) -> None:
        query = "UPDATE photos SET drive = ?, volume = ? WHERE path = ?"
        self._db.execute(query, (file.drive, file.volume, file.path))

    def remove(self, paths: Iterable[bytes]) -> None:
        self._db.executemany("DELETE FROM photos WHERE path = ?", zip(paths))

    def _files(self, condition: str, *values: object) -> Iterator[File]:
        query = f"SELECT {', '.join(File._fields)} FROM photos WHERE {condition}"
        return (File(*row) for row in self._db.execute(query, values))

    def _rows(self, condition: str, *values: object) -> Iterator[tuple[File, Content]]:
        for row in self._db.execute(f"SELECT * FROM photos WHERE {condition}", values):
            yield File(*row[1:6], *row[9:10]), Content(*row[6:9], *row[10:])

    def _value(self, query: str, *values: object) -> int:
        return self._db.execute(query, values).fetchone()[0]

    def _check(self) -> None:
        if self._value("PRAGMA application_id") != _APPLICATION:
            raise DataError(
                f"{self.folder / FILE} is another program's database; choose another --index"
            )
        if self._value("PRAGMA user_version") > VERSION:
            raise DataError(f"{self.folder} was written by a newer zhcap; upgrade zhcap")
        (encoder,) = self._db.execute("SELECT max(encoder) FROM about").fetchone()
        if encoder != ENCODER:
            raise DataError(
                f"{self.folder} was made by the encoder {encoder}, and this zhcap searches with "
                f"{ENCODER}; index the photos again, with another --index"
            )

    def _missing(self) -> DataError:
        return DataError(
            f"there is no index at {self.folder}; make one with 'zhcap index FOLDER', "
            "and give both commands the same --index"
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if not re.search("unable to open|readonly|locked|disk is full|I/O", str(error)):
                raise self.damaged() from error
            raise DataError(
                f"cannot use {self.folder / FILE} ({error}); its folder must be writable, "
                "on a local disk with free space"
            ) from error

    def damaged(self) -> DataError:
        return DataError(
            f"{self.folder / FILE} is damaged or is no index; move it away, and index again"
        )
