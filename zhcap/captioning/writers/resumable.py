"""An output file that fills as results come, and that the same command can continue.

A result reaches the journal before the output. So wherever a run is killed, the output is the
start of what the journal gives, or the finished file that the journal names as its predecessor.
A file that is anything else holds someone's work, and is refused.
"""

import hashlib
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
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
from zhcap.common.files import file_digest, refuse_overwrite, remove_scratch_files
from zhcap.common.parallel import batched
from zhcap.errors import ZhcapError
from zhcap.records import Caption

_SYNC_EVERY = 16
# What a power cut, or a copy made during the run, can leave at the end: zeros, or half a record.
_TORN = re.compile(rb'\0+|\{"image".*[^}]')
_MAX_TORN_BYTES = 1 << 20


class ResumableOutput:
    """`photos` maps names to files. Use it within `sole_writer`.

    A format that does not stream has one record for each `record_id`.
    """

    def __init__(
        self,
        path: Path,
        writer: Writer,
        streams: bool,
        photos: Mapping[str, Path],
        settings: Mapping[str, object],
        overwrite: bool,
        record_id: Callable[[str], object] = str,
    ) -> None:
        self.path, self.writer, self.streams = path, writer, streams
        self._journal = Journal(path)
        remove_scratch_files([path, self._journal.path])
        self._settings = {name: _digest(value) for name, value in settings.items()}
        self._unset = {name for name, value in settings.items() if not value}
        self._stamps = {name: _stamp(file) for name, file in photos.items()}
        self._is_unfinished = False  # Whether the file is only the start of this run's output.
        self._is_whole = False  # Whether it is all of a finished run's.
        self._recalled = self._recall(overwrite)
        # A photo that failed or has changed is done again. One that has gone keeps its record,
        # unless another has taken its id, as it does itself when it moves to a subfolder.
        taken = set(map(record_id, photos))
        self._entries = [
            entry
            for entry in self._recalled
            if entry.stamp and self._stamps.get(entry.image) in (entry.stamp, None)
            if entry.image in photos or record_id(entry.image) not in taken
        ]
        self.done = {entry.image for entry in self._entries}

    def write(self, results: Iterable[Caption], order: list[str]) -> None:
        """Add the results of the photos that are not `done`, and leave the file in this order."""
        batches = batched(results, _SYNC_EVERY)
        first = next(batches, [])  # A model that cannot start must not cost the old journal.
        if self._is_whole and not first and self._in_order(order) == self._recalled:
            return
        in_place = self.streams and (self._is_unfinished or not self.path.exists())
        self._restart_journal()
        fresh = self._noted(chain([first], batches))
        if in_place:
            with self.path.open("w", encoding="utf-8", newline="") as stream:
                self.writer(chain(_results(self._entries.copy()), fresh), stream)
        else:
            for _ in fresh:
                pass
        ordered = self._in_order(order)
        if ordered != self._entries:
            self._entries, in_place = ordered, False
            self._restart_journal()
        if not in_place:
            with output_file(self.path) as stream:
                self.writer(_results(ordered), stream)
        self._journal.replace(JournalHeader(VERSION, self._settings, finished=True), ordered)

    def _in_order(self, order: list[str]) -> list[JournalEntry]:
        known = {entry.image: entry for entry in self._entries}
        gone = [entry for entry in known.values() if entry.image not in self._stamps]
        return [known[name] for name in order] + gone

    def _recall(self, overwrite: bool) -> list[JournalEntry]:
        past = self._journal.read()
        if past is None or not self.path.is_file():
            refuse_overwrite(self.path, overwrite)
            # Deleting the output asks for a fresh start, but a submission has none until the end.
            waiting = past and not (self.streams or past.header.finished or past.header.predecessor)
            return past.entries if past and waiting and not self._differing(past) else []
        if differing := self._differing(past):
            problem = f"is from a run that differs in: {', '.join(differing)}"
        elif past.header.predecessor and past.header.predecessor == file_digest(self.path):
            return past.entries
        elif (missing := self._missing_bytes(past)) is None:
            problem = "has been changed since zhcap wrote it"
        elif overwrite and past.header.finished:
            return []
        else:
            self._is_unfinished = not past.header.finished
            self._is_whole = past.header.finished and not missing
            return past.entries
        if overwrite:
            return []
        raise ZhcapError(
            f"{self.path} already exists, and {problem}; choose another name, or pass --overwrite"
        )

    def _differing(self, past: Past) -> list[str]:
        """An option that is newer than the journal counts only if it is set."""
        then = past.header.settings
        return [
            name
            for name, digest in self._settings.items()
            if then.get(name) != digest and (name in then or name not in self._unset)
        ]

    def _missing_bytes(self, past: Past) -> int | None:
        """How much the file lacks of what the journal gives; None if it holds anything else."""
        entries = past.entries
        if past.header.format == 1 and not self.streams:  # Those submissions left failures out.
            entries = [entry for entry in entries if entry.stamp]
        expected = io.BytesIO()
        with io.TextIOWrapper(expected, "utf-8", newline="") as stream:
            self.writer(_results(entries), stream)
            stream.flush()
            if self.path.stat().st_size > expected.tell() + _MAX_TORN_BYTES:
                return None
            content = self.path.read_bytes()
            last_line = content.rfind(b"\n") + 1
            if not past.header.finished and _TORN.fullmatch(content, last_line):
                content = content[:last_line]
            whole = expected.getvalue()
            return len(whole) - len(content) if whole.startswith(content) else None

    def _restart_journal(self) -> None:
        """It vouches for the file as that is now, which its own entries may no longer give."""
        predecessor = file_digest(self.path) if self.path.exists() else None
        header = JournalHeader(VERSION, self._settings, predecessor=predecessor)
        self._journal.replace(header, self._entries)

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
