"""Recover the picture of a file that Pillow refuses and browsers show, if none of it is lost."""

import hashlib
import io
import re
import zlib

from PIL import Image

_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_PICTURE = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
_PNG_APPEARANCE = (b"tRNS", b"eXIf")
_PNG_PLAIN_XMP = b"iTXtXML:com.adobe.xmp\0\0"

_END_OF_JPEG = b"\xff\xd9"
_START_OF_FRAME = (0xC0, 0xC1, 0xC2)  # Baseline, extended and progressive.
_START_OF_SCAN = 0xDA
# Within a scan, FF is followed only by a stuffed zero, a restart marker or more padding.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_FILLER = b"".join(bytes(range(255)) + bytes([0xFF, 0xD0 + restart]) for restart in range(8))


def repaired(content: bytes) -> bytes | None:
    if content.startswith(_PNG):
        return _png_without_metadata(content)
    if content.startswith(b"\xff\xd8") and (end := _end_of_last_scan(content)):
        # The decoder paints a scan that ends early grey, and says nothing. But only such a scan
        # reads on into bytes that are put after it.
        whole = content[:end] + _END_OF_JPEG
        if _pixel_digest(whole) == _pixel_digest(content[:end] + _FILLER + _END_OF_JPEG):
            return whole
    return None


def _png_without_metadata(content: bytes) -> bytes:
    """Pillow gives up on a text chunk or colour profile that is large or fails its checksum."""
    kept, start = [_PNG], len(_PNG)
    while start < len(content):
        end = start + 12 + int.from_bytes(content[start : start + 4], "big")
        body, checksum = content[start + 4 : end - 4], content[end - 4 : end]
        is_sound = zlib.crc32(body).to_bytes(4, "big") == checksum
        is_wanted = body.startswith((*_PNG_APPEARANCE, _PNG_PLAIN_XMP))
        if body.startswith(_PNG_PICTURE) or (is_wanted and is_sound):
            kept.append(content[start:end])
        start = end
    return b"".join(kept)


def _end_of_last_scan(content: bytes) -> int | None:
    """None unless the scans give every coefficient of every component its last bit.

    Samsung's panoramas have no end marker, and a video may follow the scan.
    """
    lacking: set[tuple[int, int]] = set()
    position = 2
    while marker := _MARKER.search(content, position):
        kind, start = marker[0][1], marker.end()
        position = start + int.from_bytes(content[start : start + 2], "big")
        segment = content[start + 2 : position]
        if kind in _START_OF_FRAME:
            lacking = {(component, k) for component in segment[6::3] for k in range(64)}
        elif kind == _START_OF_SCAN and lacking and len(segment) > 3:
            first, last, bits = segment[-3:]
            if not bits & 0x0F:
                lacking -= {(c, k) for c in segment[1:-3:2] for k in range(first, last + 1)}
            if not lacking:
                following = _MARKER.search(content, position)
                return following.start() if following else len(content)
    return None


def _pixel_digest(jpeg: bytes) -> bytes:
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        return hashlib.sha256(image.tobytes()).digest()
