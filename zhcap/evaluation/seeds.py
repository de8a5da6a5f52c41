"""Runs that share a name are seeds of one system."""

import statistics
from collections.abc import Sequence

from zhcap.evaluation import labels
from zhcap.records import Scores, Spread


def by_system(results: Sequence[Scores]) -> dict[str | int, list[Scores]]:
    """A result with no name stands alone, under its number from 1."""
    systems: dict[str | int, list[Scores]] = {}
    for number, result in enumerate(results, 1):
        systems.setdefault(result.system or number, []).append(result)
    return systems


def spread(runs: Sequence[Scores], key: str) -> Spread | None:
    values = [getattr(run, key) for run in runs]
    if None in values:
        return None
    sd = statistics.stdev(values) if len(values) > 1 else None
    return Spread(statistics.fmean(values), sd, len(values))


def add_spreads(results: Sequence[Scores]) -> None:
    for runs in by_system(results).values():
        for run in runs if len(runs) > 1 else ():
            run.over_seeds = {key: s for key in labels.METRICS if (s := spread(runs, key))}
