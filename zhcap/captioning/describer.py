"""From a batch of features to records, with one model or an ensemble."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zhcap.captioning.caption_fit import fit_bonus
from zhcap.captioning.generator import CaptionGenerator, Draft
from zhcap.captioning.naming import Namer
from zhcap.captioning.options import CaptionOptions
from zhcap.common.arrays import Array
from zhcap.encoders.features import FeatureSpec, PhotoFeatures, stack
from zhcap.errors import PhotoError, UsageError
from zhcap.generation.stepper import average, with_bias
from zhcap.models.model import Encoded, Model
from zhcap.records import Alternative, Caption, Keyword
from zhcap.specs import SIGLIP2
from zhcap.text.forms import sentence
from zhcap.text.scripts import to_traditional


class _Finished(NamedTuple):
    text: str
    log_probability: float
    confidence: float
    rank_score: float


class Describer:
    """The first model gives the keywords, and names what the decoders cannot."""

    def __init__(self, models: Sequence[Model], options: CaptionOptions) -> None:
        self.models, self.options, self.lead = models, options, models[0]
        known = self.lead.manifest.vocabulary
        self.namer = Namer(self.lead.open_vocabulary, known) if self.lead.open_vocabulary else None
        self.alike = all(model.manifest.vocabulary.words == known.words for model in models)
        if options.ensemble == "average" and not self.alike:
            raise UsageError("these models have different vocabularies; use --ensemble best")
        if options.rerank and self.lead.manifest.encoder != SIGLIP2:
            raise UsageError("--rerank needs a model on SigLIP 2, such as builtin; drop it")
        self.averaged = options.ensemble == "average" and len(models) > 1
        self.generators = [
            CaptionGenerator(m.manifest, options, self.namer if self.alike else None)
            for m in models[: 1 if self.averaged else None]
        ]
        # The namer must not bring an excluded word back.
        self.excluded = [
            group
            for group, words in enumerate(self.lead.synonyms if options.exclude else ())
            if any(banned in word for banned in options.exclude for word in words)
        ]

    def records(
        self, photos: Sequence[tuple[str, PhotoFeatures | PhotoError]], captions: bool = True
    ) -> list[Caption]:
        """One record for each named photo, whether or not it could be read."""
        good = [
            (name, features) for name, features in photos if not isinstance(features, PhotoError)
        ]
        names, batch = [name for name, _ in good], [features for _, features in good]
        describe = self.captions if captions else self.keywords
        results = iter(describe(names, self.encode(stack(batch))) if good else ())
        return [
            Caption(name, error=str(features))
            if isinstance(features, PhotoError)
            else next(results)
            for name, features in photos
        ]

    def encode(self, batch: Mapping[FeatureSpec, Array]) -> list[Encoded]:
        encodings = [model.encode(batch) for model in self.models]
        pairs = zip(self.models, encodings, strict=True)
        shown = np.mean(
            [encoded.shown for m, encoded in pairs if m.synonyms == self.lead.synonyms], 0
        )
        return [encodings[0]._replace(shown=shown), *encodings[1:]]

    def keywords(self, names: Sequence[str], encodings: Sequence[Encoded]) -> list[Caption]:
        return [
            Caption(name, keywords=self._keywords(encodings[0], row))
            for row, name in enumerate(names)
        ]

    def captions(self, names: Sequence[str], encodings: Sequence[Encoded]) -> list[Caption]:
        encoded = encodings[0]
        starts = [model.start(own) for model, own in zip(self.models, encodings, strict=True)]
        starts = [average(starts)] if self.averaged else starts
        if self.namer and encoded.evidence and self.alike:
            bias = self.namer.discouragement(encoded.evidence)
            starts = [with_bias(start, bias) for start in starts]
        keys = [zlib.crc32(row.tobytes()) for row in encoded.pooled]
        generated = [
            generator.generate(start, keys)
            for generator, start in zip(self.generators, starts, strict=True)
        ]
        return [
            self._record(
                name, [draft for member in generated for draft in member[row]], encoded, row
            )
            for row, name in enumerate(names)
        ]

    def _record(self, name: str, drafts: list[Draft], encoded: Encoded, row: int) -> Caption:
        options = self.options
        if not options.is_sampled:
            drafts.sort(key=lambda draft: -draft.rank_score)
        finished: Iterable[_Finished] = (self._finished(draft, encoded, row) for draft in drafts)
        if options.rerank:
            finished = sorted(
                finished,
                key=lambda each: -each.rank_score - fit_bonus(each.text, encoded.embedding[row]),
            )
        ranked: dict[str, tuple[float, float]] = {}
        for text, log_probability, confidence, _ in finished:
            figures = round(log_probability, 3), round(confidence, 3)
            ranked.setdefault(self._in_script(text), figures)
            if len(ranked) == options.n_best:
                break
        caption, (score, confidence) = next(iter(ranked.items()))
        alternatives = [Alternative(text, figures[0]) for text, figures in ranked.items()]
        keywords = self._keywords(encoded, row)
        return Caption(
            name, caption, score, confidence, keywords, alternatives if options.n_best > 1 else None
        )

    def _finished(self, draft: Draft, encoded: Encoded, row: int) -> _Finished:
        words, confidence = self._named(draft.words, encoded, row)
        return _Finished(sentence(words), draft.log_probability, confidence, draft.rank_score)

    def _named(self, words: list[str], encoded: Encoded, row: int) -> tuple[list[str], float]:
        probability, include = encoded.shown[row], self.options.include
        if not (self.namer and encoded.evidence):
            return words, self._confidence(words, probability)
        cosine, allowed = encoded.evidence.cosine[row].copy(), probability.copy()
        cosine[self.excluded], allowed[self.excluded] = -1, 0
        words = self.namer.agree(self.namer.rename(words, cosine, allowed, include), include)
        confidence = self._confidence(words, probability)
        plain = None if include else self.namer.plain(words, confidence, cosine, allowed)
        if plain and not any(banned in plain[0] for banned in self.options.exclude):
            return [plain[0]], plain[1]
        return words, confidence

    def _confidence(self, words: list[str], probability: Array) -> float:
        """The geometric mean of the keyword probabilities of a caption's content words."""
        groups = {self.lead.group_of[word] for word in words if word in self.lead.group_of}
        return (
            float(np.exp(np.log(probability[sorted(groups)].clip(1e-6)).mean())) if groups else 0.0
        )

    def _keywords(self, encoded: Encoded, row: int) -> list[Keyword]:
        probability, keywords = encoded.shown[row], []
        for group in np.argsort(-probability, kind="stable")[: self.options.top].tolist():
            word = self.lead.synonyms[group][
                encoded.evidence.word[row, group] if encoded.evidence else 0
            ]
            keywords.append(Keyword(self._in_script(word), round(float(probability[group]), 3)))
        return keywords

    def _in_script(self, text: str) -> str:
        return to_traditional(text) if self.options.traditional else text
