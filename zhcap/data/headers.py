"""Tell from a column's header, or a JSON key, what it holds."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from zhcap.data.entries import Columns
from zhcap.errors import DataError
from zhcap.text.forms import normalize

_PICTURE = "image|img|photo|picture|pic|file|图片|图像|照片|相片|文件|圖片|圖像|檔案"
_TEXT = (
    "caption|text|sentence|description|desc|reference|ref|prediction|hypothesis"
    "|描述|说明|标注|句子|文本|字幕|图注|文案|文字|說明|標註"
)
_CHINESE = "中文|汉语|chinese|zh|cn"
# For each role, from the surest kind of header to the least.
_PATTERNS = {
    "image": [
        f"(({_PICTURE})+(name|path|名称|名字|名稱|名|路径|路徑|地址)?|path|路径)s?",
        f"({_PICTURE})(id|key|编号|編號|号)",
        "name|名称",
        "id|key|编号",
    ],
    "caption": [
        f"({_PICTURE}|参考|内容)?({_CHINESE})?({_TEXT})+s?({_CHINESE})?[0-9一二三四五]*",
        f"{_CHINESE}|内容|标题|title|comment|label",
    ],
    "split": ["split|set|subset|划分|数据集|集合|数据划分"],
    "tags": ["tags?|keywords?|标签|关键词|关键字"],
}
_FLAGS = {"image": "--image-column", "caption": "--caption-column"}


class Layout(NamedTuple):
    """Column numbers, from 0."""

    captions: list[int]
    image: int | None = None
    split: int | None = None
    tags: int | None = None


def plain(header: str) -> str:
    return re.sub(r"[\W_]", "", normalize(header).casefold())


def find(role: str, headers: Sequence[str], choice: str | None = None) -> list[int]:
    names = [plain(header) for header in headers]
    if choice:
        if plain(choice) in names:
            return [names.index(plain(choice))]
        return [int(choice) - 1] if choice.isdecimal() and 0 < int(choice) <= len(names) else []
    # A remark in brackets, as in 描述（中文）, is no part of the name.
    bare = [plain(re.sub(r"\(.*\)", "", normalize(header))) for header in headers]
    for pattern in _PATTERNS[role]:
        if found := [i for i, name in enumerate(bare) if re.fullmatch(pattern, name)]:
            return found
    return []


def layout_of(headers: Sequence[str], columns: Columns) -> Layout | None:
    """None when no header names a caption column."""
    captions = find("caption", headers, columns.caption)
    images = [i for i in find("image", headers, columns.image) if i not in captions]
    if not captions:
        return None
    # caption1, caption2, … are several captions of one photo; any other pair is a choice to make.
    if len({plain(headers[i]).rstrip("0123456789一二三四五") for i in captions}) > 1:
        raise undecided("caption", [headers[i] for i in captions])
    if len(images) > 1 or (columns.image and not images):
        raise undecided("image", [headers[i] for i in images] or headers)
    others = (
        next(iter(found), None) for found in (images, find("split", headers), find("tags", headers))
    )
    return Layout(captions, *others)


def undecided(role: str, candidates: Sequence[str]) -> DataError:
    names = ", ".join(f"'{name[:30]}'" for name in candidates[:12])
    return DataError(
        f"cannot tell which column holds the {role} among {names}; "
        f"choose it with {_FLAGS[role]} NAME or NUMBER"
    )
