"""What captions can be checked against beside references: the photos, and their objects."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from zhcap.common.files import StrPath, visible_files
from zhcap.data.dataset import locate_photos
from zhcap.data.entries import Entry, has_photo_suffix, list_some
from zhcap.data.objects import ObjectSource, read_objects
from zhcap.errors import DataError
from zhcap.evaluation.metrics.chair import ObjectMentions
from zhcap.evaluation.metrics.object_classes import ObjectClasses
from zhcap.evaluation.pairing import PhotoNames
from zhcap.records import PhotoFile


def find_photos(photos: Sequence[Entry], images: StrPath) -> dict[str, PhotoFile | None]:
    folder = Path(images)
    found = locate_photos({entry.photo for entry in photos}, folder)
    if folder.is_dir() and (rest := [entry for entry in photos if entry.photo not in found]):
        files = (file for file in visible_files(folder) if has_photo_suffix(file.name))
        on_disk = PhotoNames(file.relative_to(folder).as_posix() for file in files)
        found |= {name: folder / file for name, file in on_disk.by_number(rest).items()}
    return {entry.photo: found.get(entry.photo) for entry in photos}


class Evidence:
    """The measures that the options ask for, and the photos that each must leave out."""

    def __init__(
        self,
        photos: Sequence[Entry],
        references: Mapping[str, list[str]] | None,
        files: Mapping[str, PhotoFile | None] | None,
        objects: ObjectSource | None,
    ) -> None:
        self.notes: list[str] = []
        self.no_objects: list[str] = []
        self.mentions = None if objects is None else self._mentions(photos, objects)
        self.clip = None
        if files is not None:
            from zhcap.evaluation.metrics.clip_score import ClipScore  # It loads ONNX Runtime.

            own = {entry.photo: files.get(entry.photo) for entry in photos}
            self.clip = ClipScore(own, (references and [references[name] for name in own]) or None)
            if len(self.clip.lacking) == len(own):
                raise DataError(
                    f"no photo of these captions was found and read ({list_some(own, 2)}); "
                    "check --images"
                )

    @property
    def signature(self) -> dict[str, str | None]:
        classes = self.mentions and self.mentions.classes
        return {
            "clip": "siglip2-base-int8" if self.clip else None,
            "objects": f"{'coco' if classes.is_coco else 'own'}-{classes.count}"
            if classes
            else None,
        }

    def _mentions(self, photos: Sequence[Entry], source: ObjectSource) -> ObjectMentions:
        objects = read_objects(source)
        matches = PhotoNames(objects.shown, objects.ids).resolve(photos)
        if not matches:
            raise DataError(
                f"the objects are of other photos ({list_some(objects.shown, 1)}) than the "
                f"captions ({photos[0].photo}); check that the files belong together"
            )
        classes = ObjectClasses(objects.classes)
        if objects.classes and not classes.any_in_lexicon:
            some = list_some(sorted(objects.classes), 2)[:80]
            raise DataError(
                f"the lexicon has none of the objects ({some}); "
                "give COCO's class names or Chinese nouns, parted by commas"
            )
        if classes.unknown:
            self.notes.append(
                "These classes have no Chinese words in the lexicon, so they are left out; "
                f"write them in Chinese: {list_some(classes.unknown)}"
            )
        if not classes.is_coco:
            self.notes.append(
                f"The objects are not all COCO's, so only their {classes.count:,} classes count."
            )
        self.no_objects = [entry.photo for entry in photos if entry.photo not in matches]
        shown = [objects.shown[matches[e.photo]] if e.photo in matches else None for e in photos]
        return ObjectMentions(shown, classes)
