"""Let concurrent requests share batches, in the two stages that a folder run has."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

import msgspec

from zhcap.captioning.captioner import BATCH_SIZE, Captioner
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.encoders.features import NamedPhoto, PhotoFeatures
from zhcap.errors import PhotoError
from zhcap.visualize.explaining import Explainer, Explanation


class _Job(NamedTuple):
    photo: NamedPhoto
    options: bytes  # As JSON, so that equal options are one key.
    explained: bool
    answer: Future[Explanation]


class Batcher:
    """One thread encodes whichever photos are waiting, while another decodes the batch before.

    There is no batching delay: a batch is whatever came while the encoder was busy.
    """

    def __init__(self, captioner: Captioner) -> None:
        self._models, self._explainer = captioner.models, Explainer(captioner)
        self._waiting: deque[_Job] = deque()
        self._encoder, self._decoder = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._describer = lru_cache(8)(self._new_describer)
        list(self._explainer.extractor.stream([]))  # Any download comes now, not in a request.

    def submit(
        self, photo: NamedPhoto, options: CaptionOptions, explained: bool
    ) -> Future[Explanation]:
        """Unless `explained`, the answer has only its record."""
        job = _Job(photo, msgspec.json.encode(options), explained, Future())
        self._waiting.append(job)
        self._encoder.submit(self._encode)
        return job.answer

    def _encode(self) -> None:
        taken = [self._waiting.popleft() for _ in range(min(len(self._waiting), BATCH_SIZE))]
        jobs = [job for job in taken if job.answer.set_running_or_notify_cancel()]
        alike: dict[tuple[bytes, bool], list[tuple[_Job, PhotoFeatures | PhotoError]]] = (
            defaultdict(list)
        )
        with _failing_together(jobs):
            stream = self._explainer.extractor.stream(job.photo for job in jobs) if jobs else ()
            for job, features in zip(jobs, stream, strict=True):
                alike[job.options, job.explained].append((job, features))
            for (options, explained), batch in alike.items():
                self._decoder.submit(self._decode, batch, options, explained)

    def _decode(
        self,
        batch: Sequence[tuple[_Job, PhotoFeatures | PhotoError]],
        options: bytes,
        explained: bool,
    ) -> None:
        with _failing_together([job for job, _ in batch]):
            describer = self._describer(options)
            named = [(job.photo.name, features) for job, features in batch]
            records = describer.records(named, sources=[job.photo.photo for job, _ in batch])
            for (job, features), record in zip(batch, records, strict=True):
                job.answer.set_result(
                    self._explainer.explain(describer, record, features)
                    if explained and not isinstance(features, PhotoError)
                    else Explanation(record, None, None)
                )

    def _new_describer(self, options: bytes) -> Describer:
        return Describer(self._models, msgspec.json.decode(options, type=CaptionOptions))


@contextmanager
def _failing_together(jobs: Sequence[_Job]) -> Iterator[None]:
    """An error reaches every request that waits on this work, and the threads go on."""
    try:
        yield
    except Exception as error:
        for job in jobs:
            if not job.answer.done():
                job.answer.set_exception(error)
