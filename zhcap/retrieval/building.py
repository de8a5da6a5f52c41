"""Bring an index up to date with a folder, doing only what has changed."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from zhcap.captioning.captioner import Captioner
from zhcap.captioning.inputs import gather
from zhcap.captioning.reading import Reader
from zhcap.common import progress
from zhcap.common.files import StrPath
from zhcap.data.photos import describe_failure
from zhcap.encoders.text_tower import TextTower
from zhcap.errors import DataError, DownloadError, PhotoError
from zhcap.records import Caption, IndexUpdate
from zhcap.retrieval.changes import (
    identified,
    is_as_indexed,
    is_unchanged,
    respelt,
    stat_file,
)
from zhcap.retrieval.completing import read_writing, update_notes
from zhcap.retrieval.describing import describe_files
from zhcap.retrieval.drives import Drives
from zhcap.retrieval.notes import Sidecars
from zhcap.retrieval.store import Content, File, Store, index_folder
from zhcap.retrieval.twins import has_better_twin, spare_paths


def update_index(
    photos: StrPath,
    index: StrPath | None,
    load: Callable[[], Captioner],
    captioner: str | None = None,
    detailed: bool = False,
    ocr: bool | None = None,
) -> IndexUpdate:
    """`load` is called only if some photo needs describing.

    With `captioner`, the `captioner_id` of that model, other models' captions are written again.
    """
    root, reader = Path(photos).resolve(), Reader(ocr)
    if root.is_file():
        raise DataError(f"{photos} is a file; give the folder that holds the photos")
    if not root.is_dir():
        raise DataError(f"there is no folder {photos}; check the path, and that its drive is in")
    paths = [named.photo for named in gather(root) if isinstance(named.photo, Path)]
    if not paths:
        raise DataError(
            f"there are no photos in {photos}; check the path. Any entries for it are kept, "
            "until 'zhcap index --forget' drops them"
        )
    with _writable(index_folder(index), create=True) as store:
        update = _Update(store, root, captioner, detailed, reader).run(paths, load)
    try:  # Now, so that a later search works offline.
        TextTower().prepare()
    except DownloadError as error:
        progress.log.warning("The index is saved, but its first search needs a download: %s", error)
    return update


def forget(photos: StrPath, index: StrPath | None) -> IndexUpdate:
    """Drop a folder's entries, whether or not it still exists."""
    with _writable(index_folder(index), create=False) as store:
        with store.transaction(writing=True):
            files = store.files_below(os.fsencode(Path(photos).resolve()))
            store.remove(file.path for file in files)
            update = IndexUpdate(str(store.folder), store.count(), removed=len(files))
        store.scrub()
        return update


@contextmanager
def _writable(folder: Path, create: bool) -> Iterator[Store]:
    if folder.is_file():
        raise DataError(f"{folder} is a file; --index takes a folder")
    if create:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    else:
        Store(folder).close()  # Refused here, before the lock makes the folder.
    try:
        with FileLock(folder / "index.lock", timeout=0), closing(Store(folder, create)) as store:
            store.upgrade()
            yield store
    except Timeout as error:
        raise DataError(f"another zhcap is writing to {folder}; wait until it ends") from error


class _Update:
    def __init__(
        self, store: Store, root: Path, captioner: str | None, detailed: bool, reader: Reader
    ) -> None:
        self.store, self.root, self.result = (
            store,
            os.fsencode(root),
            IndexUpdate(str(store.folder)),
        )
        with store.transaction():
            self.stored = {file.path: file for file in store.files_below(self.root)}
            self.outdated = store.captioned_by_others(captioner) if captioner else set()
            self.drives = Drives(store)
        self.captioner, self.detailed, self.reader = captioner, detailed, reader
        self.sidecars = Sidecars()

    def run(self, paths: Sequence[Path], load: Callable[[], Captioner]) -> IndexUpdate:
        listed = set(map(os.fsencode, paths))
        with self.store.transaction(writing=True):
            checked = map(self._new_or_changed, progress.track(paths, "Checking", len(paths)))
            # Moves come first, while the entries of the old paths are still there to be reused.
            pending = self._reuse_entries(list(filter(None, checked)))
            self._remove_gone(listed)
            self.store.remove(spare_paths(self.store.files_with_copies()))
        self._complete(listed - {file.path for file in pending})
        if pending:
            self._describe(pending, load())
        if self.result.removed or self.result.changed:
            self.store.scrub()
        with self.store.transaction():
            self.result.photos = self.store.count()
        return self.result

    def _new_or_changed(self, path: Path) -> File | None:
        try:
            file = self.drives.placed(stat_file(path))
            stored = self.stored.get(file.path)
            if stored and is_unchanged(file, stored) and file.path not in self.outdated:
                if (file.drive, file.volume) != (stored.drive, stored.volume):
                    self.store.set_place(file)
                self.result.unchanged += 1
                return None
            if not stored and has_better_twin(file, self.store):
                self.result.unchanged += 1
                return None
            # Only a file of some entry's size can have its content, and is worth reading now.
            return identified(file) if self.store.has_size(file.size) else file
        except OSError as error:
            self._fail(os.fsencode(path), describe_failure(error))
            return None

    def _reuse_entries(self, files: list[File]) -> list[File]:
        """Moved, copied and touched photos take the entry of their content. Returns the others."""
        # All are looked up before any entry is replaced, since photos may have swapped names.
        contents: dict[bytes, Content] = {}
        vacated: dict[bytes, list[bytes]] = defaultdict(list)
        for size, digest in {(file.size, file.digest) for file in files if file.digest}:
            for copy, content, _ in self.store.copies(size, digest):
                if self.captioner in (None, content.captioner):
                    contents[digest] = content
                vacated[digest] += [copy.path] if self.drives.is_gone(copy) else []
        for file in (file for file in files if file.digest in contents):
            is_same = file.path in self.stored and self.stored[file.path].digest == file.digest
            if is_same and file.path not in self.outdated:
                self.result.unchanged += 1
            elif vacated[file.digest]:
                self.store.remove([old := vacated[file.digest].pop()])
                self.stored.pop(old, None)
                self.result.moved += 1
            else:
                self._count(file)
            self.store.put(file, contents[file.digest])
        return [file for file in files if file.digest not in contents]

    def _remove_gone(self, present: set[bytes]) -> None:
        unlisted = self.stored.keys() - present
        absent = {path for path in unlisted if not os.path.exists(path)}
        gone = {path for path in absent if self.drives.is_gone(self.stored[path])}
        gone |= respelt(unlisted - absent, present)
        self.store.remove(gone)
        self.result.removed, self.result.unreachable = len(gone), len(absent - gone)

    def _complete(self, paths: set[bytes]) -> None:
        with self.store.transaction():
            stamps = self.store.sidecars_below(self.root)
            files = (file for file in self.store.files_below(self.root) if file.path in paths)
            stale = [file for file in files if stamps[file.path] != self.sidecars.stamp(file)]
        if stale:
            update_notes(self.store, stale, self.sidecars)
        with self.store.transaction():
            unread = self.store.unread_below(self.root, self.reader.least)
        if unread := [file for file in unread if file.path in paths]:
            self.result.read += read_writing(self.store, unread, self.reader)

    def _describe(self, files: list[File], captioner: Captioner) -> None:
        remaining = iter(files)
        with progress.bar("Indexing", len(files)) as advance:
            for batch in describe_files(captioner, files, self.detailed, self.reader):
                with self.store.transaction(writing=True):
                    for content in batch:
                        self._add(next(remaining), content)
                advance(len(batch))

    def _add(self, file: File, content: Content | PhotoError) -> None:
        if isinstance(content, PhotoError):
            self.store.remove([file.path])  # Any entry is of what the file used to be.
            return self._fail(file.path, str(content))
        try:
            file = identified(file)
            if not is_as_indexed(file):
                return self._fail(file.path, "the file changed while it was read; index again")
        except OSError as error:
            return self._fail(file.path, describe_failure(error))
        self.store.put(file, content, self.sidecars.read(file))
        self.result.read += content.text is not None
        return self._count(file)

    def _count(self, file: File) -> None:
        if file.path in self.stored:
            self.result.changed += 1
        else:
            self.result.added += 1

    def _fail(self, path: bytes, reason: str) -> None:
        self.result.failed.append(Caption(os.fsdecode(path), error=reason))
        progress.log.error("%s: %s", os.fsdecode(path), reason)
