"""The command, run in the test's own process, which saves starting Python and the encoder."""

import io
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import zhcap
from zhcap import api
from zhcap.cli.app import main
from zhcap.common import progress

_load_once = cache(zhcap.load)


def _load(model, **how):
    return _load_once(tuple(model) if isinstance(model, list) else model, **how)


def call(*arguments, status=0):
    output, notes, level = io.StringIO(), io.StringIO(), progress.log.level
    with (
        patch.object(sys, "argv", ["zhcap", *map(str, arguments)]),
        patch.object(zhcap, "load", _load),
        patch.object(api, "load", _load),
        # The command installs its display, which must not outlast it.
        patch.multiple(progress.log, handlers=[], propagate=True),
        patch.object(progress, "bar", progress.bar),
        patch.object(signal, "signal"),
        redirect_stdout(output),
        redirect_stderr(notes),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    progress.log.setLevel(level)
    assert stop.value.code == status, notes.getvalue()
    return SimpleNamespace(stdout=output.getvalue(), stderr=notes.getvalue())
