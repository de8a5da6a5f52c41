"""Bring each system caption to its photo's references, by name and never by position."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from zhcap.common.files import StrPath
from zhcap.data.discovery import apply_split_lists
from zhcap.data.entries import AUTOMATIC, Columns, Entry, list_some
from zhcap.data.json_formats import read_records
from zhcap.data.names import coco_number, folders_agree, match_names
from zhcap.data.reader import read_captions
from zhcap.errors import DataError
from zhcap.records import Caption, Mismatches

# A file; {photo: text or texts}; or records, such as those that a captioner returns.
Source = StrPath | Mapping[Any, str | Sequence[str]] | Iterable[Caption | Entry | Mapping[str, Any]]


_MISMATCH_NOTES = {
    "missing": "missing: {} with no caption, scored as empty (--subset leaves them out): {}",
    "empty": "empty: {} with an empty caption, scored as such: {}",
    "extra": "extra: {} with a caption but no references, not scored: {}",
    "duplicate": "duplicate: {} with several captions, of which the first is scored: {}",
    "no_photo": "no_photo: {} not found or not readable, left out of CLIPScore: {}",
    "no_objects": "no_objects: {} not in the file of objects, left out of CHAIR: {}",
}


class Paired(NamedTuple):
    captions: dict[str, str]  # By the references' name for the photo.
    mismatches: Mismatches


def entries_of(source: Source, columns: Columns = AUTOMATIC) -> list[Entry]:
    if isinstance(source, str | PathLike):
        return read_captions(Path(source), columns)
    if isinstance(source, Mapping):
        return read_records(
            [{"image": str(name), "caption": text} for name, text in source.items()]
        )
    records = [
        {"image": r.image, "caption": r.caption} if isinstance(r, Caption) else r for r in source
    ]
    given = [record for record in records if isinstance(record, Entry)]
    return given or read_records(records, columns)


class PhotoNames:
    """Photos that others may call by a shorter or longer name, or by an id."""

    def __init__(self, names: Iterable[str], ids: Mapping[str, str] | None = None) -> None:
        self.names, self.ids = dict.fromkeys(names), dict(ids or {})

    @classmethod
    def of_systems(cls, systems: Sequence[Sequence[Entry]]) -> "PhotoNames":
        """Every photo that any system captions, under the first name that it is given."""
        known = cls([])
        for entries in systems:
            found = known.resolve(entries)
            new = [entry for entry in entries if entry.photo and entry.photo not in found]
            known.names |= dict.fromkeys(entry.photo for entry in new)
            known.ids |= {entry.photo_id: entry.photo for entry in new if entry.photo_id}
        return known

    def resolve(self, entries: Sequence[Entry]) -> dict[str, str]:
        """The name here for each of these photos that is here."""
        names = dict.fromkeys(entry.photo for entry in entries if entry.photo)
        found = {n: self.ids[n] for n in names if n in self.ids and n not in self.names}
        found |= match_names((name for name in names if name not in found), self.names)
        rest = [entry for entry in entries if entry.photo not in found]
        return found | self.by_number(rest) if len(found) < len(names) else found

    def by_number(self, entries: Sequence[Entry]) -> dict[str, str]:
        """Those that match by COCO's image number alone."""
        numbers = defaultdict(list)
        found: dict[str, str] = {}
        # Where a photo has another id, the number in its name is not one.
        others = {n for i, n in self.ids.items() if i not in (n, str(coco_number(n)))}
        for name in self.names.keys() - others:
            numbers[coco_number(name)].append(name)
        for entry in entries:
            number = coco_number(entry.photo_id or entry.photo)
            if number is not None and len(numbers[number]) == 1:
                (name,) = numbers[number]
                found |= {entry.photo: name} if folders_agree(entry.photo, name) else {}
        return found

    def pair(self, entries: Sequence[Entry]) -> Paired:
        if not any(entry.photo for entry in entries):
            raise DataError(
                "the captions name no photos; give each its photo's name, or use --image-column"
            )
        if not (found := self.resolve(entries)):
            raise DataError(
                f"no caption is for a photo of the references (one is for '{entries[0].photo}', "
                f"and they have '{next(iter(self.names))}'); check that the files belong together"
            )
        captions: dict[str, str] = {}
        extra, duplicate = [], []
        for entry in entries:
            if entry.photo not in found:
                extra.append(entry.photo)
            elif found[entry.photo] in captions:
                duplicate.append(found[entry.photo])
            else:
                captions[found[entry.photo]] = entry.text
        return Paired(captions, Mismatches(extra=extra, duplicate=list(dict.fromkeys(duplicate))))


class References(PhotoNames):
    def __init__(self, source: Source, columns: Columns = AUTOMATIC) -> None:
        entries = entries_of(source, columns)
        if isinstance(source, str | PathLike):
            apply_split_lists(entries, Path(source).parent)
        self.texts: dict[str, list[str]] = {}
        for entry in entries:
            if entry.text and not entry.photo:
                raise DataError(
                    f"the reference '{entry.text[:20]}' names no photo; add one, "
                    "or name the photos' column with --image-column"
                )
            if entry.text:
                self.texts.setdefault(entry.photo, []).append(entry.text)
        if not self.texts:
            raise DataError("every reference is empty; check the file, and --caption-column")
        self.empty = sum(not entry.text for entry in entries)
        self.splits = {entry.photo: entry.split for entry in entries if entry.text}
        super().__init__(
            self.texts, {e.photo_id: e.photo for e in entries if e.photo_id and e.text}
        )


def mismatch_notes(mismatches: Mismatches) -> list[str]:
    return [
        note.format(f"{len(names):,} photo{'s' * (len(names) > 1)}", list_some(names))
        for kind, note in _MISMATCH_NOTES.items()
        if (names := getattr(mismatches, kind))
    ]
