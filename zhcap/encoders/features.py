"""The features that models ask for, from one pass of each network over a photo."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zhcap.common.arrays import Array
from zhcap.common.parallel import SINGLE_PROCESS, ProcessGroup, thread_map
from zhcap.config import RegionSettings
from zhcap.data.dataset import Example, photo_files
from zhcap.data.photos import Photo
from zhcap.encoders.cache import FeatureTable, Rows
from zhcap.encoders.extraction import digest, fill, photo_features, unreadable
from zhcap.encoders.image import EncoderOutput, open_encoder
from zhcap.encoders.imported_regions import ImportedRegions
from zhcap.encoders.regions import cut_regions
from zhcap.errors import PhotoError
from zhcap.records import PhotoFile
from zhcap.specs import EncoderSpec, Precision, View

BLANK = "the image is blank"


class NamedPhoto(NamedTuple):
    name: str
    photo: Photo


class FeatureSpec(NamedTuple):
    """One kind of features: an encoder's pooled vector, its feature map, or regions of it."""

    encoder: EncoderSpec
    view: View | RegionSettings
    detector: EncoderSpec | None = None


class FeatureSpecs(NamedTuple):
    """Every kind of features that one model reads."""

    pooled: FeatureSpec
    keyword_cells: FeatureSpec | None = None  # For the convolutional keyword head.
    regions: FeatureSpec | None = None

    @classmethod
    def of(
        cls, encoder: EncoderSpec, regions: RegionSettings | None, detector: EncoderSpec | None
    ) -> "FeatureSpecs":
        pooled = FeatureSpec(encoder, "pooled")
        if encoder.library == "imported":
            return cls(pooled, regions=FeatureSpec(encoder, "cells"))
        return cls(pooled, regions=FeatureSpec(encoder, regions, detector) if regions else None)

    def with_keyword_encoder(self, encoder: EncoderSpec | None) -> "FeatureSpecs":
        return self._replace(keyword_cells=FeatureSpec(encoder, "cells") if encoder else None)

    def at(self, precision: Precision) -> dict[FeatureSpec, Precision]:
        return dict.fromkeys(filter(None, self), precision)


PhotoFeatures = dict[FeatureSpec, Array]  # Of one photo, or stacked for a batch.


def stack(photos: Sequence[PhotoFeatures]) -> PhotoFeatures:
    return {
        feature_spec: np.array([photo[feature_spec] for photo in photos], np.float32)
        for feature_spec in photos[0]
    }


class FeatureExtractor:
    def __init__(self, feature_specs: Mapping[FeatureSpec, Precision], device: str = "cpu") -> None:
        self.feature_specs = dict(feature_specs)
        specs = {
            s: p
            for feature_spec, p in feature_specs.items()
            for s in (feature_spec.encoder, feature_spec.detector)
            if s
        }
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

    def stream(self, photos: Iterable[NamedPhoto]) -> Iterator[PhotoFeatures | PhotoError]:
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

    def _assemble(self, name: str, outputs: Sequence[EncoderOutput | PhotoError]) -> PhotoFeatures:
        found = {spec: _as_features(source.read(name)) for spec, source in self._imported.items()}
        for spec, output in zip(self.encoders, outputs, strict=True):
            if isinstance(output, PhotoError) or output.blank:
                raise output if isinstance(output, PhotoError) else PhotoError(BLANK)
            found[spec] = output
        return {
            feature_spec: getattr(found[feature_spec.encoder], feature_spec.view)
            if isinstance(feature_spec.view, str)
            else cut_regions(
                found[feature_spec.encoder].cells,
                found[feature_spec.detector].cells if feature_spec.detector else None,
                feature_spec.view,
            )
            for feature_spec in self.feature_specs
        }

    def cached(
        self, examples: list[Example], process_group: ProcessGroup = SINGLE_PROCESS
    ) -> dict[FeatureSpec, Rows]:
        """One row for each example. An unreadable photo stops the job."""
        files = photo_files(examples) if self.encoders else {}
        rows = {}
        # The feature map comes first, because its pass stores the pooled feature too.
        for feature_spec in sorted(
            self.feature_specs, key=lambda feature_spec: feature_spec.view == "pooled"
        ):
            if not isinstance(feature_spec.view, str):
                rows[feature_spec] = self._cached_regions(
                    feature_spec, feature_spec.view, files, process_group
                )
            elif feature_spec.encoder in self._imported:
                rows[feature_spec] = self._cached_import(
                    feature_spec.encoder, feature_spec.view, examples, process_group
                )
            else:
                rows[feature_spec] = photo_features(
                    self.encoders[feature_spec.encoder], files, feature_spec.view, process_group
                )
        return rows

    def _cached_regions(
        self,
        feature_spec: FeatureSpec,
        settings: RegionSettings,
        files: Mapping[str, PhotoFile],
        process_group: ProcessGroup,
    ) -> Rows:
        """Cut from the cached feature maps, so that another grid needs no pass of the encoder."""
        encoders = [
            self.encoders[spec] for spec in (feature_spec.encoder, feature_spec.detector) if spec
        ]
        cells, *detections = (photo_features(e, files, "cells", process_group) for e in encoders)

        def cut(row: int) -> list[Array]:
            boxes = detections[0].stored(row) if detections else None
            return [cut_regions(cells.stored(row), boxes, settings)]

        name = feature_spec.encoder.fingerprint(
            [encoder.fingerprint for encoder in encoders], settings
        )
        tables, rows = [FeatureTable(f"{name}-regions")], range(len(cells))
        return fill(
            tables, cells.keys, rows, lambda r: thread_map(cut, r), "Cutting regions", process_group
        )

    def _cached_import(
        self, spec: EncoderSpec, view: View, examples: list[Example], process_group: ProcessGroup
    ) -> Rows:
        source, names = self._imported[spec], [example.name for example in examples]

        def read(name: str) -> list[Array]:
            try:
                return [getattr(_as_features(source.read(name)), view)]
            except PhotoError as error:
                raise unreadable(name, error) from error

        tables = [FeatureTable(f"{spec.fingerprint(source.identity)}-{view}")]
        keys = [digest(name.encode()) for name in names]
        return fill(
            tables, keys, names, lambda n: thread_map(read, n), "Importing regions", process_group
        )


def _as_features(regions: Array) -> EncoderOutput:
    """Imported regions take the place of a feature map, and their mean of the pooled feature."""
    mean = regions[regions[:, -1] > 0, :-4].mean(0, dtype=np.float32)
    return EncoderOutput(mean.astype(np.float16), regions, False)
