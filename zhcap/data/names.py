"""Match a photo's name with or without its folder or extension."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations, takewhile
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
    named = takewhile(lambda part: part != "..", reversed(folders))
    return _Name([part for part in named if part not in ("", ".")], stem, suffix)


def folders_agree(first: str, second: str) -> bool:
    """As far outwards as both names give them: 2023/a.jpg is not 2024/a.jpg, but may be a.jpg."""
    return all(a == b for a, b in zip(_parse(first).folders, _parse(second).folders, strict=False))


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
    # Keyed by the stem and its folders; `inside` also has each name under its shorter forms.
    whole: dict[tuple[str, ...], list[tuple[str, _Name]]] = defaultdict(list)
    inside: dict[tuple[str, ...], list[tuple[str, _Name]]] = defaultdict(list)
    for name in known:
        parsed = _parse(name)
        whole[(parsed.stem, *parsed.folders)].append((name, parsed))
        for depth in range(len(parsed.folders) + 1):
            inside[(parsed.stem, *parsed.folders[:depth])].append((name, parsed))

    doubtful: dict[str, list[str]] = defaultdict(list)
    for name in wanted:
        if name in matches:
            continue
        own = _parse(name)
        key = (own.stem, *own.folders)
        shorter = (whole[key[:size]] for size in range(len(key) - 1, 0, -1) if key[:size] in whole)
        if not (found := inside.get(key) or next(shorter, None)):
            continue
        found = [pair for pair in found if pair[1].suffix == own.suffix] or found
        found = [pair for pair in found if pair[1].folders == own.folders] or found
        if len(found) > 1:
            choices = list_some(other for other, _ in found)
            raise DataError(f"the name {name} could mean {choices}; give its folder and extension")
        target, other = found[0]
        if own.suffix and other.suffix and own.suffix != other.suffix:
            doubtful[target].append(name)
        else:
            matches[name] = target
    # a.png may mean a.jpg, but not if another name has a claim on that photo.
    taken = set(matches.values())
    matches |= {n[0]: t for t, n in doubtful.items() if len(n) == 1 and t not in taken}
    return _without_rivals(matches)


def _without_rivals(matches: dict[str, str]) -> dict[str, str]:
    """2023/a.jpg and 2024/a.jpg cannot both be a.jpg, and nothing says which of them is."""
    claimants = defaultdict(list)
    for name, target in matches.items():
        claimants[target].append(name)
    contested = {
        target
        for target, names in claimants.items()
        if not all(folders_agree(*pair) for pair in combinations(names, 2))
    }
    return {n: target for n, target in matches.items() if n == target or target not in contested}
