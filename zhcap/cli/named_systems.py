"""The systems on `zhcap score`'s command line: FILE, or NAME=FILE where FILE may be a pattern."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from zhcap.errors import DataError, UsageError


def named_files(arguments: Sequence[str], names: Sequence[str]) -> list[tuple[str | None, Path]]:
    if names and len(names) != len(arguments):
        raise UsageError(f"give --name once for each of the {len(arguments)} files, in their order")
    systems: list[tuple[str | None, Path]] = []
    for argument, name in zip(arguments, names or [""] * len(arguments), strict=True):
        if "=" in argument and not name and not os.path.exists(argument):  # Not runs/lr=0.1/a.json.
            name, _, argument = argument.partition("=")
        systems += [(name or None, file) for file in _files(os.path.expanduser(argument))]
    seen = set()
    for system, file in systems:
        if system and (system, file.resolve()) in seen:
            raise UsageError(f"{file} is given twice as a seed of {system}; give it once")
        seen.add((system, file.resolve()))
    return systems


def with_default_names(systems: Sequence[tuple[str | None, Path]], short: bool) -> list[str]:
    """A file with no name goes by its path, or its stem; it is never taken for another's seed."""
    short = short and len({path.stem for _, path in systems}) == len(systems)
    taken, names = {name for name, _ in systems}, []
    for number, (name, path) in enumerate(systems, 1):
        own = path.stem if short else str(path)
        names.append(name or (f"{own} ({number})" if own in taken else own))
        taken.add(names[-1])
    return names


def _files(pattern: str) -> list[Path]:
    """No shell expands a pattern that follows NAME=."""
    if os.path.exists(pattern) or glob.escape(pattern) == pattern:
        return [Path(pattern)]
    if not (found := sorted(glob.glob(pattern))):
        raise DataError(f"no file matches {pattern}; check the path")
    return list(map(Path, found))
