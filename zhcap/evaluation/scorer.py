"""From paired captions to everything that a result reports."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from zhcap.common.arrays import Array
from zhcap.errors import DataError
from zhcap.evaluation import labels
from zhcap.evaluation.evidence import Evidence
from zhcap.evaluation.lengths import length_warning
from zhcap.evaluation.metrics import resampling, suite
from zhcap.evaluation.metrics.content import ContentWords
from zhcap.evaluation.metrics.content import statistics as content_statistics
from zhcap.evaluation.metrics.official import official_scores
from zhcap.evaluation.metrics.shares import defined
from zhcap.evaluation.metrics.suite import Cut
from zhcap.evaluation.options import ScoreOptions
from zhcap.evaluation.pairing import Paired, References, entries_of, mismatch_notes
from zhcap.records import Diversity, LengthWarning, Mismatches, Scores
from zhcap.text.forms import LATIN
from zhcap.text.scripts import to_simplified
from zhcap.text.tokenizers import get_tokenizer, looks_unsegmented, split_characters
from zhcap.version import __version__

T = TypeVar("T")
_LATIN = re.compile(f"[{LATIN}]")
_FEWEST_TO_REPEAT = 10  # Among fewer photos, a repeated caption may well be right.


class Measure(Protocol):
    """Any score beside the overlap scores. Its statistics add up over photos."""

    def statistics(self, captions: Sequence[str]) -> Array: ...

    def reduce(self, totals: Array) -> dict[str, Array]: ...


class Scorer:
    def __init__(
        self,
        photos: Sequence[str],
        references: Mapping[str, list[str]] | None,
        options: ScoreOptions,
        notes: list[str],
    ) -> None:
        self.photos, self.options, self.notes = photos, options, notes
        self.tokenizer = get_tokenizer(options.tokenizer)
        self.texts = [references[photo] for photo in photos] if references else []
        self._require_spaces([group[0] for group in self.texts], "references")
        self.references = [[self._cut(text) for text in group] for group in self.texts]
        self.documents = []
        if options.document_frequencies:
            groups = References(options.document_frequencies).texts.values()
            self.documents = [[self._words(text) for text in group] for group in groups]
        self.has_cider = len(self.documents or self.photos) > 1
        self.training = None
        if options.training:
            entries = (e for e in entries_of(options.training) if e.split in ("", "train"))
            self.training = {
                "".join(split_characters(to_simplified(e.text), False)) for e in entries
            }

    def score(self, pairs: Sequence[Paired], evidence: Evidence | None) -> list[Scores]:
        """With no `evidence`, not even an empty one, only the overlap scores are worked out."""
        content = ContentWords(self.texts) if evidence and self.texts else None
        wanted = (content, evidence and evidence.clip, evidence and evidence.mentions)
        measures: list[Measure] = [measure for measure in wanted if measure]
        scored = (self._score_one(pair, measures, evidence) for pair in pairs)
        results, samples = zip(*scored, strict=True)
        for result, own in zip(results[1:], samples[1:], strict=True):
            result.p_values = {
                name: resampling.p_value(own[name] - samples[0][name], ours - theirs)
                for name in own
                if (ours := getattr(result, name)) is not None
                if (theirs := getattr(results[0], name)) is not None
            }
        if self.options.human_ceiling:
            ceiling = self._human_ceiling(content)
            for result in results:
                result.human_ceiling = ceiling
                result.notes += (
                    [] if ceiling else ["The human ceiling needs two references for a photo."]
                )
        return list(results)

    def _score_one(
        self, pair: Paired, measures: Sequence[Measure], evidence: Evidence | None
    ) -> tuple[Scores, dict[str, Array]]:
        texts = [pair.captions.get(photo, "") for photo in self.photos]
        self._require_spaces(texts, "captions")
        candidates = [self._cut(text) for text in texts]
        statistics, reduce = self._statistics(texts, candidates, measures)
        values = dict.fromkeys(labels.METRICS) | self._plain(reduce(statistics.sum(0)))
        mismatches = self._mismatches(pair, candidates, evidence)
        notes = self.notes + (evidence.notes if evidence else []) + mismatch_notes(mismatches)
        if self.options.scorer == "official":
            values |= official_scores(candidates, self.references)
            notes += (
                ["METEOR is null: the official one needs Java."] if values["meteor"] is None else []
            )
        if self.references and not self.has_cider:
            values["cider"] = None
            notes.append(
                "CIDEr is null: one photo gives no document frequencies. "
                "Supply some with --document-frequencies FILE."
            )
        warning = self._length_warning(candidates)
        notes += [labels.length_note(warning)] if warning else []
        samples = reduce(resampling.resampled_totals(statistics)) if len(texts) > 1 else {}
        result = Scores(
            **values,
            images=len(texts),
            signature=self._signature(evidence),
            intervals=resampling.intervals(samples),
            diversity=self._diversity(candidates),
            mismatches=mismatches,
            notes=notes + _repetition_notes(candidates),
            length_warning=warning,
        )
        if self.options.per_photo:
            columns = self._plain(reduce(statistics))
            if evidence and evidence.mentions:
                invented = evidence.mentions.invented(texts)
                columns["invented"] = [None if n is None else ", ".join(n) for n in invented]
            result.per_photo = [
                {"image": photo, "caption": text}
                | {n: column and column[row] for n, column in columns.items()}
                for row, (photo, text) in enumerate(zip(self.photos, texts, strict=True))
            ]
        return result, samples

    def _statistics(
        self, texts: Sequence[str], candidates: Sequence[Cut], measures: Sequence[Measure]
    ) -> tuple[Array, Callable[[Array], dict[str, Array]]]:
        """All measures side by side, so that one bootstrap serves them; and their reduction."""
        parts = [(measure.statistics(texts), measure.reduce) for measure in measures]
        if self.references:
            overlap = suite.photo_statistics(candidates, self.references, self.documents)
            parts.insert(0, (overlap, suite.reduce))
        ends = np.cumsum([columns.shape[1] for columns, _ in parts])

        def reduce(totals: Array) -> dict[str, Array]:
            each = zip(parts, np.split(totals, ends[:-1], axis=-1), strict=True)
            return {name: v for (_, own), columns in each for name, v in own(columns).items()}

        return np.column_stack([columns for columns, _ in parts]), reduce

    def _mismatches(
        self, pair: Paired, candidates: Sequence[Cut], evidence: Evidence | None
    ) -> Mismatches:
        silent = [
            photo for photo, cut in zip(self.photos, candidates, strict=True) if not cut.words
        ]
        return Mismatches(
            missing=[photo for photo in silent if photo not in pair.captions],
            empty=[photo for photo in silent if photo in pair.captions],
            extra=pair.mismatches.extra,
            duplicate=pair.mismatches.duplicate,
            no_photo=evidence.clip.lacking if evidence and evidence.clip else [],
            no_objects=evidence.no_objects if evidence else [],
        )

    def _length_warning(self, candidates: Sequence[Cut]) -> LengthWarning | None:
        theirs = [[len(cut.words) for cut in group] for group in self.references]
        return length_warning([len(cut.words) for cut in candidates], theirs) if theirs else None

    def _plain(self, values: Mapping[str, Array]) -> dict[str, Any]:
        plain = {name: defined(value) for name, value in values.items()}
        return plain | {"cider": None} if self.references and not self.has_cider else plain

    def _human_ceiling(self, content: ContentWords | None) -> dict[str, float | None] | None:
        """In each round one reference of every photo is scored against that photo's others."""
        if not (rounds := _held_out_in_turn(self.references)):
            return None
        totals = [suite.photo_statistics(*each, self.documents).sum(0) for each in rounds]
        values = suite.reduce(np.array(totals))
        if content:
            totals = [content_statistics(*r).sum(0) for r in _held_out_in_turn(content.references)]
            values |= content.reduce(np.array(totals))
        means = {name: defined(each.mean()) for name, each in values.items()}
        return means if len(self.documents or rounds[0][0]) > 1 else {**means, "cider": None}

    def _diversity(self, candidates: Sequence[Cut]) -> Diversity:
        sentences = ["".join(c for c in cut.characters if c[0].isalnum()) for cut in candidates]
        copied = self.training and 100 * sum(s in self.training for s in sentences if s) / len(
            sentences
        )
        return Diversity(
            mean_length=sum(len(cut.words) for cut in candidates) / len(candidates),
            distinct_words=len({word for cut in candidates for word in cut.words}),
            unique_captions=100 * len(set(sentences) - {""}) / len(sentences),
            copied_from_training=copied if isinstance(copied, float) else None,
        )

    def _signature(self, evidence: Evidence | None) -> str:
        options, counts = self.options, set(map(len, self.references))
        parts = {
            "tok": self.tokenizer.signature,
            "punct": "kept" if options.keep_punctuation else "dropped",
            "refs": f"{min(counts)}-{max(counts)}" if len(counts) > 1 else min(counts, default="0"),
            "script": "simplified",
            "df": f"supplied-{len(self.documents)}" if self.documents else None,
            "photos": "subset" if options.subset else None,
            "scorer": "pycocoevalcap" if options.scorer == "official" else None,
            **(evidence.signature if evidence else {}),
            "version": __version__,
        }
        return "|".join(f"{key}:{value}" for key, value in parts.items() if value)

    def _words(self, text: str) -> tuple[str, ...]:
        words = self.tokenizer.split(to_simplified(text), self.options.keep_punctuation)
        return tuple(map(sys.intern, words))

    def _cut(self, text: str) -> Cut:
        words = self._words(text)
        letters = "".join(words)
        # A string of Chinese is already a sequence of its characters, and far smaller than a list.
        if not _LATIN.search(letters):
            return Cut(words, letters)
        return Cut(words, split_characters(" ".join(words).lower(), True))

    def _require_spaces(self, texts: Sequence[str], side: str) -> None:
        if self.tokenizer.name == "none" and looks_unsegmented(texts):
            raise DataError(
                f"the {side} are not split on spaces; --tokenizer jieba cuts both sides alike"
            )


def _held_out_in_turn(references: Sequence[list[T]]) -> list[tuple[list[T], list[list[T]]]]:
    """For each of up to ten rounds, one reference of every photo that has several, and the rest."""
    groups = [group for group in references if len(group) > 1]
    rounds = []
    for turn in range(min(10, max(map(len, groups), default=0))):
        picks = [(group, turn % len(group)) for group in groups]
        rounds.append(([g[n] for g, n in picks], [g[:n] + g[n + 1 :] for g, n in picks]))
    return rounds


def _repetition_notes(candidates: Sequence[Cut]) -> list[str]:
    counts = Counter(cut.words for cut in candidates if cut.words)
    if (most := max(counts.values(), default=0)) < max(_FEWEST_TO_REPEAT, len(candidates) / 2):
        return []
    return [
        f"One caption is repeated for {most:,} of {len(candidates):,} photos. A common sentence "
        "earns overlap scores whatever the photo shows; CLIPScore and CHAIR look at the photo."
    ]
