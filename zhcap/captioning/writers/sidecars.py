"""A small file beside each photo: text for training image generators, XMP for photo managers."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from zhcap.captioning.writers import xmp
from zhcap.captioning.writers.embedded import read_embedded
from zhcap.captioning.writers.template import compose
from zhcap.common.files import is_video_or_raw, write_bytes
from zhcap.common.progress import log
from zhcap.data.entries import has_photo_suffix
from zhcap.data.xmp_packet import Packet, read_xmp
from zhcap.errors import ZhcapError
from zhcap.records import Caption

SUFFIXES = {"sidecar": ".txt", "xmp": ".xmp"}


def sidecar_paths(photos: Iterable[Path], suffix: str, overwrite: bool = False) -> dict[Path, Path]:
    """Each photo's own sidecar: the one that it has, or else the one to write."""
    folders: dict[Path, dict[str, Path]] = defaultdict(dict)
    for photo in photos:
        folders[photo.parent][photo.name] = photo
    paths, lengthened = {}, 0
    for folder, own in folders.items():
        files = os.listdir(folder) if folder.is_dir() else []
        for name, sidecar, is_shared in sidecar_names(files, list(own), suffix, overwrite):
            paths[own[name]] = folder / sidecar
            lengthened += is_shared
    if lengthened and suffix == ".txt":
        log.info(
            "%d photos share a name, so their sidecars keep the extension: a.jpg.txt.", lengthened
        )
    return paths


def sidecar_names(
    files: list[str], photos: list[str], suffix: str, overwrite: bool
) -> Iterator[tuple[str, str, bool]]:
    """Each photo's name, its sidecar's, and whether a namesake made that keep the extension."""
    existing = {file[: -len(suffix)]: file for file in files if file.lower().endswith(suffix)}
    # a.xmp beside a RAW file is that file's; a.txt beside a Live Photo's video is the photo's.
    owners = {f for f in files if has_photo_suffix(f) or (suffix == ".xmp" and is_video_or_raw(f))}
    claims = Counter(
        base.casefold() for name in owners.union(photos) for base in {name, _stem(name)}
    )
    for name in photos:
        is_shared = claims[_stem(name).casefold()] > 1
        bases = [name] if is_shared else [_stem(name), name]
        if suffix == ".xmp":  # digiKam, darktable and Immich look for a.jpg.xmp.
            bases.reverse()
        elif is_shared and not overwrite and _stem(name) not in owners:
            # a.txt describes both a.jpg and a.png, and a new a.jpg.txt would hide it.
            bases.append(_stem(name))
        base = next((base for base in bases if base in existing), bases[0])
        yield name, existing.get(base, base + suffix), is_shared and base == name


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if has_photo_suffix(name) or is_video_or_raw(name) else name


def is_done(path: Path, captions: bool) -> bool:
    """Whether a run without `--overwrite` has nothing to add to this sidecar."""
    if path.suffix.lower() == ".txt":
        return os.path.lexists(path)
    with suppress(OSError, ZhcapError):  # Writing it will name the fault.
        return xmp.is_merged(Packet(read_xmp(path)), captions)
    return False


def write_sidecar(
    path: Path, photo: Path, result: Caption, template: str | None, overwrite: bool
) -> None:
    is_text = path.suffix.lower() == ".txt"
    if is_text and os.path.lexists(path) and not overwrite:  # Someone wrote it during the run.
        return
    if path.exists() and not os.access(path, os.W_OK):
        raise ZhcapError("it is read-only; allow writing, or move it away")
    if is_text:
        write_bytes(path, f"{compose(result, template)}\n".encode())
        return
    packet = Packet(read_xmp(path))
    description = compose(result, template) if template else result.caption
    keywords = [keyword.word for keyword in result.keywords or ()]
    xmp.merge(packet, read_embedded(photo), description, keywords, overwrite)
    write_bytes(path, packet.to_bytes())
