"""What a server offers: a model, and perhaps an index to search and a folder to review."""

from pathlib import Path
from threading import Lock

from zhcap.captioning.captioner import Captioner
from zhcap.retrieval.photo_index import PhotoIndex
from zhcap.retrieval.store import FILE
from zhcap.server.batching import Batcher
from zhcap.server.review.folder import Folder


class Served:
    """The index need not be there yet: it is searched from the moment that it is."""

    def __init__(
        self,
        captioner: Captioner,
        index: Path | None = None,
        folder: Path | None = None,
        detailed: bool = False,
    ) -> None:
        self.captioner, self.batcher = captioner, Batcher(captioner)
        self._index_folder, self._lock = index, Lock()
        self._index: PhotoIndex | None = None
        self.index()  # A damaged one is reported now.
        self.folder = Folder(folder, captioner, self.batcher, detailed) if folder else None

    @property
    def searchable(self) -> bool:
        return self._index_folder is not None and (self._index_folder / FILE).is_file()

    def index(self) -> PhotoIndex | None:
        if not self.searchable:
            return None
        with self._lock:
            self._index = self._index or PhotoIndex(self._index_folder)
            return self._index

    def close(self) -> None:
        if self.folder:
            self.folder.close()
