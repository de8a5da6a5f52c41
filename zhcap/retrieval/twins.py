"""One file that two paths reach, through a link or a second mount of its folder."""

import os
from collections import defaultdict
from collections.abc import Iterable

from zhcap.retrieval.store import File, Store


def has_better_twin(file: File, store: Store) -> bool:
    """Whether the index has this very file already, under a path that is to be kept."""
    name = os.path.basename(file.path)
    others = [
        other
        for other in store.files_like(file)
        if os.path.basename(other.path) == name and other.path != file.path
    ]
    return file.path in spare_paths([*others, file]) if others else False


def spare_paths(files: Iterable[File]) -> set[bytes]:
    """All but one of each file's paths. The first that passes through no link is kept."""
    paths = defaultdict(list)
    for file in files:
        folder, name = os.path.split(file.path)
        try:
            status = os.stat(folder)
        except OSError:
            continue
        if status.st_ino:  # Some network shares number nothing.
            paths[status.st_dev, status.st_ino, name].append(file.path)
    return {
        path
        for twins in paths.values()
        if len(twins) > 1
        for path in sorted(twins, key=_is_through_a_link)[1:]
    }


def _is_through_a_link(path: bytes) -> bool:
    folder = os.path.dirname(path)
    return os.path.realpath(folder) != folder
