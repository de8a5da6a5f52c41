"""Notes and progress bars, on standard error."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from zhcap.common import progress

_LINE_EVERY_SECONDS = 30


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # Looked up each time: a live bar redirects it.


def install() -> None:
    progress.log.handlers = [_Notes()]
    progress.log.setLevel(logging.INFO)
    progress.log.propagate = False
    progress.bar = _bar


@contextmanager
def _bar(label: str, total: int | None) -> Iterator[progress.Advance]:
    if total == 1 or not (sys.stderr.isatty() and progress.log.isEnabledFor(logging.INFO)):
        yield _LogLines(label, total).advance
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        *rich.Progress.get_default_columns()[1:],
        rich.MofNCompleteColumn(),
    )
    console = Console(stderr=True, soft_wrap=True)
    with rich.Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        speed_estimate_period=300,
    ) as bars:
        task = bars.add_task(label, total=total)
        bars.advance(task, 0)  # Otherwise the first batch, reported all at once, inflates the rate.
        yield lambda amount: bars.advance(task, amount)


class _LogLines:
    """Progress for a log file: a line now and then."""

    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total = label, total
        self.done = self.done_before = 0
        self.since = time.monotonic()

    def advance(self, amount: int) -> None:
        elapsed = time.monotonic() - self.since
        if not self.done and elapsed < 0.01:  # A resumed job reports at once what it had done.
            self.done_before = amount
        self.done += amount
        if elapsed > _LINE_EVERY_SECONDS and self.total and self.done > self.done_before:
            left = (self.total - self.done) * elapsed / (self.done - self.done_before)
            progress.log.info(
                "%s: %d%%, %.1f min left", self.label, 100 * self.done / self.total, left / 60
            )
            self.since, self.done_before = time.monotonic(), self.done
