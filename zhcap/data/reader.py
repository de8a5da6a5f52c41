"""The one reader of caption files. It recognises a format by its content."""

import re
from collections import Counter
from pathlib import Path

from zhcap.common.files import visible_files
from zhcap.common.text_files import read_text
from zhcap.data.entries import AUTOMATIC, SPLIT_NAMES, Columns, Entry, has_photo_suffix
from zhcap.data.headers import plain
from zhcap.data.json_formats import read_json
from zhcap.data.tables import WORKBOOK_SUFFIXES, read_delimited, read_workbook
from zhcap.data.xmp_review import reviewed_keywords
from zhcap.errors import DataError

MAX_CAPTION_LENGTH = 2000
_JSON = re.compile(r'\s*(\{|\[\s*[\[{"\]])')
# `name.jpg#zhc#0 text` in Flickr8k-CN, `name#0<TAB>text` in COCO-CN.
_NUMBERED = re.compile(r"\s*([^\t#]+?)(?:#[A-Za-z]+)?#\d+(?:\s+(.*)|$)")
# Code fences and comment lines around pasted data, terminal colours, and padding.
_WRAPPING = re.compile(r"^(?:```\w*$|// .*|# [^\t,;\n]*$)|\x1b\[[\d;]*m|\x00", re.MULTILINE)
_PART_OF_SPEECH = re.compile(r":[A-Za-z]+(?= |$)")


def read_captions(path: Path, columns: Columns = AUTOMATIC) -> list[Entry]:
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES and path.is_file()
    text = "" if is_workbook or path.is_dir() else _WRAPPING.sub("", read_text(path))
    try:
        if path.is_dir():
            entries = read_sidecars(path)
        elif is_workbook:
            entries = read_workbook(path, columns)
        elif (path.suffix.lower() in (".json", ".jsonl") and text.strip()) or _JSON.match(text):
            entries = read_json(text, columns)
        else:
            entries = _read_numbered(text) or read_delimited(text, columns)
        _check(entries)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    return entries


def read_sidecars(folder: Path) -> list[Entry]:
    """`photo.txt` beside `photo.jpg`, with one caption on each line; and reviewed keywords."""
    files = visible_files(folder)
    texts = {file.with_suffix(""): file for file in files if file.suffix.lower() == ".txt"}
    packets = {file.with_suffix(""): file for file in files if file.suffix.lower() == ".xmp"}
    photos = [file for file in files if has_photo_suffix(file.name)]
    namesakes = Counter(photo.with_suffix("") for photo in photos)
    entries: list[Entry] = []
    for photo in photos:
        short, full = texts.get(photo.with_suffix("")), texts.get(photo)
        # As the writer does: a.txt comes first, unless a.jpg and a.png must be told apart.
        if sidecar := (short or full) if namesakes[photo.with_suffix("")] == 1 else (full or short):
            lines = read_text(sidecar).strip().split("\n")
            packet = packets.get(photo) or packets.get(photo.with_suffix(""))
            tags = " ".join(reviewed_keywords(packet) or ()) if packet else ""
            name = photo.relative_to(folder).as_posix()
            entries += (Entry(name, line.strip(), tags=tags) for line in lines)
    return entries


def _read_numbered(text: str) -> list[Entry]:
    head = [line for line in text[:20_000].split("\n")[:50] if line.strip()]
    if sum(bool(_NUMBERED.match(line)) for line in head) * 2 <= len(head):
        return []
    entries = []
    for number, line in enumerate(text.split("\n"), 1):
        if match := _NUMBERED.match(line):
            entries.append(Entry(match[1], (match[2] or "").strip()))
        elif line.strip() and entries:  # Before the first caption, it is a title.
            raise DataError(f"line {number} does not start with NAME#NUMBER as the others do")
    tagged = [bool(_PART_OF_SPEECH.search(w)) for entry in entries[:20] for w in entry.text.split()]
    if sum(tagged) * 2 > len(tagged):
        for entry in entries:
            entry.text = _PART_OF_SPEECH.sub("", entry.text)
    return entries


def _check(entries: list[Entry]) -> None:
    if not entries:
        raise DataError("it holds no captions; docs/formats.md shows what zhcap reads")
    for entry in entries:
        if len(entry.text) > MAX_CAPTION_LENGTH:
            raise DataError(
                f"'{entry.text[:20]}…' has over {MAX_CAPTION_LENGTH:,} characters; shorten it"
            )
        if entry.split:
            if (split := SPLIT_NAMES.get(plain(entry.split))) is None:
                raise DataError(f"'{entry.split}' is not a split; use train, val or test")
            entry.split = split
