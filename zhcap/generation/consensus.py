"""Consensus reranking (Devlin et al. 2015): prefer what people wrote about similar photos.

Beam search favours the most probable sentence, which is often the vaguest. A caption's agreement
with the captions of the nearest training photos estimates its CIDEr instead. Photos are near when
their keywords are. No caption is stored: only how much each photo uses each common phrase.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from zhcap.common.arrays import Array
from zhcap.text.forms import is_punctuation

CONSENSUS = "consensus.safetensors"
_LONGEST = 4  # Words in a phrase, as in CIDEr.
_LEAST_PHOTOS = 5  # A phrase that fewer photos share is left out.
_TEMPERATURE = 0.05

Words = Sequence[str]


class Consensus:
    def __init__(self, stored: dict[str, Array]) -> None:
        self._stored = stored
        phrases = stored["phrases"].tobytes().decode().split("\n")
        self._number = {phrase: number for number, phrase in enumerate(phrases)}
        self._rarity = dict(zip(phrases, stored["rarity"].tolist(), strict=False))
        self._unseen = math.log(len(stored["photos"]))
        self._photos = stored["photos"].astype(np.float32)

    @classmethod
    def gather(cls, keywords: Array, captions: Sequence[Sequence[Words]]) -> "Consensus":
        """From each training photo's keyword probabilities [N, K] and its captions."""
        uses = Counter(
            p for own in captions for p in {p for c in own for o in _orders(c) for p in o}
        )
        common = sorted(phrase for phrase, count in uses.items() if count >= _LEAST_PHOTOS)
        number = {phrase: place for place, phrase in enumerate(common)}
        rarity = {phrase: math.log(len(captions) / uses[phrase]) for phrase in common}
        entries: dict[tuple[int, int], float] = defaultdict(float)
        for photo, own in enumerate(captions):
            for caption in own:
                for phrase, weight in _weights(caption, rarity, math.log(len(captions))):
                    entries[photo, number[phrase]] += weight / len(own)
        # Halfway to whitening, so that a rare keyword counts without its noise taking over.
        centre, scale = keywords.mean(0), (keywords.std(0) + 1e-6) ** -0.5
        return cls(
            {
                "phrases": np.frombuffer("\n".join(common).encode(), np.uint8),
                "rarity": np.array([*rarity.values()], np.float32),
                "centre": centre,
                "scale": scale,
                "photos": _direction((keywords - centre) * scale).astype(np.float16),
                "places": np.array([*entries], np.int32).reshape(-1, 2).T.copy(),
                "weights": np.array([*entries.values()], np.float16),
            }
        )

    @classmethod
    def load(cls, folder: Path) -> "Consensus":
        return cls(safetensors.numpy.load_file(folder / CONSENSUS))

    def files(self) -> dict[str, bytes]:
        return {CONSENSUS: safetensors.numpy.save(self._stored)}

    def agreement(self, keywords: Array, captions: Sequence[Words]) -> Array:
        """From 0 to 1 for each caption of the photo that has these keyword probabilities."""
        stored = self._stored
        own = (keywords[: len(stored["centre"])] - stored["centre"]) * stored["scale"]
        nearness = np.exp((self._photos @ _direction(own) - 1) / _TEMPERATURE)
        photos, phrases = stored["places"]
        shares = (nearness / nearness.sum())[photos] * stored["weights"]
        expected = np.bincount(phrases, shares, len(self._number))
        sums = (
            sum(w * expected[self._number[p]] for p, w in _weights(c, self._rarity, self._unseen))
            for c in captions
        )
        return np.fromiter(sums, float) / _LONGEST


def _orders(caption: Words) -> Iterator[set[str]]:
    """The caption's phrases of each length."""
    words = [word for word in caption if not is_punctuation(word)]
    for length in range(1, _LONGEST + 1):
        yield {" ".join(words[at : at + length]) for at in range(len(words) - length + 1)}


def _weights(
    caption: Words, rarity: dict[str, float], unseen: float
) -> Iterator[tuple[str, float]]:
    """CIDEr's unit vector for each length of phrase, at the phrases that have a `rarity`."""
    for phrases in map(sorted, _orders(caption)):
        norm = math.hypot(*(rarity.get(phrase, unseen) for phrase in phrases)) or 1
        yield from ((phrase, rarity[phrase] / norm) for phrase in phrases if phrase in rarity)


def _direction(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9))
