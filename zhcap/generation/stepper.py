"""The interface between a search and a decoder, and wrappers of it such as the ensemble."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from zhcap.common.arrays import Array

# Memory has one row for each photo; state has one for each of its hypotheses, side by side.
Arrays = tuple[Array, ...]


class Step(Protocol):
    def __call__(self, words: Array, memory: Arrays, state: Arrays) -> tuple[Array, Arrays]:
        """Read words [N]; return the next word's log probabilities [N, V] and the new state."""


class Start(NamedTuple):
    """A decoder's step function, with its memory of a batch and its state before the first word."""

    step: Step
    memory: Arrays
    state: Arrays


class Hypothesis(NamedTuple):
    tokens: tuple[int, ...]  # Without the boundary at either end.
    log_probability: float
    rank_score: float


def take(arrays: Arrays, rows: Array) -> Arrays:
    return tuple(array[rows] for array in arrays)


def average(members: Sequence[Start]) -> Start:
    """Decoders that share a vocabulary, as one whose distribution is the mean of theirs."""

    def step(words: Array, memory: Arrays, state: Arrays) -> tuple[Array, Arrays]:
        scores: list[Array] = []
        new_state: Arrays = ()
        for member in members:
            m, s = len(member.memory), len(member.state)
            member_scores, member_state = member.step(words, memory[:m], state[:s])
            memory, state = memory[m:], state[s:]
            scores.append(member_scores)
            new_state += member_state
        mean = np.mean(np.exp(scores), axis=0)
        return np.log(mean.clip(np.finfo(mean.dtype).tiny)), new_state

    memory = tuple(array for member in members for array in member.memory)
    return Start(step, memory, tuple(array for member in members for array in member.state))


def with_extra_words(start: Start, size: int, spellings: Sequence[Sequence[int]]) -> Start:
    """Give tokens `size`, `size` + 1, … to words that the decoder has no single token for.

    Each is scored as the first token of its spelling, and read back as all of them.
    """
    if not spellings:
        return start
    firsts = [spelling[0] for spelling in spellings]
    first_token = np.array([*range(size), *firsts])

    def step(words: Array, memory: Arrays, state: Arrays) -> tuple[Array, Arrays]:
        scores, state = start.step(first_token[words], memory, state)
        for extra, spelling in enumerate(spellings, size):
            rows = np.flatnonzero(words == extra)
            for token in spelling[1:] if len(rows) else ():
                tokens = np.full(len(rows), token)
                own = take(memory, rows * len(memory[0]) // len(words))
                scores[rows], after = start.step(tokens, own, take(state, rows))
                for whole, part in zip(state, after, strict=True):
                    whole[rows] = part
        return np.concatenate([scores, scores[:, firsts]], axis=1), state

    return start._replace(step=step)


def with_bias(start: Start, bias: Array) -> Start:
    """Add each photo's own bias [B, V] to the scores of its words."""

    def step(words: Array, memory: Arrays, state: Arrays) -> tuple[Array, Arrays]:
        scores, state = start.step(words, memory[1:], state)
        by_photo = scores.reshape(len(memory[0]), -1, scores.shape[1])
        by_photo += memory[0][:, None]
        return by_photo.reshape(scores.shape), state

    return Start(step, (bias, *start.memory), start.state)
