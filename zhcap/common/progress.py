"""Notes and progress. The library stays quiet until a front end installs a display."""

import logging
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[int], object]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

log = logging.getLogger("zhcap")


def _no_display(label: str, total: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda amount: None)


bar: Display = _no_display


def track(items: Iterable[T], label: str, total: int | None) -> Generator[T, None, None]:
    with bar(label, total) as advance:
        for item in items:
            yield item
            advance(1)
