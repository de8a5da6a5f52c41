"""Features for a whole data set, computed only where the cache lacks them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import TypeVar

from zhcap.common import progress
from zhcap.common.arrays import Array
from zhcap.common.parallel import SINGLE_PROCESS, ProcessGroup, batched
from zhcap.data.photos import describe_failure
from zhcap.encoders.cache import KEY_BYTES, FeatureTable, Rows
from zhcap.encoders.image import Encoder
from zhcap.encoders.text_tower import TextEncoder, TextTower
from zhcap.errors import DataError, PhotoError
from zhcap.records import PhotoFile
from zhcap.specs import View

T = TypeVar("T")
_FLUSH_EVERY = 64


def unreadable(name: str, reason: object) -> DataError:
    return DataError(
        f"photo {name}: {reason}; replace it, or remove its captions "
        "(zhcap data check lists every such photo)"
    )


def photo_features(
    encoder: Encoder,
    photos: Mapping[str, PhotoFile],
    view: View = "pooled",
    process_group: ProcessGroup = SINGLE_PROCESS,
) -> Rows:
    """One row for each photo, in order. An unreadable photo stops the job."""
    views = dict.fromkeys([view, "pooled"])  # The pooled feature is small, and comes free.

    def key(name: str) -> bytes:
        try:
            return digest(photos[name].read_bytes())
        except OSError as error:
            raise unreadable(name, describe_failure(error)) from error

    def compute(names: Sequence[str]) -> Iterator[list[Array]]:
        for name, features in zip(names, encoder.encode(photos[n] for n in names), strict=True):
            if isinstance(features, PhotoError):
                raise unreadable(name, features)
            yield [getattr(features, each) for each in views]

    tables = [FeatureTable(f"{encoder.fingerprint}-{each}") for each in views]
    return fill(
        tables, list(map(key, photos)), list(photos), compute, "Encoding photos", process_group
    )


def readable_photo_features(encoder: Encoder, photos: Mapping[str, PhotoFile]) -> dict[str, Array]:
    """Pooled features by name. An unreadable photo is noted and left out."""
    table, keys = FeatureTable(f"{encoder.fingerprint}-pooled"), {}
    for name, file in photos.items():
        try:
            keys[name] = digest(file.read_bytes())
        except OSError as error:
            progress.log.warning("%s: %s", name, describe_failure(error))
    if new := [name for name, key in keys.items() if key not in table]:
        results = progress.track(
            encoder.encode(photos[n] for n in new), "Encoding photos", len(new)
        )
        for chunk in batched(zip(results, new, strict=True), _FLUSH_EVERY):
            table.add({keys[n]: r.pooled for r, n in chunk if not isinstance(r, PhotoError)})
            for failure, name in (pair for pair in chunk if isinstance(pair[0], PhotoError)):
                progress.log.warning("%s: %s", name, failure)
    keys = {name: key for name, key in keys.items() if key in table}
    return dict(zip(keys, table.rows(list(keys.values()))[:], strict=True)) if keys else {}


def text_features(
    texts: Sequence[str],
    process_group: ProcessGroup = SINGLE_PROCESS,
    encoder: TextEncoder | None = None,
) -> Rows:
    """By default, SigLIP 2's embeddings, computed on the CPU."""
    encoder = encoder or TextTower()

    def compute(missing: Sequence[str]) -> Iterator[list[Array]]:
        return ([value] for value in encoder.encode(missing))

    tables = [FeatureTable(f"{encoder.fingerprint}-pooled")]
    return fill(
        tables, [digest(t.encode()) for t in texts], texts, compute, "Encoding text", process_group
    )


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]


def fill(
    tables: Sequence[FeatureTable],
    keys: Sequence[bytes],
    items: Sequence[T],
    compute: Callable[[Sequence[T]], Iterable[Sequence[Array]]],
    label: str,
    process_group: ProcessGroup,
) -> Rows:
    """The first table's rows. `compute` gives each item that it lacks a value for every table."""

    def extract(wanted: list[tuple[bytes, T]]) -> None:
        tables[0].refresh()
        missing = {key: item for key, item in wanted if key not in tables[0]}
        if not missing:
            return
        values = progress.track(compute(list(missing.values())), label, len(missing))
        with closing(values):
            for chunk in batched(zip(values, missing, strict=True), _FLUSH_EVERY):
                for column, table in enumerate(tables):
                    table.add({key: row[column] for row, key in chunk})

    distinct = list(dict(zip(keys, items, strict=True)).items())
    extract(distinct[process_group.rank :: process_group.size])
    process_group.barrier()
    extract(distinct)  # Fills gaps only where processes do not share a cache folder.
    return tables[0].rows(keys)
