"""The features that models ask for, from one pass of each network over a photo."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zhcap.config import RegionSettings
from zhcap.datasets.dataset import Example, photo_files
from zhcap.errors import PhotoError
from zhcap.features.imported import ImportedRegions
from zhcap.features.regions import cut_regions
from zhcap.parallel import thread_map
from zhcap.records import PhotoFile
from zhcap.runtime.sessions import Array
from zhcap.vision.cache import FeatureTable, Rows
from zhcap.vision.encoders import Features, open_encoder
from zhcap.vision.extraction import ALONE, Team, digest, fill, photo_features, unreadable
from zhcap.vision.photos import Photo
from zhcap.vision.specs import EncoderSpec, Precision, View

BLANK = "the image is blank"


class Named(NamedTuple):
    name: str
    photo: Photo


class Feed(NamedTuple):
    """One kind of features."""

    encoder: EncoderSpec
    view: View | RegionSettings
    detector: EncoderSpec | None = None


class Feeds(NamedTuple):
    """All that one model reads."""

    pooled: Feed
    keyword_cells: Feed | None = None  # For the convolutional keyword head.
    regions: Feed | None = None

    def at(self, precision: Precision) -> dict[Feed, Precision]:
        return dict.fromkeys(filter(None, self), precision)


Seen = dict[Feed, Array]  # Of one photo, or stacked for a batch.


def stack(photos: Sequence[Seen]) -> Seen:
    return {feed: np.array([photo[feed] for photo in photos], np.float32) for feed in photos[0]}


class FeedReader:
    def __init__(self, feeds: Mapping[Feed, Precision], device: str = "cpu") -> None:
        self.feeds = dict(feeds)
        specs = {s: p for feed, p in feeds.items() for s in (feed.encoder, feed.detector) if s}
        self._imported = {
            spec: ImportedRegions(Path(spec.source), spec.size)
            for spec in specs
            if spec.library == "imported"
        }
        self.encoders = {
            spec: open_encoder(spec, device, precision)
            for spec, precision in specs.items()
            if spec not in self._imported
        }

    def stream(self, photos: Iterable[Named]) -> Iterator[Seen | PhotoError]:
        """In order, and a little ahead of the reader. Nothing is cached."""
        own, *copies = tee(photos, 1 + len(self.encoders))
        streams = [
            encoder.encode(named.photo for named in copy)
            for encoder, copy in zip(self.encoders.values(), copies, strict=True)
        ]
        for named, *outputs in zip(own, *streams, strict=True):
            try:
                yield self._assemble(named.name, outputs)
            except PhotoError as error:
                yield error

    def _assemble(self, name: str, outputs: Sequence[Features | PhotoError]) -> Seen:
        found = {spec: _as_features(source.read(name)) for spec, source in self._imported.items()}
        for spec, output in zip(self.encoders, outputs, strict=True):
            if isinstance(output, PhotoError) or output.blank:
                raise output if isinstance(output, PhotoError) else PhotoError(BLANK)
            found[spec] = output
        return {
            feed: getattr(found[feed.encoder], feed.view)
            if isinstance(feed.view, str)
            else cut_regions(
                found[feed.encoder].cells,
                found[feed.detector].cells if feed.detector else None,
                feed.view,
            )
            for feed in self.feeds
        }

    def cached(self, examples: list[Example], team: Team = ALONE) -> dict[Feed, Rows]:
        """One row for each example. An unreadable photo stops the job."""
        files = photo_files(examples) if self.encoders else {}
        rows = {}
        # The feature map comes first, because its pass stores the pooled feature too.
        for feed in sorted(self.feeds, key=lambda feed: feed.view == "pooled"):
            if not isinstance(feed.view, str):
                rows[feed] = self._cached_regions(feed, feed.view, files, team)
            elif feed.encoder in self._imported:
                rows[feed] = self._cached_import(feed.encoder, feed.view, examples, team)
            else:
                rows[feed] = photo_features(self.encoders[feed.encoder], files, feed.view, team)
        return rows

    def _cached_regions(
        self, feed: Feed, settings: RegionSettings, files: Mapping[str, PhotoFile], team: Team
    ) -> Rows:
        """Cut from the cached feature maps, so that another grid needs no pass of the encoder."""
        encoders = [self.encoders[spec] for spec in (feed.encoder, feed.detector) if spec]
        cells, *detections = (photo_features(e, files, "cells", team) for e in encoders)

        def cut(row: int) -> list[Array]:
            boxes = detections[0].stored(row) if detections else None
            return [cut_regions(cells.stored(row), boxes, settings)]

        name = feed.encoder.fingerprint([encoder.fingerprint for encoder in encoders], settings)
        tables, rows = [FeatureTable(f"{name}-regions")], range(len(cells))
        return fill(tables, cells.keys, rows, lambda r: thread_map(cut, r), "Cutting regions", team)

    def _cached_import(
        self, spec: EncoderSpec, view: View, examples: list[Example], team: Team
    ) -> Rows:
        source, names = self._imported[spec], [example.name for example in examples]

        def read(name: str) -> list[Array]:
            try:
                return [getattr(_as_features(source.read(name)), view)]
            except PhotoError as error:
                raise unreadable(name, error) from error

        tables = [FeatureTable(f"{spec.fingerprint(source.identity)}-{view}")]
        keys = [digest(name.encode()) for name in names]
        return fill(tables, keys, names, lambda n: thread_map(read, n), "Importing regions", team)


def _as_features(regions: Array) -> Features:
    """Imported regions take the place of a feature map, and their mean of the pooled feature."""
    mean = regions[regions[:, -1] > 0, :-4].mean(0, dtype=np.float32)
    return Features(mean.astype(np.float16), regions, False)
