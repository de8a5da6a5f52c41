"""Find the caption files of a folder, and the splits that file names and lists give them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from zhcap.common.files import visible_files
from zhcap.common.progress import log
from zhcap.common.text_files import read_text
from zhcap.data.entries import SPLIT_NAMES, Columns, Entry, has_photo_suffix, list_some
from zhcap.data.names import match_names
from zhcap.data.packed import is_packed
from zhcap.data.reader import read_captions
from zhcap.data.recipes import known_recipes
from zhcap.data.tables import WORKBOOK_SUFFIXES
from zhcap.data.xmp_review import reviewed_keywords
from zhcap.errors import DataError

_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".jsonl", *WORKBOOK_SUFFIXES)
_LIKELY_NAME = re.compile("caption|metadata|annotation|描述|标注", re.IGNORECASE)
_SPLIT_LIST = re.compile(r"(.*?)(train|val|valid|dev|test)(?:images)?\.txt", re.IGNORECASE)
_NOT_IN_A_PATH = re.compile(r"\t|#\d|[,，。]|\.\w{3,4} ")


class FoundFiles(NamedTuple):
    captions: dict[Path, str]  # Each file and its split, if it has one. A folder means sidecars.
    translated: Path | None = None


def find_caption_files(folder: Path, columns: Columns) -> FoundFiles:
    files = visible_files(folder)
    photos = {file.with_suffix("") for file in files if has_photo_suffix(file.name)}
    texts = [file for file in files if file.suffix.lower() in _SUFFIXES]
    for recipe in known_recipes().values():
        if captions := {f: recipe.captions[f.name] for f in texts if f.name in recipe.captions}:
            return FoundFiles(
                captions, next((f for f in texts if f.name == recipe.translated), None)
            )

    def is_sidecar(file: Path) -> bool:
        stem = file.with_suffix("")
        return file.suffix.lower() == ".txt" and (stem in photos or stem.with_suffix("") in photos)

    others = [f for f in texts if not (is_sidecar(f) or is_packed(f) or _read_split_list(f))]
    others = [file for file in others if not (file.parent / "config.yaml").exists()]  # Runs.
    if others and any(map(is_sidecar, texts)) and _is_reviewed(files):
        names = list_some(file.name for file in others)
        log.info("Reading the reviewed sidecars; to read another file (%s), give its path.", names)
        return FoundFiles({folder: ""})
    if len(others) > 1 or any(map(is_sidecar, texts)):
        likely = [file for file in others if _LIKELY_NAME.search(file.name)]
        others = likely if _one_for_each_split(likely, folder) else _naming_photos(others, columns)
    if len(others) == 1:
        return FoundFiles({others[0]: ""})
    if _one_for_each_split(others, folder):
        return FoundFiles({file: split_in_path(file.relative_to(folder)) for file in others})
    if others:
        names = list_some(str(file.relative_to(folder)) for file in others)
        raise DataError(f"{folder} has several caption files ({names}); give the path of one")
    if any(map(is_sidecar, texts)):
        return FoundFiles({folder: ""})
    raise DataError(f"found no captions of photos in {folder}; give the caption file's own path")


def _is_reviewed(files: list[Path]) -> bool:
    return any(reviewed_keywords(f) is not None for f in files if f.suffix.lower() == ".xmp")


def _one_for_each_split(files: list[Path], folder: Path) -> bool:
    return len({split_in_path(file.relative_to(folder)) for file in files} - {""}) == len(files) > 1


def split_in_path(path: Path) -> str:
    """train/metadata.csv, captions_val2014.json and the like."""
    for part in reversed(path.parts):
        for word in re.findall(r"[a-z]+|[^\W\da-z_]+", part.lower()):
            if word in SPLIT_NAMES:
                return SPLIT_NAMES[word]
    return ""


def apply_split_lists(entries: list[Entry], folder: Path) -> bool:
    """Take splits from lists of names beside the captions. True if there were such lists."""
    if any(entry.split for entry in entries):
        return False
    listed: dict[str, str] = {}
    for file in sorted(folder.glob("*.[tT][xX][tT]")):
        split, names = _read_split_list(file) or ("", [])
        for name in names:
            if listed.setdefault(name, split) != split:
                raise DataError(
                    f"{name} is listed in both {listed[name]} and {split}; keep it in one"
                )
    matches = match_names((entry.photo for entry in entries), listed) if listed else {}
    for entry in entries if matches else ():
        entry.split = listed[matches[entry.photo]] if entry.photo in matches else ""
    return bool(matches)


def _read_split_list(file: Path) -> tuple[str, list[str]] | None:
    if not (match := _SPLIT_LIST.fullmatch(file.name)):
        return None
    names = [line.strip() for line in read_text(file).split("\n") if line.strip()]
    if any(_NOT_IN_A_PATH.search(name) for name in names[:20]):
        return None
    return SPLIT_NAMES[match[2].lower()], names


def _naming_photos(files: list[Path], columns: Columns) -> list[Path]:
    """Those that give captions for photo files or, failing any, for ids."""
    names = {}
    for file in files:
        with suppress(DataError):
            names[file] = next((e.photo for e in read_captions(file, columns) if e.photo), "")
    return [f for f, n in names.items() if has_photo_suffix(n)] or [
        f for f, n in names.items() if n
    ]
