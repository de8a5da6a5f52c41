"""What each photo shows: COCO's instance files, or a table of photos and their objects."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from zhcap.common.files import StrPath
from zhcap.common.text_files import read_text
from zhcap.data.entries import Columns, Entry
from zhcap.data.reader import read_captions
from zhcap.errors import DataError
from zhcap.text.forms import HAN

ObjectSource = StrPath | Mapping[str, str | Iterable[str]]
# The column's likely headers, and failing those the second column.
_COLUMNS = "objects object classes class categories labels label tags 物体 物品 类别 标签 2".split()
_SEPARATOR = re.compile(f"[,，、;；|\t\n]|(?<={HAN.pattern}) +| +(?={HAN.pattern})")


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str = ""


class _Annotation(msgspec.Struct, gc=False):
    """Its outlines, which are most of the file, are skipped and never built."""

    image_id: int | str
    category_id: int | str


class _Category(msgspec.Struct):
    id: int | str
    name: str


class _Instances(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


class Objects(NamedTuple):
    shown: dict[str, set[str]]  # By photo. An empty set says that it shows none of the classes.
    ids: dict[str, str]  # The photo that each id stands for.
    classes: set[str]  # All that were looked for.


def read_objects(source: ObjectSource) -> Objects:
    if isinstance(source, Mapping):
        return _from_table(
            Entry(str(photo), names if isinstance(names, str) else ",".join(names))
            for photo, names in source.items()
        )
    path = Path(source)
    if path.suffix.lower() == ".json" and '"annotations"' in (text := read_text(path)):
        return _from_instances(path, text)
    if not path.is_file():
        raise DataError(f"there is no file {path}; check --objects")
    for column in _COLUMNS[:-1]:
        with suppress(DataError):
            return _from_table(read_captions(path, Columns(caption=column)))
    try:
        return _from_table(read_captions(path, Columns(caption=_COLUMNS[-1])))
    except DataError as error:
        if "-column" not in str(error):  # Those options are for captions, and would not help.
            raise
        raise DataError(
            f"{path} is no table of photos and objects; head its columns 'image' and 'objects'"
        ) from error


def _from_table(entries: Iterable[Entry]) -> Objects:
    shown: dict[str, set[str]] = {}
    for entry in entries:
        names = {name.strip(" []'\"") for name in _SEPARATOR.split(entry.text)} - {""}
        if not entry.photo:
            raise DataError(f"the objects '{entry.text[:20]}' name no photo; add its name")
        shown.setdefault(entry.photo, set()).update(names)
    return Objects(shown, {}, set().union(*shown.values()))


def _from_instances(path: Path, text: str) -> Objects:
    try:
        found = msgspec.json.decode(text, type=_Instances, strict=False)  # An id may be 1.0.
    except (msgspec.DecodeError, RecursionError) as error:
        raise DataError(
            f"{path} is not one of COCO's instance files ({error}); give instances_*.json"
        ) from error
    photos = {str(image.id): image.file_name or str(image.id) for image in found.images}
    classes = {str(category.id): category.name for category in found.categories}
    shown: dict[str, set[str]] = {photo: set() for photo in photos.values()}
    try:
        for each in found.annotations:
            shown[photos[str(each.image_id)]].add(classes[str(each.category_id)])
    except KeyError as error:
        raise DataError(
            f"{path}: an annotation has the id {error}, which no image or category has; repair it"
        ) from error
    return Objects(shown, photos, set(classes.values()))
