"""Match a photo's name with or without its folder or extension."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from zhcap.data.entries import has_photo_suffix, list_some
from zhcap.errors import DataError

_COCO_NAME = re.compile(r"coco_[a-z]+\d+_(\d+)|(\d+)")


class _Name(NamedTuple):
    folders: list[str]  # Innermost first.
    stem: str
    suffix: str


def _parse(name: str) -> _Name:
    *folders, file = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")
    stem, _, suffix = file.rpartition(".") if has_photo_suffix(file) else (file, "", "")
    return _Name([part for part in reversed(folders) if part not in ("", ".")], stem, suffix)


def stem_of(name: str) -> str:
    return _parse(name).stem


def coco_number(name: str) -> int | None:
    """COCO_val2014_000000000042.jpg and 000000000042.jpg are both image 42."""
    match = _COCO_NAME.fullmatch(stem_of(name))
    return int(match[1] or match[2]) if match else None


def match_names(wanted: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The known name that each wanted one means. Those with no match are left out."""
    known = dict.fromkeys(known)
    wanted = dict.fromkeys(wanted)
    matches = {name: name for name in wanted if name in known}
    if len(matches) == len(wanted):
        return matches
    # Keyed by the stem, and by the stem with more and more of its folders.
    index: dict[tuple[str, ...], list[tuple[str, _Name]]] = defaultdict(list)
    for name in known:
        parsed = _parse(name)
        for depth in range(len(parsed.folders) + 1):
            index[(parsed.stem, *parsed.folders[:depth])].append((name, parsed))

    doubtful: dict[str, list[str]] = defaultdict(list)
    for name in wanted:
        if name in matches:
            continue
        own = _parse(name)
        keys = ((own.stem, *own.folders[:depth]) for depth in range(len(own.folders), -1, -1))
        if (key := next((key for key in keys if key in index), None)) is None:
            continue
        found = [pair for pair in index[key] if pair[1].suffix == own.suffix] or index[key]
        found = [pair for pair in found if len(pair[1].folders) == len(key) - 1] or found
        if len(found) > 1:
            choices = list_some(other for other, _ in found)
            raise DataError(f"the name {name} could mean {choices}; give its folder and extension")
        target, other = found[0]
        other_folder = len(key) - 1 < min(len(own.folders), len(other.folders))
        if other_folder or (own.suffix and other.suffix and own.suffix != other.suffix):
            doubtful[target].append(name)
        else:
            matches[name] = target
    # old/a.png may mean new/a.jpg, but not if another name has a claim on that photo.
    taken = set(matches.values())
    return matches | {n[0]: t for t, n in doubtful.items() if len(n) == 1 and t not in taken}
