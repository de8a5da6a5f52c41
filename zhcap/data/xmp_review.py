"""What the review page notes in an XMP sidecar, which is also where training finds keywords."""

import hashlib
from pathlib import Path

from zhcap.data.xmp_packet import DUBLIN_CORE, Packet, Property, read_xmp
from zhcap.errors import DataError, ZhcapError

# The standard has a Bag here, but PhotoPrism reads only a Seq, and the others take either.
SUBJECT = Property("dc", DUBLIN_CORE, "subject", "Seq")
_REVIEWED = Property("zhcap", "urn:zhcap:xmp:1/", "reviewed", "Bag")


def mark_reviewed(sidecar: Packet, checked_caption: str | None) -> None:
    """The mark is a digest of the caption, so it lapses when another program changes that."""
    sidecar.set_texts(
        _REVIEWED, ["keywords", *([_mark(checked_caption)] if checked_caption else [])]
    )


def is_checked(sidecar: Packet, caption: str) -> bool:
    return _mark(caption) in sidecar.texts(_REVIEWED)


def has_reviewed_keywords(sidecar: Packet) -> bool:
    return "keywords" in sidecar.texts(_REVIEWED)


def reviewed_keywords(path: Path) -> list[str] | None:
    """None for other sidecars, whose keywords are a model's guesses, or albums and names."""
    try:
        content = read_xmp(path)
    except (OSError, ZhcapError):
        return None
    if b":reviewed" not in content:
        return None
    try:
        sidecar = Packet(content)
    except ZhcapError as error:
        raise DataError(f"{path.name} is damaged; mend it, or move it away") from error
    return sidecar.texts(SUBJECT) if has_reviewed_keywords(sidecar) else None


def _mark(caption: str) -> str:
    return f"caption:{hashlib.sha256(caption.encode()).hexdigest()[:16]}"
