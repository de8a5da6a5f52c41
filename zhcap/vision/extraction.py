"""Features for a whole data set, computed only where the cache lacks them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple, TypeVar

from zhcap import progress
from zhcap.errors import DataError, PhotoError
from zhcap.parallel import batched
from zhcap.records import PhotoFile
from zhcap.runtime.sessions import Array
from zhcap.vision import text_tower
from zhcap.vision.cache import KEY_BYTES, FeatureTable, Rows
from zhcap.vision.encoders import Encoder
from zhcap.vision.photos import describe_failure
from zhcap.vision.specs import View

T = TypeVar("T")
_FLUSH_EVERY = 64


class Team(NamedTuple):
    """The processes that share an extraction. `meet` waits until all have arrived."""

    rank: int = 0
    size: int = 1
    meet: Callable[[], None] = lambda: None


ALONE = Team()


def photo_features(
    encoder: Encoder, photos: Mapping[str, PhotoFile], view: View = "pooled", team: Team = ALONE
) -> Rows:
    """One row for each photo, in order. An unreadable photo stops the job."""

    def unreadable(name: str, reason: object) -> DataError:
        return DataError(
            f"photo {name}: {reason}; replace it, or remove its captions "
            "(zhcap data check lists every such photo)"
        )

    def key(name: str) -> bytes:
        try:
            return _digest(photos[name].read_bytes())
        except OSError as error:
            raise unreadable(name, describe_failure(error)) from error

    def compute(names: Iterable[str]) -> Iterator[Array]:
        started: list[str] = []

        def files() -> Iterator[PhotoFile]:
            for name in names:
                started.append(name)
                yield photos[name]

        for index, features in enumerate(encoder.encode(files())):
            if isinstance(features, PhotoError):
                raise unreadable(started[index], features)
            yield getattr(features, view)

    keys = [key(name) for name in photos]
    table = FeatureTable(f"{encoder.fingerprint}-{view}")
    return _fill(table, keys, list(photos), compute, "Encoding photos", team)


def text_features(texts: Sequence[str], team: Team = ALONE) -> Rows:
    keys = [_digest(text.encode()) for text in texts]
    table = FeatureTable(f"{text_tower.FINGERPRINT}-pooled")
    return _fill(table, keys, texts, text_tower.embed_texts, "Encoding text", team)


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()[:KEY_BYTES]


def _fill(
    table: FeatureTable,
    keys: Sequence[bytes],
    items: Sequence[T],
    compute: Callable[[Iterable[T]], Iterator[Array]],
    label: str,
    team: Team,
) -> Rows:
    def extract(wanted: list[tuple[bytes, T]]) -> None:
        table.refresh()
        missing = [(key, item) for key, item in wanted if key not in table]
        if not missing:
            return
        values = progress.track(compute(item for _, item in missing), label, len(missing))
        with closing(values):
            for chunk in batched(zip(values, missing, strict=True), _FLUSH_EVERY):
                table.add([key for _, (key, _) in chunk], [value for value, _ in chunk])

    distinct = list(dict(zip(keys, items, strict=True)).items())
    extract(distinct[team.rank :: team.size])
    team.meet()
    extract(distinct)  # Nothing, unless the other processes keep their caches elsewhere.
    return table.rows(keys)
