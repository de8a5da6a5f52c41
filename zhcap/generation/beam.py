"""Beam search over a batch of photos, for any decoder."""

from collections.abc import Sequence

import numpy as np

from zhcap.common.arrays import Array
from zhcap.config import SearchSettings
from zhcap.generation.rules import Rules
from zhcap.generation.stepper import Hypothesis, Start, take
from zhcap.text.vocabulary import BOUNDARY


def beam_search(
    start: Start, rules: Rules, settings: SearchSettings, required: Sequence[int] = ()
) -> list[list[Hypothesis]]:
    """Up to `beam_size` sentences for each photo, best first.

    With `required` tokens, there is a beam for each subset of them that a sentence may hold so
    far, and only sentences with all of them may end (Anderson et al., constrained beam search).
    """
    step, memory, state = start
    size = settings.beam_size
    photos = np.arange(len(state[0]))  # Those still being searched.
    finished: list[list[Hypothesis]] = [[] for _ in photos]
    bar = np.full(len(photos), -np.inf)  # The score to beat, once `beam_size` have ended.
    totals = np.zeros((len(photos), 1), np.float32)
    history = np.full((len(photos), 1), BOUNDARY)
    for length in range(1, settings.max_length + 2):
        width = totals.shape[1]
        scores, state = step(history[:, -1], memory, state)
        rules.apply(scores, history)
        scores = scores.reshape(len(photos), width, -1) + totals[:, :, None]
        endings = scores[:, :, BOUNDARY].copy()
        scores[:, :, BOUNDARY] = -np.inf
        held = _subsets(history, required).reshape(len(photos), width)
        new_totals, parents, words = _advance(scores, held, required, size)

        # A sentence ends only if ending ranks within the beam, so a beam of one is greedy.
        endings[held != 2 ** len(required) - 1] = -np.inf
        out_of_room = length > settings.max_length
        rivals = np.concatenate([endings, new_totals[:, -size:]], axis=1)
        cutoff = -np.inf if out_of_room else np.sort(rivals, axis=1)[:, -size, None]
        penalty = length**settings.length_penalty
        for row, beam in np.argwhere((endings >= cutoff) & np.isfinite(endings)).tolist():
            total, done = float(endings[row, beam]), finished[photos[row]]
            done.append(
                Hypothesis(tuple(history[row * width + beam, 1:].tolist()), total, total / penalty)
            )
            done.sort(key=lambda hypothesis: -hypothesis.rank_score)
            del done[size:]
            bar[photos[row]] = done[-1].rank_score if len(done) == size else -np.inf

        alive = (new_totals.max(1) / penalty > bar[photos]) & (not out_of_room)
        for row in np.flatnonzero(~alive).tolist():
            if not finished[photos[row]]:  # No beam ended, so return the best unfinished one.
                beam = np.lexsort((totals[row], held[row], np.isfinite(totals[row])))[-1]
                tokens = rules.trim(history[row * width + beam, 1:].tolist(), required)
                total = float(totals[row, beam])
                finished[photos[row]].append(Hypothesis(tokens, total, total / penalty))
        if not alive.any():
            break
        rows = (parents + width * np.arange(len(photos))[:, None])[alive].ravel()
        if not alive.all():
            memory = take(memory, alive)
        state = take(state, rows)
        history = np.column_stack([history[rows], words[alive].ravel()])
        photos, totals = photos[alive], new_totals[alive]
    return finished


def _subsets(history: Array, required: Sequence[int]) -> Array:
    """For each sentence, one bit for each required token that it holds."""
    held = np.zeros(len(history), int)
    for bit, token in enumerate(required):
        held |= (history == token).any(1) << bit
    return held


def _advance(
    scores: Array, held: Array, required: Sequence[int], size: int
) -> tuple[Array, Array, Array]:
    """The totals, parents and words of the `size` best continuations into each subset's beam."""
    photos, _, vocabulary = scores.shape
    if not required:
        totals, places = _top(scores.reshape(photos, -1), size)
    else:
        gained = np.zeros(vocabulary, int)
        gained[list(required)] = 1 << np.arange(len(required))
        reached = held[:, :, None] | gained
        beams = [
            _top(np.where(reached == subset, scores, -np.inf).reshape(photos, -1), size)
            for subset in range(2 ** len(required))
        ]
        totals, places = (np.concatenate(part, axis=1) for part in zip(*beams, strict=True))
    return totals, places // vocabulary, places % vocabulary


def _top(scores: Array, count: int) -> tuple[Array, Array]:
    """For the few that a beam needs, repeated argmax is far faster than a partial sort."""
    rows = np.arange(len(scores))
    values = np.empty((len(scores), count), scores.dtype)
    places = np.empty((len(scores), count), int)
    for rank in range(count):
        places[:, rank] = best = scores.argmax(1)
        values[:, rank] = scores[rows, best]
        scores[rows, best] = -np.inf
    return values, places
