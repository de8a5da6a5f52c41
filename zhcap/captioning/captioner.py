"""What `zhcap.load` returns: photos in, records out."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Any

from zhcap.captioning.describer import Describer
from zhcap.captioning.inputs import Images, gather
from zhcap.captioning.options import CaptionOptions
from zhcap.common.files import StrPath
from zhcap.common.parallel import batched
from zhcap.common.progress import log
from zhcap.config import parse
from zhcap.encoders.devices import pick_device
from zhcap.encoders.features import FeatureExtractor, FeatureSpec, NamedPhoto
from zhcap.models.loading import load_model
from zhcap.models.locate import default_model, model_folder
from zhcap.records import Caption
from zhcap.specs import Precision, check_precision

BATCH_SIZE = 16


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
        check_precision(precision)
        device = pick_device(device)
        self.models = [load_model(model_folder(name), vocabulary) for name in names]
        self.name = " + ".join(map(str, names))
        log.info("Model: %s", self.name)
        self.device = device
        self.feature_specs: dict[FeatureSpec, Precision] = {}
        for each in self.models:
            self.feature_specs |= each.feature_specs.at(precision or each.manifest.precision)
        self.extractor = FeatureExtractor(self.feature_specs, device)

    def caption(self, images: Images, **options: Any) -> list[Caption]:
        """One result for each photo, in order. A photo that cannot be read gets an `error`."""
        return list(self.stream(gather(images), parse(options, CaptionOptions)))

    def keywords(self, images: Images, top: int = 5, ocr: bool | None = None) -> list[Caption]:
        options = parse({"top": top, "ocr": ocr}, CaptionOptions)
        return list(self.stream(gather(images), options, captions=False))

    def stream(
        self, photos: Sequence[NamedPhoto], options: CaptionOptions, captions: bool = True
    ) -> Iterator[Caption]:
        """Results as they become ready. The encoder works ahead while a batch is decoded."""
        describer = Describer(self.models, options)
        for batch in batched(zip(photos, self.extractor.stream(photos), strict=True), BATCH_SIZE):
            named = [(photo.name, features) for photo, features in batch]
            yield from describer.records(named, captions, [photo.photo for photo, _ in batch])
