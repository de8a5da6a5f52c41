"""The description and keywords that people have stored inside a photo."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image, IptcImagePlugin

from zhcap.common.text_files import decode_text
from zhcap.data.photos import open_photo
from zhcap.data.xmp_packet import Packet

_IPTC_CAPTION, _IPTC_KEYWORDS = (2, 120), (2, 25)
# What cameras put in EXIF's description by themselves.
_CAMERA_TEXTS = {
    *("default", "sony dsc", "digital camera", "olympus digital camera", "samsung camera pictures"),
    *("minolta digital camera", "konica minolta digital camera", "sanyo digital camera"),
    *("exif_jpeg_picture", "exif_jpeg_420", "<digimax>", "oplus_0"),
    *"cof dav edf fbt hdr mde ptr rhdr sdr smart vbt".split(),  # Huawei's shooting modes.
}


class Embedded(NamedTuple):
    xmp: Packet
    description: str = ""  # From IPTC, EXIF or a PNG's text.
    keywords: tuple[str, ...] = ()  # From IPTC or Windows.
    has_exif_description: bool = False  # Even a camera's, or spaces.


def read_embedded(photo: Path) -> Embedded:
    with open_photo(photo, 1) as image:
        xmp, exif, iptc = Packet(), Image.Exif(), {}
        # Pillow raises many kinds for malformed metadata, and one part must not cost the others.
        with suppress(Exception):
            xmp = Packet(image.info["xmp"].rstrip(b"\0"))
        with suppress(Exception):
            exif = image.getexif()
        with suppress(Exception):
            iptc = IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]
        in_png = image.info.get("Description", "")
        in_exif = exif.get(ExifTags.Base.ImageDescription, "")
        in_windows = exif.get(ExifTags.Base.XPKeywords)
    # Pillow reads EXIF's text as Latin-1, though programs write UTF-8 or GBK.
    stored = in_exif.encode("latin-1", "replace") if isinstance(in_exif, str) else in_exif
    descriptions = [*_texts(iptc.get(_IPTC_CAPTION)), *_texts(stored), in_png.strip()]
    keywords = _texts(iptc.get(_IPTC_KEYWORDS))
    if isinstance(in_windows, bytes):
        keywords += in_windows.decode("utf-16-le", "ignore").strip("\0").split(";")
    return Embedded(
        xmp,
        next(filter(is_by_a_person, descriptions), ""),
        tuple(filter(None, map(str.strip, keywords))),
        bool(in_exif),
    )


def is_by_a_person(description: str) -> bool:
    text = description.strip().lower()
    return bool(text) and text not in _CAMERA_TEXTS and not text.startswith("dcim\\")


def _texts(stored: object) -> list[str]:
    values = stored if isinstance(stored, list) else [stored]
    contents = (value.strip(b"\0 ") for value in values if isinstance(value, bytes))
    return [decode_text(content) or content.decode("latin-1") for content in contents]
