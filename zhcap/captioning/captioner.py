"""What `zhcap.load` returns: photos in, records out."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any

import numpy as np

from zhcap.captioning.describer import Describer
from zhcap.captioning.inputs import Images, Named, gather
from zhcap.captioning.options import CaptionOptions
from zhcap.config import parse
from zhcap.errors import PhotoError, UsageError
from zhcap.files import StrPath
from zhcap.models.locate import default_model, model_folder
from zhcap.models.model import Model
from zhcap.parallel import batched
from zhcap.progress import log
from zhcap.records import Caption
from zhcap.runtime.devices import pick_device
from zhcap.vision.encoders import open_encoder
from zhcap.vision.specs import Precision

_BATCH_SIZE = 16


class Captioner:
    def __init__(
        self,
        model: StrPath | Sequence[StrPath] | None = None,
        device: str = "auto",
        precision: Precision | None = None,
        vocabulary: StrPath | None = None,
    ) -> None:
        names = [model] if isinstance(model, str | PathLike) else list(model or ())
        names = names or [default_model()]
        if precision not in (None, "int8", "float32"):
            raise UsageError(f"unknown precision '{precision}'; use int8 or float32")
        device = pick_device(device)
        self.models = [Model(model_folder(name), vocabulary) for name in names]
        log.info("Model: %s", " + ".join(map(str, names)))
        self.encoders = {
            feed: open_encoder(feed.encoder, device, precision or model.manifest.precision)
            for model in self.models
            for feed in model.feeds
        }

    def caption(self, images: Images, **options: Any) -> list[Caption]:
        """One result for each photo, in order. A photo that cannot be read gets an `error`."""
        return list(self.stream(gather(images), parse(options, CaptionOptions)))

    def keywords(self, images: Images, top: int = 5) -> list[Caption]:
        return list(
            self.stream(gather(images), parse({"top": top}, CaptionOptions), captions=False)
        )

    def stream(
        self, photos: Sequence[Named], options: CaptionOptions, captions: bool = True
    ) -> Iterator[Caption]:
        """Results as they become ready. The encoder works ahead while a batch is decoded."""
        describer = Describer(self.models, options)
        describe = describer.captions if captions else describer.keywords
        streams = [e.encode(named.photo for named in photos) for e in self.encoders.values()]
        for rows in batched(zip(photos, *streams, strict=True), _BATCH_SIZE):
            problems = [_problem(features) for _, *features in rows]
            good = [row for row, problem in zip(rows, problems, strict=True) if not problem]
            batch = {
                feed: np.array([getattr(row[column], feed.view) for row in good], np.float32)
                for column, feed in enumerate(self.encoders, 1)
            }
            names = [row[0].name for row in good]
            results = iter(describe(names, describer.look(batch)) if good else ())
            for (named, *_), problem in zip(rows, problems, strict=True):
                yield Caption(named.name, error=problem) if problem else next(results)


def _problem(features: Sequence[Any]) -> str | None:
    errors = [str(each) for each in features if isinstance(each, PhotoError)]
    return errors[0] if errors else "the image is blank" if features[0].blank else None
