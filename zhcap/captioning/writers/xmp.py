"""Merge a caption and keywords into an XMP sidecar, where each photo manager looks for them.

Managers lay a sidecar over the photo's own metadata, field by field. So a field that is new to
the sidecar starts with whatever it would otherwise hide.
"""

from collections.abc import Collection, Sequence

from zhcap.captioning.writers.embedded import Embedded, is_by_a_person
from zhcap.data.xmp_packet import DEFAULT_LANGUAGE, DUBLIN_CORE, Packet, Property
from zhcap.data.xmp_review import SUBJECT
from zhcap.text.scripts import to_simplified

_DESCRIPTION = Property("dc", DUBLIN_CORE, "description", "Alt")
# Immich shows this one, or else EXIF's, before dc:description.
_TIFF_DESCRIPTION = Property("tiff", "http://ns.adobe.com/tiff/1.0/", "ImageDescription", "Alt")
# Lists of paths, with their separators. Immich and digiKam take the first that is there;
# darktable takes the second, and then ignores dc:subject.
_HIERARCHIES = {
    Property("digiKam", "http://www.digikam.org/ns/1.0/", "TagsList", "Seq"): "/",
    Property("lr", "http://ns.adobe.com/lightroom/1.0/", "hierarchicalSubject", "Bag"): "|",
}
# What has been merged, so that the next run skips the photo and brings back no deleted keyword.
_MERGED = Property("zhcap", "urn:zhcap:xmp:1/", "merged", "Bag")
_TITLE = Property("dc", DUBLIN_CORE, "title", "Alt")
_PEOPLE = Property(
    "Iptc4xmpExt", "http://iptc.org/std/Iptc4xmpExt/2008-02-29/", "PersonInImage", "Bag"
)
_DATES = (
    Property("exif", "http://ns.adobe.com/exif/1.0/", "DateTimeOriginal", ""),
    Property("photoshop", "http://ns.adobe.com/photoshop/1.0/", "DateCreated", ""),
    Property("xmp", "http://ns.adobe.com/xap/1.0/", "CreateDate", ""),
)
_SIMPLIFIED = ("zh-CN", "zh", "zh-Hans", "zh-Hans-CN", "zh-SG")
_TRADITIONAL = ("zh-TW", "zh", "zh-Hant", "zh-Hant-TW", "zh-HK", "zh-MO")


def is_merged(sidecar: Packet, description: bool) -> bool:
    return ("description" if description else "keywords") in sidecar.texts(_MERGED)


def written_in(packet: Packet) -> list[str]:
    """Its titles, descriptions, keywords and people, in every language."""
    fields = _TITLE, _DESCRIPTION, _TIFF_DESCRIPTION, SUBJECT, _PEOPLE
    texts = [text for field in fields for text in packet.texts(field)]
    for field, separator in _HIERARCHIES.items():
        texts += [word for path in packet.texts(field) for word in path.split(separator)]
    return list(filter(is_by_a_person, texts))


def dates_in(packet: Packet) -> list[str]:
    """When the photo was taken, the surest field first."""
    return [text for field in _DATES for text in packet.texts(field)]


def merge(
    sidecar: Packet, photo: Embedded, description: str | None, keywords: list[str], overwrite: bool
) -> None:
    if description:
        _merge_description(sidecar, photo, description, overwrite)
    _merge_keywords(sidecar, photo, keywords)
    parts = ["keywords", "description"] if description else ["keywords"]
    sidecar.set_texts(_MERGED, [*sidecar.texts(_MERGED), *parts])


def description_of(sidecar: Packet) -> str:
    texts = _descriptions(sidecar)
    languages = (*_SIMPLIFIED, *_TRADITIONAL, DEFAULT_LANGUAGE)
    return next((texts[language] for language in languages if language in texts), "")


def remove_keywords(sidecar: Packet, keywords: Collection[str]) -> None:
    for field, separator in _HIERARCHIES.items():
        paths = sidecar.texts(field)
        sidecar.set_texts(
            field,
            (p for p in paths if p not in keywords and p.rpartition(separator)[2] not in keywords),
        )
    sidecar.set_texts(SUBJECT, (word for word in sidecar.texts(SUBJECT) if word not in keywords))


def _merge_description(sidecar: Packet, photo: Embedded, text: str, overwrite: bool) -> None:
    own = _descriptions(sidecar)
    if own and not overwrite:
        return
    texts = own or _descriptions(photo.xmp)
    texts = texts or ({DEFAULT_LANGUAGE: photo.description} if photo.description else {})
    if overwrite or not texts:
        texts = _with_ours(texts, text)
    sidecar.set_translations(_DESCRIPTION, texts)
    shadows = (packet.texts(_TIFF_DESCRIPTION) for packet in (sidecar, photo.xmp))
    if texts.get(DEFAULT_LANGUAGE) == text and (photo.has_exif_description or any(shadows)):
        old = sidecar.translations(_TIFF_DESCRIPTION)
        sidecar.set_translations(_TIFF_DESCRIPTION, _with_ours(old, text))


def _descriptions(packet: Packet) -> dict[str, str]:
    for field in (_DESCRIPTION, _TIFF_DESCRIPTION):
        if any(map(is_by_a_person, packet.texts(field))):
            return packet.translations(field)
    return {}


def _with_ours(texts: dict[str, str], text: str) -> dict[str, str]:
    """The default comes first, as XMP asks; Chinese comes last, where PhotoPrism reads."""
    chinese = _SIMPLIFIED if to_simplified(text) == text else _TRADITIONAL
    ours = [language for language in texts if language.lower() in map(str.lower, chinese)]
    others = {k: v for k, v in texts.items() if k != DEFAULT_LANGUAGE and k not in ours}
    labelled = dict.fromkeys(ours or (chinese[:1] if others else ()), text)
    return {DEFAULT_LANGUAGE: text} | others | labelled


def _merge_keywords(sidecar: Packet, photo: Embedded, keywords: list[str]) -> None:
    # A sidecar with a hierarchy hides the photo's keywords already: someone may have deleted them.
    is_curated = any(sidecar.texts(field) for field in _HIERARCHIES)
    sources = [sidecar] if is_curated else [sidecar, photo.xmp]
    flat = [word for source in sources for word in source.texts(SUBJECT)]
    flat += () if is_curated else photo.keywords
    paths: list[Sequence[str]] = [
        path.split(separator)
        for source in sources
        for field, separator in _HIERARCHIES.items()
        for path in source.texts(field)
    ]
    placed = {word for path in paths for word in path}
    paths += ([word] for word in flat if word not in placed)
    for field, separator in _HIERARCHIES.items():
        old = sidecar.texts(field) or [separator.join(path) for path in paths]
        leaves = {path.rpartition(separator)[2] for path in old}
        sidecar.set_texts(field, old + [word for word in keywords if word not in leaves])
    sidecar.set_texts(SUBJECT, flat + keywords)
