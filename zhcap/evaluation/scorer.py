"""From paired captions to everything that a result reports."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zhcap.common.arrays import Array
from zhcap.errors import DataError
from zhcap.evaluation.metrics import resampling, suite
from zhcap.evaluation.metrics.official import official_scores
from zhcap.evaluation.metrics.suite import Cut
from zhcap.evaluation.options import ScoreOptions
from zhcap.evaluation.pairing import Paired, References, entries_of, mismatch_notes
from zhcap.records import Diversity, Mismatches, Scores
from zhcap.text.forms import LATIN
from zhcap.text.scripts import to_simplified
from zhcap.text.tokenizers import get_tokenizer, looks_unsegmented, split_characters
from zhcap.version import __version__

_LATIN = re.compile(f"[{LATIN}]")


class Scorer:
    def __init__(
        self, references: Mapping[str, list[str]], options: ScoreOptions, notes: list[str]
    ) -> None:
        self.options, self.notes = options, notes
        self.tokenizer = get_tokenizer(options.tokenizer)
        self.photos = list(references)
        self._require_spaces([group[0] for group in references.values()], "references")
        self.references = [[self._cut(text) for text in group] for group in references.values()]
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

    def score(self, pairs: Sequence[Paired]) -> list[Scores]:
        results, samples = zip(*map(self._score_one, pairs), strict=True)
        for result, own in zip(results[1:], samples[1:], strict=True):
            result.p_values = {
                name: resampling.p_value(own[name] - samples[0][name], ours - theirs)
                for name in own
                if (ours := getattr(result, name)) is not None
                if (theirs := getattr(results[0], name)) is not None
            }
        if self.options.human_ceiling:
            ceiling = self._human_ceiling()
            for result in results:
                result.human_ceiling = ceiling
                result.notes += (
                    [] if ceiling else ["The human ceiling needs two references for a photo."]
                )
        return list(results)

    def _score_one(self, pair: Paired) -> tuple[Scores, dict[str, Array]]:
        texts = [pair.captions.get(photo, "") for photo in self.photos]
        self._require_spaces(texts, "captions")
        candidates = [self._cut(text) for text in texts]
        statistics = suite.photo_statistics(candidates, self.references, self.documents)
        values: dict[str, Any] = self._plain(suite.reduce(statistics.sum(0)))
        silent = [
            photo for photo, cut in zip(self.photos, candidates, strict=True) if not cut.words
        ]
        mismatches = Mismatches(
            [photo for photo in silent if photo not in pair.captions],
            [photo for photo in silent if photo in pair.captions],
            pair.mismatches.extra,
            pair.mismatches.duplicate,
        )
        notes = self.notes + mismatch_notes(mismatches)
        if self.options.scorer == "official":
            values |= official_scores(candidates, self.references)
            notes += (
                ["METEOR is null: the official one needs Java."] if values["meteor"] is None else []
            )
        if not self.has_cider:
            values["cider"] = None
            notes.append(
                "CIDEr is null: one photo gives no document frequencies. "
                "Supply some with --document-frequencies FILE."
            )
        samples = suite.reduce(resampling.resampled_totals(statistics)) if len(texts) > 1 else {}
        result = Scores(
            **values,
            images=len(texts),
            signature=self._signature(),
            intervals=resampling.intervals(samples),
            diversity=self._diversity(candidates),
            mismatches=mismatches,
            notes=notes,
        )
        if self.options.per_photo:
            columns = self._plain(suite.reduce(statistics))
            result.per_photo = [
                {"image": photo, "caption": text}
                | {n: column and column[row] for n, column in columns.items()}
                for row, (photo, text) in enumerate(zip(self.photos, texts, strict=True))
            ]
        return result, samples

    def _plain(self, values: Mapping[str, Array]) -> dict[str, Any]:
        plain = {name: value.tolist() for name, value in values.items()}
        return plain if self.has_cider else plain | {"cider": None}

    def _human_ceiling(self) -> dict[str, float | None] | None:
        """In each round one reference of every photo is scored against that photo's others."""
        groups = [group for group in self.references if len(group) > 1]
        if not groups:
            return None
        rounds = []
        for turn in range(min(10, max(map(len, groups)))):
            picks = [(group, turn % len(group)) for group in groups]
            others = [group[:pick] + group[pick + 1 :] for group, pick in picks]
            statistics = suite.photo_statistics(
                [g[pick] for g, pick in picks], others, self.documents
            )
            rounds.append(statistics.sum(0))
        means = {name: float(v.mean()) for name, v in suite.reduce(np.array(rounds)).items()}
        return {**means} if len(self.documents or groups) > 1 else {**means, "cider": None}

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

    def _signature(self) -> str:
        options, counts = self.options, set(map(len, self.references))
        parts = {
            "tok": self.tokenizer.signature,
            "punct": "kept" if options.keep_punctuation else "dropped",
            "refs": min(counts) if len(counts) == 1 else f"{min(counts)}-{max(counts)}",
            "script": "simplified",
            "df": f"supplied-{len(self.documents)}" if self.documents else None,
            "photos": "subset" if options.subset else None,
            "scorer": "pycocoevalcap" if options.scorer == "official" else None,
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
