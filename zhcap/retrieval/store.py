"""The index on disk: one SQLite file, which others may read while one process writes."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.files import StrPath
from zhcap.common.progress import log
from zhcap.errors import DataError
from zhcap.retrieval.full_text import Words, words_of
from zhcap.specs import SIGLIP2

T = TypeVar("T")
VERSION = 2
FILE = "index.sqlite"
ENCODER = f"{SIGLIP2.source}@{SIGLIP2.revision}"
_APPLICATION = int.from_bytes(b"zhcp", "big")
# The first version's schema. Every index starts as that, and is upgraded by an update.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = 1;
CREATE TABLE about (encoder TEXT NOT NULL, removals INTEGER NOT NULL);
INSERT INTO about VALUES ('{ENCODER}', 0);
CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL UNIQUE, drive BLOB NOT NULL, size INTEGER NOT NULL,
    modified INTEGER NOT NULL, digest BLOB NOT NULL,
    caption TEXT NOT NULL, keywords TEXT NOT NULL, vector BLOB NOT NULL
);
CREATE INDEX by_content ON photos (size, digest);
CREATE TRIGGER count_removals AFTER DELETE ON photos
BEGIN UPDATE about SET removals = removals + 1; END;
COMMIT;
"""
# Each with its type, and its value in an older entry.
_ADDED_COLUMNS = {
    "tags": ("BLOB", "x''"),
    "taken": ("INTEGER", "0"),
    "volume": ("TEXT", "''"),
    "captioner": ("TEXT", "''"),
    "writing": ("REAL", "0"),
    "sidecars": ("TEXT", "NULL"),
    "notes": ("TEXT", "'[]'"),
    "text": ("TEXT", "NULL"),
}
_ADDITIONS = (
    f"ADD {name} {kind} DEFAULT {value}" for name, (kind, value) in _ADDED_COLUMNS.items()
)
_UPGRADE = f"""
BEGIN;
{"".join(f"ALTER TABLE photos {addition};" for addition in _ADDITIONS)}
CREATE INDEX by_time ON photos (size, modified);
CREATE VIRTUAL TABLE words USING fts5({", ".join(Words._fields)}, tokenize = ascii);
CREATE TRIGGER remove_words AFTER DELETE ON photos
BEGIN DELETE FROM words WHERE rowid = old.id; END;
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
    tags: bytes = b""  # One record of `tags.TAGS`.
    writing: float = 0  # The probability that it has writing worth reading.
    text: str | None = None  # JSON: its lines, once it has been read.


class Notes(NamedTuple):
    notes: str = "[]"  # JSON: descriptions and keywords that were not written for the index.
    taken: int = 0  # Such as 20211003.
    sidecars: str | None = None  # Their sizes and times, once they have been looked for.


class Entry(NamedTuple):
    file: File
    content: Content
    notes: Notes


_COLUMNS = File._fields + Content._fields + Notes._fields
_BELOW = "path >= ? AND path < ?"


def _span(folder: bytes) -> tuple[bytes, bytes]:
    start = os.path.join(folder, b"")
    return start, start[:-1] + bytes([start[-1] + 1])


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
        if create and not (folder / FILE).exists():
            (folder / FILE).touch(0o600)
        with self._explained():
            self._db = sqlite3.connect(folder / FILE, 30, check_same_thread=False)
            self._db.execute("PRAGMA secure_delete = ON")
            if not self._value("SELECT count(*) FROM sqlite_master"):
                if not create:
                    raise self._missing()
                self._db.executescript(_SCHEMA)
                self.upgrade()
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
            if not self._is_current():
                self._make_private()
                self._db.executescript(_UPGRADE)

    def _make_private(self) -> None:
        """It may come to hold a password from a screenshot. Later logs inherit the mode."""
        for file in self.folder.glob(f"{FILE}*"):
            try:
                file.chmod(0o600)
            except OSError as error:
                log.warning("Others may be able to read %s: %s.", file, error.strerror)

    def scrub(self) -> None:
        """The full-text index keeps a removed entry's words until its segments are merged."""
        with self.transaction(writing=True):
            self._db.execute("INSERT INTO words (words) VALUES ('optimize')")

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
        return list(self._files(_BELOW, *_span(folder)))

    def sidecars_below(self, folder: bytes) -> dict[bytes, str | None]:
        query = f"SELECT path, sidecars FROM photos WHERE {_BELOW}"
        return dict(self._db.execute(query, _span(folder)))

    def unread_below(self, folder: bytes, least: float) -> list[File]:
        condition = f"{_BELOW} AND writing >= ? AND text IS NULL"
        return list(self._files(condition, *_span(folder), least))

    def files_like(self, file: File) -> Iterator[File]:
        return self._files("size = ? AND modified = ?", file.size, file.modified)

    def files_with_copies(self) -> Iterator[File]:
        repeated = "SELECT size, digest FROM photos GROUP BY size, digest HAVING count(*) > 1"
        return self._files(f"(size, digest) IN ({repeated})")

    def ids_below(self, folder: bytes) -> Array:
        return self._ids(f"id FROM photos WHERE {_BELOW}", *_span(folder))

    def ids_in_folders_named(self, name: bytes) -> Array:
        part = os.path.join(os.fsencode(os.sep), name, b"")
        return self._ids("id FROM photos WHERE instr(path, ?)", part)

    def ids_with_words(self, expression: str) -> Array:
        """`expression` is in the syntax of FTS5."""
        if not self._is_current():
            return np.zeros(0, np.int64)
        return self._ids("rowid AS id FROM words WHERE words MATCH ?", expression)

    def files_on(self, drive: bytes, volume: str) -> Iterator[File]:
        return self._files("drive = ? AND volume = ?", drive, volume)

    def places(self) -> list[tuple[bytes, str]]:
        return self._db.execute("SELECT DISTINCT drive, volume FROM photos").fetchall()

    def captioned_by_others(self, captioner: str) -> set[bytes]:
        query = "SELECT path FROM photos WHERE captioner != ?"
        return {path for (path,) in self._db.execute(query, (captioner,))}

    def copies(self, size: int, digest: bytes) -> Iterator[Entry]:
        return self._entries("size = ? AND digest = ?", size, digest)

    def entry(self, path: bytes) -> Entry:
        return next(self._entries("path = ?", path))

    def entries(self, ids: Sequence[int]) -> list[Entry]:
        return [next(self._entries("id = ?", each)) for each in ids]

    def scanned(self, after: int, count: int) -> list[tuple[int, bytes, bytes, int, int]]:
        """What a search keeps in memory of each entry."""
        columns = self._columns(("id", "vector", "tags", "taken", "modified"))
        query = f"SELECT {columns} FROM photos WHERE id > ? ORDER BY id LIMIT ?"
        return self._db.execute(query, (after, count)).fetchall()

    def put(self, file: File, content: Content, notes: Notes = Notes()) -> None:  # noqa: B008
        self.remove([file.path])
        row = self._db.execute(
            f"INSERT INTO photos ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})",
            file + content + notes,
        )
        words = words_of(os.fsdecode(file.path), *self.lines(Entry(file, content, notes)))
        self._db.execute(
            f"INSERT INTO words (rowid, {', '.join(Words._fields)}) VALUES (?, ?, ?, ?)",
            (row.lastrowid, *words),
        )

    def lines(self, entry: Entry) -> tuple[list[str], list[str]]:
        """Its notes and its writing. A sidecar that repeats its caption adds nothing."""
        notes = self.decode(entry.notes.notes, list[str])
        text = self.decode(entry.content.text or "[]", list[str])
        return [note for note in notes if note != entry.content.caption], text

    def decode(self, stored: str, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(stored, type=kind)
        except (msgspec.DecodeError, TypeError) as error:
            raise self.damaged() from error

    def set_place(self, file: File) -> None:
        query = "UPDATE photos SET drive = ?, volume = ? WHERE path = ?"
        self._db.execute(query, (file.drive, file.volume, file.path))

    def remove(self, paths: Iterable[bytes]) -> None:
        self._db.executemany("DELETE FROM photos WHERE path = ?", zip(paths))

    def _files(self, condition: str, *values: object) -> Iterator[File]:
        query = f"SELECT {', '.join(File._fields)} FROM photos WHERE {condition}"
        return (File(*row) for row in self._db.execute(query, values))

    def _entries(self, condition: str, *values: object) -> Iterator[Entry]:
        query = f"SELECT {self._columns(_COLUMNS)} FROM photos WHERE {condition}"
        content, notes = len(File._fields), -len(Notes._fields)
        for row in self._db.execute(query, values):
            yield Entry(File(*row[:content]), Content(*row[content:notes]), Notes(*row[notes:]))

    def _ids(self, selection: str, *values: object) -> Array:
        """As one string, which is several times faster than a row for each."""
        query = f"SELECT group_concat(id) FROM (SELECT {selection})"
        (joined,) = self._db.execute(query, values).fetchone()
        return np.fromstring(joined or "", np.int64, sep=",")

    def _columns(self, names: Iterable[str]) -> str:
        """An index of version 1 is searched as it is, with defaults for what it lacks."""
        lacking = {} if self._is_current() else _ADDED_COLUMNS
        return ", ".join(lacking[name][1] if name in lacking else name for name in names)

    def _is_current(self) -> bool:
        return self._value("PRAGMA user_version") == VERSION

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
