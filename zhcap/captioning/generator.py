"""Run the search that the options ask for, and turn its tokens into words."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from zhcap.captioning.options import CaptionOptions
from zhcap.config import SearchSettings, parse
from zhcap.generation.beam import beam_search
from zhcap.generation.rules import Rules
from zhcap.generation.sampling import Sampling, sample
from zhcap.generation.stepper import Start, with_extra_words
from zhcap.keywords.steering import Steering
from zhcap.models.manifest import CaptionerManifest
from zhcap.text.vocabulary import FIRST_POINTER, POINTERS, UNKNOWN


class Draft(NamedTuple):
    words: list[str]
    log_probability: float
    rank_score: float


class CaptionGenerator:
    def __init__(
        self, manifest: CaptionerManifest, options: CaptionOptions, steering: Steering
    ) -> None:
        self.options, known = options, manifest.vocabulary
        search = msgspec.to_builtins(manifest.search) | options.given(SearchSettings)
        self.search = parse(search, SearchSettings)
        self.search.beam_size = max(self.search.beam_size, options.n_best)
        self.sampling = parse(options.given(Sampling), Sampling) if options.is_sampled else None

        # A decoder that copies keywords finds the included words in its first slots.
        pointers = POINTERS if manifest.tagger else []
        include = pointers[: len(steering.include)] or steering.include
        extra = [word for word in include if word not in known.ids]
        self.size = len(known.words)
        self.spellings = [
            known.encode(word) if manifest.tokenizer == "char" else [UNKNOWN] for word in extra
        ]
        self.vocabulary = msgspec.structs.replace(known, words=known.words + extra)
        self.required = self.vocabulary.encode(include)
        # It cannot copy a keyword twice, and would otherwise pad a long caption with other words.
        phrases = [w for w in known.words[FIRST_POINTER:] if pointers and len(w) > 1]
        once = self.required + known.encode(phrases)
        self.rules = Rules(self.vocabulary, steering.exclude, once)

    def generate(self, start: Start, keys: Sequence[int]) -> list[list[Draft]]:
        """Each photo's drafts, best first."""
        start = with_extra_words(start, self.size, self.spellings)
        if self.sampling:
            found = sample(
                start, self.rules, self.sampling, self.search.max_length, keys, self.options.n_best
            )
        else:
            found = beam_search(start, self.rules, self.search, self.required)
        words = self.vocabulary.words
        return [
            [Draft([words[t] for t in tokens], *scores) for tokens, *scores in each]
            for each in found
        ]
