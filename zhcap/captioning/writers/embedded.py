"""The description and keywords that people have stored inside a photo."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, IptcImagePlugin

from zhcap.common.text_files import decode_text
from zhcap.data.photos import open_photo
from zhcap.data.xmp_packet import Packet
from zhcap.text.forms import HAN

_IPTC_CAPTION, _IPTC_KEYWORDS, _IPTC_TITLE = (2, 120), (2, 25), (2, 5)
_WINDOWS_REMARKS = ExifTags.Base.XPTitle, ExifTags.Base.XPSubject, ExifTags.Base.XPComment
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
    remarks: tuple[str, ...] = ()  # Titles and comments, and descriptions that the first hides.
    taken: str = ""  # As EXIF has it.


def read_embedded(photo: Path) -> Embedded:
    with open_photo(photo, 0) as image:
        xmp, exif, details, iptc = Packet(), {}, {}, {}
        # Pillow raises many kinds for malformed metadata, and one part must not cost the others.
        with suppress(Exception):
            xmp = Packet(image.info["xmp"].rstrip(b"\0"))
        with suppress(Exception):
            exif = dict(image.getexif())
            details = image.getexif().get_ifd(ExifTags.IFD.Exif)
        with suppress(Exception):
            iptc = IptcImagePlugin.getiptcinfo(image) or {}  # type: ignore[arg-type]
        in_png = image.info.get("Description", "")
        in_exif = exif.get(ExifTags.Base.ImageDescription, "")
    # Pillow reads EXIF's text as Latin-1, though programs write UTF-8 or GBK.
    stored = in_exif.encode("latin-1", "replace") if isinstance(in_exif, str) else in_exif
    descriptions = [*_texts(iptc.get(_IPTC_CAPTION)), *_texts(stored), in_png.strip()]
    keywords = _texts(iptc.get(_IPTC_KEYWORDS))
    keywords += _windows_text(exif.get(ExifTags.Base.XPKeywords)).split(";")
    remarks = [*descriptions, *_texts(iptc.get(_IPTC_TITLE))]
    remarks += [_windows_text(exif.get(tag)) for tag in _WINDOWS_REMARKS]
    remarks += [_user_comment(details.get(ExifTags.Base.UserComment))]
    taken = details.get(ExifTags.Base.DateTimeOriginal) or details.get(
        ExifTags.Base.DateTimeDigitized
    )
    return Embedded(
        xmp,
        next(filter(is_by_a_person, descriptions), ""),
        tuple(filter(None, map(str.strip, keywords))),
        bool(in_exif),
        tuple(filter(is_by_a_person, remarks)),
        taken if isinstance(taken, str) else "",
    )


def is_by_a_person(description: str) -> bool:
    text = description.strip().lower()
    return bool(text) and text not in _CAMERA_TEXTS and not text.startswith("dcim\\")


def _windows_text(stored: object) -> str:
    return stored.decode("utf-16-le", "ignore").strip("\0") if isinstance(stored, bytes) else ""


def _user_comment(stored: object) -> str:
    """Only a Chinese one, since phones fill this field with their own settings."""
    if not isinstance(stored, bytes):
        return ""
    code, content = stored[:8], stored[8:]
    if code != b"UNICODE\0":
        return next(filter(HAN.search, _texts(content)), "")
    # UTF-16 in either byte order. The wrong one gives characters that nobody uses.
    texts = [content.decode(order, "ignore").strip("\0 ") for order in ("utf-16-le", "utf-16-be")]
    text = min(
        texts, key=lambda text: len(text) - len(text.encode("gb2312", "ignore").decode("gb2312"))
    )
    return text if HAN.search(text) else ""


def _texts(stored: object) -> list[str]:
    values = stored if isinstance(stored, list) else [stored]
    contents = (value.strip(b"\0 ") for value in values if isinstance(value, bytes))
    return [decode_text(content) or content.decode("latin-1") for content in contents]
