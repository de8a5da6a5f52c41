#!/usr/bin/env bash
# Set up .venv and run the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
[ -d .venv ] || python3 -m venv .venv
.venv/bin/pip install --quiet --no-compile --editable ".[dev]"
.venv/bin/pytest "$@"
