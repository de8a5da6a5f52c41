"""Ordered, bounded streams of work."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import NamedTuple, TypeVar

from zhcap.common.cpu_quota import cpu_quota

T = TypeVar("T")
R = TypeVar("R")


class ProcessGroup(NamedTuple):
    """The processes that share a job. `barrier` waits until all have reached it."""

    rank: int = 0
    size: int = 1
    barrier: Callable[[], None] = lambda: None


SINGLE_PROCESS = ProcessGroup()


def cores() -> int:
    """This process's share of the cores; torchrun and schedulers set OMP_NUM_THREADS."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdigit() and int(limit) > 0:
        return int(limit)
    return _usable_cores()


@cache
def _usable_cores() -> int:
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(seen, math.ceil(cpu_quota() or seen))


def thread_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, on every core, and never more than a few items ahead of the reader."""
    workers = cores()
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 3 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C waits only for the work in hand.


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
