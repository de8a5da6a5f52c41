"""What every caption format is read into."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

PHOTO_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .png .webp .gif .tif .tiff .bmp .heic .heif .hif .avif .livp".split()
)
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training", "restval", "训练", "训练集"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "验证", "验证集"], "val"),
    **dict.fromkeys(["test", "testing", "测试", "测试集"], "test"),
}


class Entry(Struct, gc=False):
    photo: str  # Empty for a sentence that has none.
    text: str
    split: str = ""
    photo_id: str = ""  # A second name, where the file has both.
    tags: str = ""


class Columns(NamedTuple):
    """The user's choice of columns, by header or by number from 1."""

    image: str | None = None
    caption: str | None = None


AUTOMATIC = Columns()


def has_photo_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in PHOTO_SUFFIXES


def list_some(names: Iterable[str], limit: int = 5) -> str:
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(name or "(no name)" for name in names[:limit]) + more
