"""A data set: photos with their captions, in splits, and perhaps sentences with no photo."""

import hashlib
import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from zhcap.common.files import StrPath, visible_files
from zhcap.data.discovery import FoundFiles, apply_split_lists, find_caption_files
from zhcap.data.entries import AUTOMATIC, Columns, Entry, has_photo_suffix, list_some
from zhcap.data.names import match_names, stem_of
from zhcap.data.packed import is_packed, packed_photos
from zhcap.data.reader import read_captions
from zhcap.errors import DataError
from zhcap.records import PhotoFile

SPLITS = ("train", "val", "test")
_HELD_OUT_SHARE = 0.1
TOY_MARKER = ".zhcap-toy"


@dataclass
class Example:
    name: str
    file: PhotoFile | None  # None for a sentence, or where the photo is missing.
    captions: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    split: str = ""
    photo_id: str = ""


@dataclass
class Dataset:
    path: Path
    examples: list[Example]
    sentences: list[Example]
    translated: Path | None = None
    seeded: bool = False  # Whether zhcap chose any of the splits.
    unsplit: bool = False  # Whether it chose all of them.
    empty_captions: int = 0
    unlisted: int = 0  # Captioned photos that the split lists leave out.
    in_two_splits: list[str] = field(default_factory=list)

    def split(self, name: str) -> list[Example]:
        return [example for example in self.examples if example.split == name]

    @property
    def is_toy(self) -> bool:
        return (_folder_of(self.path) / TOY_MARKER).exists()


def default_data() -> Path:
    return Path(os.environ.get("ZHCAP_DATA") or "data")


def load_dataset(
    path: StrPath, images: StrPath | None = None, columns: Columns = AUTOMATIC
) -> Dataset:
    path = Path(path)
    if not path.exists():
        raise DataError(
            f"there is no data set at {path}; give its folder or caption file with --data, "
            "or make one with 'zhcap data fetch' or 'zhcap data toy'"
        )
    folder = _folder_of(path)
    found = find_caption_files(path, columns) if path.is_dir() else FoundFiles({path: ""})
    entries: list[Entry] = []
    for file, split in found.captions.items():
        read = read_captions(file, columns)
        _place(read, file.relative_to(folder), split)
        entries += read
    listed = apply_split_lists(entries, _folder_of(next(iter(found.captions))))
    dataset = Dataset(path, [], [], found.translated)
    dataset.empty_captions = sum(not entry.text for entry in entries)
    if listed:
        dataset.unlisted = len({entry.photo for entry in entries if not entry.split})
        entries = [entry for entry in entries if entry.split]
    _group(dataset, [entry for entry in entries if entry.text], Path(images or folder))
    dataset.unsplit = not any(example.split for example in dataset.examples)
    dataset.seeded = assign_splits(dataset.examples, with_test=True)
    return dataset


def load_examples(file: Path, images: Path, columns: Columns = AUTOMATIC) -> list[Example]:
    """Every photo of one caption file, whatever its split."""
    dataset = Dataset(file, [], [])
    _group(dataset, [e for e in read_captions(file, columns) if e.text and e.photo], images)
    return dataset.examples


def as_sentences(entries: list[Entry]) -> list[Example]:
    return [Example(e.photo or e.text, None, [e.text], e.tags.split()) for e in entries if e.text]


def photo_files(examples: list[Example]) -> dict[str, PhotoFile]:
    if missing := [example.name for example in examples if example.file is None]:
        raise DataError(
            f"no photo was found for the captions of {list_some(missing)}; "
            "give the photos' folder with --images, or remove those captions"
        )
    return {example.name: example.file for example in examples if example.file}


def assign_splits(examples: list[Example], with_test: bool) -> bool:
    """Fill in what splits are lacking, by a hash of the name, so that adding photos moves none."""
    given = {example.split for example in examples}
    lacking = ["test"] if with_test and not any(given) else []
    lacking += [] if "val" in given else ["val"]
    for example in examples:
        if example.split in ("", "train"):
            near = (split for split in lacking if _distance(example, split) <= _HELD_OUT_SHARE)
            example.split = next(near, "train")
    return bool(lacking and examples)


def ensure_split(examples: list[Example], split: str) -> None:
    """The hash may give a split of a small set nothing; it then borrows a training example."""
    pool = [example for example in examples if example.split == "train"]
    if len(pool) > 1 and not any(example.split == split for example in examples):
        nearest = min(_distance(example, split) for example in pool)
        for example in (example for example in pool if _distance(example, split) == nearest):
            example.split = split


def _distance(example: Example, split: str) -> float:
    """Test photos come from one end of the hash's range, and validation photos from the other."""
    digest = hashlib.sha256(b"zhcap:" + os.fsencode(stem_of(example.name))).digest()
    position = int.from_bytes(digest[:8], "big") / 2**64
    return position if split == "test" else 1 - position


def _folder_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _place(entries: list[Entry], file: Path, split: str) -> None:
    """An image folder's names are relative to its own metadata file."""
    for entry in entries:
        entry.split = entry.split or split
        if file.stem.lower() == "metadata" and entry.photo:
            entry.photo = (file.parent / entry.photo).as_posix()


def _group(dataset: Dataset, entries: list[Entry], images: Path) -> None:
    dataset.sentences = as_sentences([entry for entry in entries if not entry.photo])
    entries = [entry for entry in entries if entry.photo]
    located = locate_photos({entry.photo for entry in entries}, images) if entries else {}
    examples: dict[object, Example] = {}
    splits: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        file = located.get(entry.photo)
        # Two spellings of one photo's name make one example.
        example = examples.get(file or entry.photo)
        if example is None:
            example = Example(entry.photo, file, photo_id=entry.photo_id)
            examples[file or entry.photo] = example
        example.captions.append(entry.text)
        example.tags += entry.tags.split()
        if entry.split:
            example.split = entry.split
            splits[example.name].add(entry.split)
    dataset.examples = list(examples.values())
    dataset.in_two_splits = [name for name, found in splits.items() if len(found) > 1]


def locate_photos(names: set[str], images: Path) -> dict[str, PhotoFile]:
    if not images.exists():
        raise DataError(f"there is no folder {images}; check --images")
    located: dict[str, PhotoFile] = {n: images / n for n in names if os.path.isfile(images / n)}
    if len(located) == len(names):
        return located
    on_disk: dict[str, PhotoFile] = {}
    for file in visible_files(images) if images.is_dir() else [images]:
        if has_photo_suffix(file.name):
            on_disk[file.relative_to(images).as_posix()] = file
        elif is_packed(file):
            on_disk.update(packed_photos(file))
    for name, match in match_names(names, on_disk).items():
        # Where the folder 2023 is there, 2023/a.jpg is not the a.jpg that lies beside it.
        if not (
            name.count("/") > match.count("/") and _is_subfolder(Path(name).parent, images, match)
        ):
            located.setdefault(name, on_disk[match])
    return located


def _is_subfolder(folder: Path, images: Path, photo: str) -> bool:
    """Whether the data set has this folder, and it is not the one that holds the photo."""
    named = (images / folder).resolve()
    inside = images.resolve() in named.parents and os.path.isdir(named)
    return inside and named != (images / photo).parent.resolve()
