"""Read every photo's sidecars, and let the model describe it, while a person works."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from threading import Event, Thread

from zhcap.captioning.options import CaptionOptions
from zhcap.common.parallel import cores
from zhcap.common.progress import log
from zhcap.encoders.features import NamedPhoto
from zhcap.errors import first_line
from zhcap.server.batching import Batcher
from zhcap.server.review.listing import Photo
from zhcap.server.review.suggestions import Suggestions, stamp_of

_LULL = 0.3  # Seconds after a thumbnail, for which the cores are left to the next ones.


class Background:
    """First the photos on screen; then those with no caption; then the rest, for confidences."""

    def __init__(self, batcher: Batcher, suggestions: Suggestions, options: CaptionOptions) -> None:
        self._batcher, self._suggestions, self._options = batcher, suggestions, options
        self._rest: Iterator[Photo | None] = iter(())
        self._on_screen: deque[Photo] = deque()
        self._busy_until, self._stopped, self._woken = 0.0, False, Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def take_on(self, photos: list[Photo]) -> None:
        self._rest = self._in_order(photos)
        self._woken.set()

    def hurry(self, photos: list[Photo]) -> None:
        self._on_screen = deque(photos)
        self._woken.set()

    def give_way(self) -> None:
        self._busy_until = time.monotonic() + _LULL

    def stop(self) -> None:
        self._stopped = True
        self._woken.set()
        self._thread.join()

    def _in_order(self, photos: list[Photo]) -> Iterator[Photo | None]:
        """None stands for a step with nothing to describe, after which others get their turn."""
        for photo in photos:
            photo.notes()
            photo.error = None
            self._is_due(photo)
            yield None
        yield from sorted(photos, key=lambda photo: bool(photo.known and photo.known.caption))

    def _run(self) -> None:
        size = min(16, 2 * cores())  # Few, so that a person's own request waits for little.
        while not self._stopped:
            if (pause := self._busy_until - time.monotonic()) > 0:
                time.sleep(pause)
                continue
            self._woken.clear()
            urgent = self._on_screen
            batch: list[Photo | None] = [urgent.popleft() for _ in range(min(size, len(urgent)))]
            if batch := batch or list(islice(self._rest, size)):
                self._describe([photo for photo in batch if photo and self._is_due(photo)])
            elif not self._stopped:
                self._woken.wait()

    def _is_due(self, photo: Photo) -> bool:
        photo.described = bool(photo.error or self._suggestions.get(photo))
        return not photo.described

    def _describe(self, photos: list[Photo]) -> None:
        if not photos:
            return
        stamps = [stamp_of(photo) for photo in photos]
        named = [NamedPhoto(photo.id, Path(photo.path)) for photo in photos]
        try:
            jobs = [self._batcher.submit(each, self._options, explained=False) for each in named]
            done = list(zip(photos, stamps, (job.result().record for job in jobs), strict=True))
            self._suggestions.put((p.id, stamp, r) for p, stamp, r in done if not r.error)
            errors = [record.error for *_, record in done]
        except Exception as error:  # Such as a full disk. These photos show it, and the rest go on.
            log.error("Could not describe %d photos: %s", len(photos), first_line(error))
            errors = [first_line(error)] * len(photos)
        for photo, reason in zip(photos, errors, strict=True):
            photo.described, photo.error = True, reason
