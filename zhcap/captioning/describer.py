"""From a batch of features to records, with one model or an ensemble."""

import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zhcap.captioning.caption_fit import fit_bonus
from zhcap.captioning.generator import CaptionGenerator, Draft
from zhcap.captioning.options import CaptionOptions
from zhcap.captioning.reading import Reader, Reading, quotes_properly, with_quotes
from zhcap.common.arrays import Array
from zhcap.data.photos import Photo
from zhcap.encoders.features import FeatureSpec, PhotoFeatures, stack
from zhcap.errors import PhotoError, UsageError
from zhcap.generation.stepper import average
from zhcap.models.model import Encoded, Model
from zhcap.models.tagging import tags_of
from zhcap.records import Alternative, Caption, Keyword
from zhcap.specs import SIGLIP2
from zhcap.text.forms import sentence
from zhcap.text.scripts import to_traditional

DETAILED_CHARACTERS = range(30, 61)


class _Finished(NamedTuple):
    text: str
    log_probability: float
    confidence: float
    rank_score: float


class Describer:
    """The first model gives the keywords, and judges how good a caption is likely to be."""

    def __init__(
        self, models: Sequence[Model], options: CaptionOptions, reader: Reader | None = None
    ) -> None:
        self.models, self.options, self.lead = models, options, models[0]
        self.reader = reader or Reader(options.ocr)
        self.steering = options.steering(self.lead.table)
        if (options.detailed or options.name) and not all(m.manifest.tagger for m in models):
            raise UsageError(
                "--detailed and --name need a model that copies keywords, such as builtin"
            )
        if options.ensemble == "average" and not all(map(self._is_like_lead, models)):
            raise UsageError("these models have different vocabularies; use --ensemble best")
        if options.rerank and self.lead.manifest.encoder != SIGLIP2:
            raise UsageError("--rerank needs a model on SigLIP 2, such as builtin; drop it")
        if options.consensus and not self.lead.consensus:
            raise UsageError(f"{self.lead.folder} has no consensus; drop --consensus")
        self.averaged = options.ensemble == "average" and len(models) > 1
        self.generators = [
            CaptionGenerator(m.manifest, options, self.steering)
            for m in models[: 1 if self.averaged else None]
        ]
        self._showable = self.lead.searchable.copy()
        for group, words in enumerate(self.lead.synonyms if options.exclude else ()):
            self._showable[group] &= not self._is_excluded(words[0])

    def _is_like_lead(self, model: Model) -> bool:
        same_slots = not model.manifest.tagger or model.synonyms == self.lead.synonyms
        return same_slots and model.manifest.vocabulary.words == self.lead.manifest.vocabulary.words

    def _is_excluded(self, text: str) -> bool:
        return any(word in text for word in self.steering.exclude)

    def records(
        self,
        photos: Sequence[tuple[str, PhotoFeatures | PhotoError]],
        captions: bool = True,
        sources: Sequence[Photo] = (),
    ) -> list[Caption]:
        """One record for each named photo, good or not. Writing is read from their `sources`."""
        good = {row: f for row, (_, f) in enumerate(photos) if not isinstance(f, PhotoError)}
        results: dict[int, Caption] = {}
        if good:
            encodings, readings = self.encode(stack(list(good.values()))), [Reading()] * len(good)
            if sources and self.options.ocr is not False:
                tags = tags_of(self.lead, encodings[0])
                readings = self.reader.read([sources[row] for row in good], tags)
            names = [photos[row][0] for row in good]
            results = dict(
                zip(good, self.describe(names, encodings, readings, captions), strict=True)
            )
        return [
            results.get(row) or Caption(name, error=str(features))
            for row, (name, features) in enumerate(photos)
        ]

    def describe(
        self,
        names: Sequence[str],
        encodings: Sequence[Encoded],
        readings: Sequence[Reading],
        captions: bool = True,
    ) -> list[Caption]:
        """A picture's prominent phrase is one more keyword, which the caption may quote."""
        phrases = [p if p and not self._is_excluded(p.word) else None for _, p in readings]
        quoting = [with_quotes(encoded, phrases) for encoded in encodings]
        records = (self.captions if captions else self.keywords)(names, quoting)
        for row in range(len(records)):
            if records[row].error and phrases[row]:  # No draft found a proper place for it.
                (records[row],) = self.captions([names[row]], [each.of(row) for each in encodings])
        for record, reading, phrase in zip(records, readings, phrases, strict=True):
            record.text = reading.text
            if phrase and record.keywords is not None:
                record.keywords = self._with_phrase(record.keywords, phrase)
        return records

    def _with_phrase(self, keywords: list[Keyword], phrase: Keyword) -> list[Keyword]:
        word, least = self._in_script(phrase.word), self.options.min_probability or 0
        if phrase.probability <= least or any(keyword.word == word for keyword in keywords):
            return keywords
        # Never the first, which says what the picture is of.
        probability = min([phrase.probability, *(k.probability for k in keywords[:1])])
        ranked = sorted([*keywords, Keyword(word, probability)], key=lambda k: -k.probability)
        return ranked[: self.options.top]

    def encode(self, batch: Mapping[FeatureSpec, Array]) -> list[Encoded]:
        encodings = [model.encode(batch, self.steering) for model in self.models]
        if self.averaged:  # A pointer must mean the same word to every member.
            encodings = [encoded._replace(slots=encodings[0].slots) for encoded in encodings]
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
        starts = [model.start(own) for model, own in zip(self.models, encodings, strict=True)]
        starts = [average(starts)] if self.averaged else starts
        keys = [zlib.crc32(row.tobytes()) for row in encodings[0].pooled]
        drafts: list[list[Draft]] = [[] for _ in names]
        members = zip(self.models, self.generators, starts, encodings, strict=False)
        for model, generator, start, own in members:
            for row, found in enumerate(generator.generate(start, keys)):
                for words, log_probability, rank_score in found:
                    spelt = model.spell(own, row, words, self.steering)
                    rank = rank_score - model.clumsiness(spelt)
                    drafts[row].append(Draft(spelt, log_probability, rank))
        return [
            self._record(name, drafts[row], encodings[0], row) for row, name in enumerate(names)
        ]

    def _record(self, name: str, drafts: list[Draft], encoded: Encoded, row: int) -> Caption:
        options = self.options
        if not options.is_sampled:
            drafts = self._with_consensus(drafts, encoded.keywords[row])
            drafts.sort(key=lambda draft: -draft.rank_score)
        finished = [self._finished(draft, encoded, row) for draft in drafts]
        if options.rerank:
            finished.sort(
                key=lambda each: -each.rank_score - fit_bonus(each.text, encoded.embedding[row])
            )
        finished = [each for each in finished if quotes_properly(each.text, encoded, row)]
        finished.sort(key=lambda each: "“" not in each.text and not options.is_sampled)
        if options.detailed:
            finished.sort(key=lambda each: len(each.text) not in DETAILED_CHARACTERS)
        # A copied keyword and the next word may spell an excluded one between them.
        finished = [each for each in finished if not self._is_excluded(each.text)]
        for word in self.steering.include:
            finished = [each for each in finished if sentence([word]).rstrip("。") in each.text]
            if not finished:
                return Caption(name, error=f"the model found no place for {word} in a caption")
        if not finished:
            return Caption(name, error="the model found no caption without the excluded words")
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

    def _with_consensus(self, drafts: list[Draft], keywords: Array) -> list[Draft]:
        consensus, asked = self.lead.consensus, self.options.consensus
        weight = self.lead.manifest.consensus if asked is None else asked
        if not consensus or not weight:
            return drafts
        bonuses = weight * consensus.agreement(keywords, [draft.words for draft in drafts])
        pairs = zip(drafts, bonuses.tolist(), strict=True)
        return [draft._replace(rank_score=draft.rank_score + bonus) for draft, bonus in pairs]

    def _finished(self, draft: Draft, encoded: Encoded, row: int) -> _Finished:
        confidence = self.lead.confidence(encoded, row, draft.words, draft.log_probability)
        return _Finished(sentence(draft.words), draft.log_probability, confidence, draft.rank_score)

    def top_groups(self, encoded: Encoded, row: int) -> list[int]:
        """A photo's keywords, as groups of the first model's synonyms, the most probable first."""
        probability = encoded.shown[row]
        fit = np.flatnonzero(self._showable & (probability > (self.options.min_probability or 0)))
        return fit[np.argsort(-probability[fit], kind="stable")[: self.options.top]].tolist()

    def _keywords(self, encoded: Encoded, row: int) -> list[Keyword]:
        keywords = []
        for group in self.top_groups(encoded, row):
            words = self.lead.synonyms[group]
            word = words[0 if encoded.synonym is None else encoded.synonym[row, group]]
            word = words[0] if self._is_excluded(word) else word
            probability = round(float(encoded.shown[row, group]), 3)
            keywords.append(Keyword(self._in_script(word), probability))
        return keywords

    def _in_script(self, text: str) -> str:
        return to_traditional(text) if self.options.traditional else text
