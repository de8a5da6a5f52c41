"""Photos → keywords and captions, with one model or an ensemble."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from zhcap.captioning.inputs import Images, Named, gather
from zhcap.captioning.options import CaptionOptions
from zhcap.captioning.writing import Draft, Writer
from zhcap.config import parse
from zhcap.errors import PhotoError, UsageError
from zhcap.files import StrPath
from zhcap.models.locate import default_model, model_folder
from zhcap.models.model import Feed, Model, Sight
from zhcap.parallel import batched
from zhcap.progress import log
from zhcap.records import Alternative, Caption, Keyword
from zhcap.runtime.devices import pick_device
from zhcap.runtime.sessions import Array
from zhcap.search.stepper import average
from zhcap.text.forms import sentence
from zhcap.vision.encoders import open_encoder
from zhcap.vision.specs import Precision

Batch = Mapping[Feed, Array]
_BATCH_SIZE = 16


class Captioner:
    def __init__(
        self,
        model: StrPath | Sequence[StrPath] | None = None,
        device: str = "auto",
        precision: Precision | None = None,
        vocabulary: StrPath | None = None,
    ) -> None:
        names = list(model) if isinstance(model, list | tuple) else [model] if model else []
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
        writers = self.writers(options) if captions else []
        streams = [e.encode(named.photo for named in photos) for e in self.encoders.values()]
        for rows in batched(zip(photos, *streams, strict=True), _BATCH_SIZE):
            problems = [_problem(features) for _, *features in rows]
            good = [row for row, problem in zip(rows, problems, strict=True) if not problem]
            batch = {
                feed: np.array([getattr(row[column], feed.view) for row in good], np.float32)
                for column, feed in enumerate(self.encoders, 1)
            }
            names = [row[0].name for row in good]
            results = iter(self.describe(names, batch, writers, options) if good else ())
            for (named, *_), problem in zip(rows, problems, strict=True):
                yield Caption(named.name, error=problem) if problem else next(results)

    def writers(self, options: CaptionOptions) -> list[Writer]:
        """One for an ensemble that averages its members; else one for each member."""
        manifests = [model.manifest for model in self.models]
        alike = all(m.vocabulary.words == manifests[0].vocabulary.words for m in manifests)
        if options.ensemble == "average" and not alike:
            raise UsageError("these models have different vocabularies; use --ensemble best")
        members = self.models[:1] if alike and options.ensemble != "best" else self.models
        return [Writer(model.manifest, options, model.stand_in) for model in members]

    def describe(
        self, names: Sequence[str], batch: Batch, writers: Sequence[Writer], options: CaptionOptions
    ) -> list[Caption]:
        sights = [model.look(batch) for model in self.models]
        keywords = self._keywords(sights, options.top)
        if not writers:
            return [
                Caption(name, keywords=found) for name, found in zip(names, keywords, strict=True)
            ]
        starts = [model.start(sight) for model, sight in zip(self.models, sights, strict=True)]
        starts = starts if len(writers) == len(starts) else [average(starts)]
        keys = [zlib.crc32(row.tobytes()) for row in sights[0].pooled]
        written = [writer.write(start, keys) for writer, start in zip(writers, starts, strict=True)]
        results = []
        for row, name in enumerate(names):
            drafts = [draft for member in written for draft in member[row]]
            if not options.is_sampled:
                drafts.sort(key=lambda draft: -draft.rank_score)
            results.append(self._record(name, drafts, keywords[row], options))
        return results

    def _record(
        self, name: str, drafts: list[Draft], keywords: list[Keyword], options: CaptionOptions
    ) -> Caption:
        scores: dict[str, float] = {}
        for draft in drafts:
            scores.setdefault(sentence(draft.words), round(draft.log_probability, 3))
        ranked = [Alternative(*pair) for pair in scores.items()][: options.n_best]
        alternatives = ranked if options.n_best > 1 else None
        return Caption(name, ranked[0].caption, ranked[0].score, None, keywords, alternatives)

    def _keywords(self, sights: Sequence[Sight], top: int) -> list[list[Keyword]]:
        words, probabilities = self.keyword_probabilities(sights)
        best = np.argsort(-probabilities, axis=1, kind="stable")[:, :top].tolist()
        return [
            [Keyword(words[i], round(float(row[i]), 3)) for i in chosen]
            for row, chosen in zip(probabilities, best, strict=True)
        ]

    def keyword_probabilities(self, sights: Sequence[Sight]) -> tuple[list[str], Array]:
        """Averaged over the members that have the first one's keywords."""
        words = self.models[0].shown_words
        pairs = zip(self.models, sights, strict=True)
        return words, np.mean(
            [sight.shown for model, sight in pairs if model.shown_words == words], 0
        )


def _problem(features: Sequence[Any]) -> str | None:
    errors = [str(each) for each in features if isinstance(each, PhotoError)]
    return errors[0] if errors else "the image is blank" if features[0].blank else None
