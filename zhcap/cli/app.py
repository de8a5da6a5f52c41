"""The `zhcap` command. Commands import their work when they run, so that help is instant."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from zhcap.cli import captioning, data, drawing, preparing, scoring, searching, serving, training
from zhcap.errors import UsageError, ZhcapError
from zhcap.version import __version__

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
_COMMANDS: tuple[Callable[..., None], ...] = (
    captioning.caption,
    captioning.keywords,
    training.train,
    scoring.evaluate,
    scoring.score,
    *searching.COMMANDS,
    *drawing.COMMANDS,
    *serving.COMMANDS,
    preparing.prepare,
)
for command in _COMMANDS:
    app.command()(command)
app.add_typer(data.app, name="data")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"zhcap {__version__}")
        raise typer.Exit


@app.callback()
def start(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Describe photos in Chinese, train captioners, and score any system's captions."""
    from zhcap.cli import display

    display.install()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal keeps its own encoding; files and pipes always get UTF-8.
        sys.stdout.reconfigure(
            encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace"
        )
    gc.set_threshold(20_000)  # By default, imports and reading captions set off many collections.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("TQDM_DELAY", "2")  # The libraries show bars even for cached weights.
    # By default, `kill` and `docker stop` end Python without removing its scratch files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="zhcap")
    except (ZhcapError, OSError) as error:
        cause = (
            f"{error.filename}: {error.strerror}"
            if isinstance(error, OSError) and error.filename
            else error
        )
        print(f"zhcap: {cause}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
