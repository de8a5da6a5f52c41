"""Captions in JSON: COCO, Karpathy, AI Challenger, MUGE, image folders and zhcap's own lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from zhcap.data import headers
from zhcap.data.entries import AUTOMATIC, Columns, Entry
from zhcap.errors import DataError

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can escape one, but it is no character.


def read_json(text: str, columns: Columns) -> list[Entry]:
    try:
        entries = read_records(_parse(text), columns)
    except RecursionError as error:
        raise DataError("the JSON is nested too deeply to be a caption file") from error
    for entry in entries:
        if _LONE_SURROGATE.search(shown := f"{entry.photo} {entry.text} {entry.tags}"):
            raise DataError(f"{shown[:60]!r} has half of a surrogate pair; repair the file")
    return entries


def read_records(data: Any, columns: Columns = AUTOMATIC) -> list[Entry]:
    try:
        return list(_entries(data, columns))
    except (KeyError, TypeError, AttributeError) as error:
        problem = (
            f"lacks the key {error}" if isinstance(error, KeyError) else "has an unknown shape"
        )
        raise DataError(f"a record {problem}; docs/formats.md shows what zhcap reads") from error


def _parse(text: str) -> Any:
    # Python's own `json.dump` writes NaN and Infinity; pandas means an empty cell by NaN.
    decode = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_constant=lambda _: None).decode
    try:
        return decode(text)
    except ValueError as error:
        whole = error
    records: list[Any] = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            records += [decode(line)] if line.strip() else []
        except ValueError as error:
            where = f"line {number}: {getattr(error, 'msg', error)}" if records else whole
            raise DataError(f"the JSON is malformed ({where}); repair the file") from error
    return records


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise DataError(f"the key {key[:80]!r} is repeated; keep one, or put its values in a list")
    return values


def _entries(data: Any, columns: Columns) -> Iterator[Entry]:
    if isinstance(data, list):
        yield from _records(data, columns)
    elif "annotations" in data:
        names = {image["id"]: image.get("file_name") for image in data.get("images", [])}
        for record in data["annotations"]:
            photo = record["image_id"]
            for text in _texts(record[columns.caption or "caption"]):
                yield Entry(str(names.get(photo) or photo), text, photo_id=str(photo))
    elif "imgToEval" in data:  # The COCO scorer's own output.
        yield from _records(
            [c for each in data["imgToEval"].values() for c in each["caption"]], columns
        )
    elif "images" in data:
        for image in data["images"]:
            name = "/".join(filter(None, [image.get("filepath"), image["filename"]]))
            for text in _texts(image["sentences"]):
                yield Entry(name, text, image.get("split", ""), str(image.get("cocoid", "")))
    elif "error" in data or headers.find("caption", list(data), columns.caption):
        yield from _records([data], columns)
    else:
        yield from (Entry(name, text) for name, value in data.items() for text in _texts(value))


def _records(records: list[Any], columns: Columns) -> Iterator[Entry]:
    layouts: dict[tuple[str, ...], headers.Layout | None] = {}
    for number, record in enumerate(records, 1):
        if isinstance(record, str):
            yield Entry("", record)
            continue
        if "error" in record and "caption" not in record:
            record = {**record, "caption": ""}
        keys, values = tuple(record.keys()), list(record.values())
        if keys not in layouts:
            layouts[keys] = headers.layout_of(keys, columns)
        if (layout := layouts[keys]) is None:
            raise DataError(
                f"record {number} has no 'caption' key, only {', '.join(map(repr, keys[:12]))}; "
                "correct the key, or name it with --caption-column"
            )
        photo, split = (
            "" if i is None or values[i] is None else str(values[i]).strip()
            for i in (layout.image, layout.split)
        )
        tags = values[layout.tags] if layout.tags is not None else None
        tags = " ".join(t for t in tags if isinstance(t, str)) if isinstance(tags, list) else tags
        photo_id = str(record.get("image_id", ""))
        for column in layout.captions:
            for text in _texts(values[column]):
                yield Entry(
                    photo, text, split, "" if photo_id == photo else photo_id, str(tags or "")
                )


def _texts(value: Any) -> list[str]:
    if isinstance(value, list | tuple):
        return [text for item in value for text in _texts(item)] or [""]
    if isinstance(value, dict):
        return _texts(value["raw"] if "raw" in value else value["caption"])
    return [(value or "").strip()]
