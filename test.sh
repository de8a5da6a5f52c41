#!/usr/bin/env bash
# Set up .venv and run the tests. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")"
[ -d .venv ] || python3 -m venv .venv
.venv/bin/pip install --quiet --no-compile --editable ".[dev]"
# Many tests start Python, and compiling torch again would cost each of them ten seconds.
unset PYTHONDONTWRITEBYTECODE
# Two test files run at once, so torch keeps to one thread in each.
MKL_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 .venv/bin/pytest -n 2 --dist loadfile "$@"
