"""The hidden file beside an output that says which run wrote it, and what that run has done.

It is JSON lines: a header, and then one entry for each record of the output, in the same order.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from zhcap.common.files import atomic
from zhcap.errors import ZhcapError
from zhcap.records import Caption

VERSION = 2  # Version 1 had no `predecessor`, and reads as it is.
Stamp = tuple[int, int]  # A photo's size and time of change.


class JournalHeader(msgspec.Struct):
    format: int
    settings: dict[str, str] = {}  # A digest of each thing that the results depend on.
    finished: bool = False
    predecessor: str | None = None  # The digest of an older output, which stays until the end.


class JournalEntry(msgspec.Struct, array_like=True, gc=False):
    image: str
    stamp: Stamp | None  # None for a failure, which the next run tries again.
    record: msgspec.Raw  # Left as JSON, at a quarter of the memory.

    def result(self) -> Caption:
        return msgspec.json.decode(self.record, type=Caption)


class Past(NamedTuple):
    header: JournalHeader
    entries: list[JournalEntry]


class Journal:
    def __init__(self, output: Path) -> None:
        self.output, self.path = output, output.with_name(f".{output.name}.zhcap")

    def read(self) -> Past | None:
        """Up to the first damaged line, such as the one that a kill cut short."""
        past = None
        with suppress(FileNotFoundError, ValueError), self.path.open("rb") as lines:
            header = msgspec.json.decode(lines.readline(), type=JournalHeader)
            if header.format > VERSION:
                raise ZhcapError(
                    f"{self.output} was written by a newer zhcap; upgrade, or choose another name"
                )
            past = Past(header, [])
            for line in lines:
                entry = msgspec.json.decode(line, type=JournalEntry)
                entry.result()
                past.entries.append(entry)
        return past

    def replace(self, header: JournalHeader, entries: Iterable[JournalEntry]) -> None:
        with atomic(self.path, like=self.output) as scratch:
            _append(scratch, [header, *entries])

    def append(self, entries: Iterable[JournalEntry]) -> None:
        _append(self.path, entries)


def _append(path: Path, values: Iterable[msgspec.Struct]) -> None:
    with path.open("ab") as stream:
        stream.writelines(msgspec.json.encode(value) + b"\n" for value in values)
        stream.flush()
        os.fsync(stream.fileno())
