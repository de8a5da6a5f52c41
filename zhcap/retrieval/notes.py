"""What people and cameras have written about a photo, inside it and in its sidecars."""

import os
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

from zhcap.captioning.writers import xmp
from zhcap.captioning.writers.embedded import Embedded, read_embedded
from zhcap.captioning.writers.sidecars import SUFFIXES
from zhcap.common.progress import log
from zhcap.common.text_files import read_text
from zhcap.data.xmp_packet import Packet
from zhcap.errors import ZhcapError
from zhcap.retrieval.dates import day_in, day_of_timestamp
from zhcap.retrieval.store import File, Notes

MAX_SIDECAR_BYTES = 4 << 20
MAX_CHARACTERS = 20_000  # Of one photo's notes.


class Sidecars:
    """Finds each photo's sidecars, listing a folder only once."""

    def __init__(self) -> None:
        self._listing = lru_cache(64)(_list_sidecars)

    def of(self, file: File) -> list[str]:
        folder, name = os.path.split(os.fsdecode(file.path))
        bases = dict.fromkeys([name.casefold(), os.path.splitext(name)[0].casefold()])
        return [path for base in bases for path in self._listing(folder).get(base, ())]

    def stamp(self, file: File) -> str:
        """Changes when a sidecar comes, goes or is edited."""
        parts = []
        for path in self.of(file):
            with suppress(OSError):
                status = os.stat(path)
                parts.append(f"{status.st_size}:{status.st_mtime_ns}")
        return " ".join(parts)

    def read(self, file: File) -> Notes:
        """A sidecar's date corrects the camera's. Without either, the name or the file has one."""
        stamp, photo = self.stamp(file), Path(os.fsdecode(file.path))
        inside, texts, packets = Embedded(Packet()), [], []
        with suppress(Exception):  # Pillow raises many kinds; a damaged photo is named elsewhere.
            inside = read_embedded(photo)
        for path in map(Path, self.of(file)):
            try:
                if not path.is_file() or path.stat().st_size > MAX_SIDECAR_BYTES:
                    raise ZhcapError(
                        f"it is not a plain file of up to {MAX_SIDECAR_BYTES >> 20} MB"
                    )
                if path.suffix.lower() == ".xmp":
                    packets.append(Packet(path.read_bytes()))
                else:
                    texts += read_text(path).split("\n")
            except (OSError, ZhcapError) as error:
                log.warning("%s will not be searched: %s", path, error)
        texts += (text for packet in (*packets, inside.xmp) for text in xmp.written_in(packet))
        dates = [day for packet in packets for day in xmp.dates_in(packet)]
        dates += [inside.taken, *xmp.dates_in(inside.xmp), photo.stem]
        taken = next(filter(None, map(day_in, dates)), 0) or day_of_timestamp(file.modified / 1e9)
        return Notes(_packed([*texts, *inside.remarks, *inside.keywords]), taken, stamp)


def _list_sidecars(folder: str) -> dict[str, list[str]]:
    found = defaultdict(list)
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            base, suffix = os.path.splitext(name.casefold())
            if suffix in SUFFIXES.values():
                found[base].append(os.path.join(folder, name))
    return found


def _packed(texts: list[str]) -> str:
    lines = "\n".join(dict.fromkeys(filter(None, (" ".join(text.split()) for text in texts))))
    kept = lines[:MAX_CHARACTERS].encode(errors="ignore").decode()  # Without lone surrogates.
    return msgspec.json.encode(kept.splitlines()).decode()
