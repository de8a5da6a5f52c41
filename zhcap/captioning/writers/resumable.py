"""An output file that fills as results come, and that the same command can continue.

A result reaches the journal before the output. So wherever a run is killed, the output is the
start of what the journal gives. A file that is anything else holds someone's work, and is refused.
"""

import hashlib
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from zhcap.captioning.writers.formats import Writer, output_file
from zhcap.captioning.writers.journal import (
    VERSION,
    Journal,
    JournalEntry,
    JournalHeader,
    Past,
    Stamp,
)
from zhcap.common.files import refuse_overwrite
from zhcap.common.parallel import batched
from zhcap.errors import ZhcapError
from zhcap.records import Caption

_SYNC_EVERY = 16
# What a power cut, or a copy made during the run, can leave at the end: zeros, or half a record.
_TORN = re.compile(rb'\0+|\{"image".*[^}]')
_MAX_TORN_BYTES = 1 << 20


class ResumableOutput:
    """`photos` maps names to files. Use it within `sole_writer`."""

    def __init__(
        self,
        path: Path,
        writer: Writer,
        streams: bool,
        photos: Mapping[str, Path],
        settings: Mapping[str, object],
        overwrite: bool,
    ) -> None:
        self.path, self.writer, self.streams = path, writer, streams
        self._journal = Journal(path)
        self._settings = {name: _digest(value) for name, value in settings.items()}
        self._stamps = {name: _stamp(file) for name, file in photos.items()}
        # A photo that has gone keeps its record; one that failed or has changed is done again.
        self._entries = [
            entry
            for entry in self._recall(overwrite)
            if entry.stamp and self._stamps.get(entry.image) in (entry.stamp, None)
        ]
        self.done = {entry.image for entry in self._entries}

    def write(self, results: Iterable[Caption], order: list[str]) -> None:
        """Add the results of the photos that are not `done`, and leave the file in this order."""
        batches = batched(results, _SYNC_EVERY)
        first = next(batches, [])  # A model that cannot start must not cost the old file.
        self._restart()
        fresh = self._noted(chain([first], batches))
        if self.streams:
            self._fill(chain(_results(self._entries.copy()), fresh))
        else:
            for _ in fresh:
                pass
        known = {entry.image: entry for entry in self._entries}
        ordered = [known[name] for name in order]
        ordered += [entry for entry in known.values() if entry.image not in self._stamps]
        if not self.streams or ordered != self._entries:
            self._entries = ordered
            self._restart()
            self._fill(_results(ordered))
        self._journal.replace(JournalHeader(VERSION, self._settings, finished=True), ordered)

    def _recall(self, overwrite: bool) -> list[JournalEntry]:
        past = self._journal.read()
        if past is None or not self.path.is_file():
            refuse_overwrite(self.path, overwrite)
            # Deleting the output asks for a fresh start, but a submission has none until the end.
            waiting = past and not (self.streams or past.header.finished)
            return (
                past.entries if past and waiting and past.header.settings == self._settings else []
            )
        differing = [k for k, v in self._settings.items() if past.header.settings.get(k) != v]
        if differing:
            problem = f"is from a run that differs in: {', '.join(differing)}"
        elif not self._holds_only(past):
            problem = "has been changed since zhcap wrote it"
        else:
            return [] if overwrite and past.header.finished else past.entries
        if overwrite:
            return []
        raise ZhcapError(
            f"{self.path} already exists, and {problem}; choose another name, or pass --overwrite"
        )

    def _holds_only(self, past: Past) -> bool:
        expected = io.BytesIO()
        with io.TextIOWrapper(expected, "utf-8", newline="") as stream:
            self.writer(_results(past.entries), stream)
            stream.flush()
            if self.path.stat().st_size > expected.tell() + _MAX_TORN_BYTES:
                return False
            content = self.path.read_bytes()
            last_line = content.rfind(b"\n") + 1
            if not past.header.finished and _TORN.fullmatch(content, last_line):
                content = content[:last_line]
            return expected.getvalue().startswith(content)

    def _restart(self) -> None:
        """Empty the output first: an empty file is the start of what any journal gives."""
        if not self.streams:
            self.path.unlink(missing_ok=True)
        elif self.path.exists():
            self.path.write_bytes(b"")
        self._journal.replace(JournalHeader(VERSION, self._settings), self._entries)

    def _noted(self, batches: Iterable[list[Caption]]) -> Iterator[Caption]:
        for batch in batches:
            entries = [
                JournalEntry(
                    result.image,
                    None if result.error else self._stamps[result.image],
                    msgspec.Raw(msgspec.json.encode(result)),
                )
                for result in batch
            ]
            self._journal.append(entries)
            self._entries += entries
            yield from batch

    def _fill(self, results: Iterable[Caption]) -> None:
        path = self.path
        with (
            path.open("w", encoding="utf-8", newline="")
            if self.streams
            else output_file(path) as stream
        ):
            self.writer(results, stream)


@contextmanager
def sole_writer(output: Path) -> Iterator[None]:
    """Two runs into one file would interleave. The system frees the lock of a killed one."""
    lock = FileLock(output.with_name(f".{output.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise ZhcapError(
            f"another run is writing {output}; wait, or choose another name"
        ) from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


def _results(entries: list[JournalEntry]) -> Iterator[Caption]:
    return (entry.result() for entry in entries)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(msgspec.to_builtins(value)).encode()).hexdigest()[:16]


def _stamp(file: Path) -> Stamp | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
