"""The folder under review: its photos as the page shows them, and saving one."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from threading import Lock

import msgspec

from zhcap.captioning.captioner import Captioner
from zhcap.captioning.describer import Describer
from zhcap.captioning.folder_run import SIDECAR_PROBABILITY
from zhcap.captioning.options import CaptionOptions
from zhcap.errors import DataError
from zhcap.records import Alternative, Caption, Keyword
from zhcap.server import limits
from zhcap.server.batching import Batcher
from zhcap.server.review.background import Background
from zhcap.server.review.listing import Photo, find_sidecars_again, id_of, list_photos
from zhcap.server.review.messages import Edit, Entry, Progress, View
from zhcap.server.review.sidecar_pair import Notes
from zhcap.server.review.suggestions import Suggestions, stamp_of
from zhcap.text.scripts import to_simplified, to_traditional


def checked_root(folder: Path) -> Path:
    if not folder.is_dir():
        raise DataError(f"there is no folder {folder}; give --folder a folder of photos")
    return folder.resolve()


class Folder:
    def __init__(self, root: Path, captioner: Captioner, batcher: Batcher, detailed: bool) -> None:
        self.root = checked_root(root)
        options = CaptionOptions(n_best=3, top=8, detailed=detailed)
        Describer(captioner.models, options)  # It refuses what the model cannot do.
        self.photos: dict[str, Photo] = {}
        self.writing = Lock()
        self._given, self._listing = shlex.quote(str(root)), ""
        self._suggestions = Suggestions(self.root, captioner, options)
        self.background = Background(batcher, self._suggestions, options)
        self.refresh()

    def close(self) -> None:
        self.background.stop()
        self._suggestions.close()

    def refresh(self) -> None:
        """Take in the photos that have come, and drop those that have gone."""
        photos = {}
        for found in list_photos(self.root):
            photos[found.id] = self.photos.get(found.id, found)
            photos[found.id].sidecars = found.sidecars
        self.photos, self._listing = photos, id_of("".join(photos))
        self.background.take_on(list(photos.values()))

    def progress(self) -> Progress:
        photos = self.photos.values()
        return Progress(
            id=id_of(str(self.root)),
            name=self.root.name or str(self.root),
            path=self._given,
            listing=self._listing,
            photos=len(photos),
            described=sum(photo.described for photo in photos),
            checked=sum(photo.known.checked for photo in photos if photo.known),
            failed=sum(map(_has_failed, photos)),
        )

    def entry(self, photo: Photo, traditional: bool = False, notes: Notes | None = None) -> Entry:
        notes, suggestion = notes or photo.notes(), self._suggestions.get(photo)
        caption, keywords, confidence = notes.caption, notes.keywords, None
        if suggestion and suggestion.caption:
            # A template may have put other words round the sentence.
            if not caption or suggestion.caption.rstrip("。") in to_simplified(caption):
                confidence = suggestion.confidence
            suggestion = _in_traditional(suggestion) if traditional else suggestion
            caption = caption or suggestion.caption
            likely = (
                k.word for k in suggestion.keywords or () if k.probability >= SIDECAR_PROBABILITY
            )
            keywords = tuple(likely) if keywords is None else keywords
        return Entry(
            id=photo.id,
            name=photo.path[len(os.path.join(self.root, "")) :],
            version=notes.version,
            stamp=stamp_of(photo),
            caption=caption,
            keywords=list(keywords or ()),
            source="sidecar" if notes.caption else "model" if caption else None,
            checked=notes.checked,
            confidence=confidence,
            suggestion=suggestion,
            error=notes.problem or photo.error,
        )

    def show(self, photos: list[Photo], traditional: bool) -> list[Entry]:
        entries = [self.entry(photo, traditional) for photo in photos]
        pairs = zip(photos, entries, strict=True)
        self.background.hurry([p for p, entry in pairs if not (entry.suggestion or p.error)])
        return entries

    def common_keywords(self) -> list[str]:
        counts = Counter(word for entry in self._all_entries() for word in entry.keywords)
        return [word for word, _ in counts.most_common(limits.MAX_KEYWORDS)]

    def _all_entries(self) -> Iterator[Entry]:
        for photo in self.photos.values():
            self.background.give_way()
            yield self.entry(photo)

    def select(self, view: View) -> list[str]:
        self.background.give_way()
        if not view.model_dump(exclude_defaults=True):  # The first screen waits for no sidecar.
            return list(self.photos)
        words, keyword = _plain(view.word).split(), _plain(view.keyword).strip()
        confidences = {}
        for entry in self._all_entries():
            states = "all", "checked" if entry.checked else "unchecked", entry.error and "failed"
            text = _plain(f"{entry.caption or ''}\n{entry.name}") if words else ""
            if (
                view.state in states
                and all(word in text for word in words)
                and (not keyword or keyword in map(_plain, entry.keywords))
            ):
                confidences[entry.id] = entry.confidence
        if view.order == "name":
            return list(confidences)
        sign = 1 if view.order == "least_confident" else -1
        rated = {id_: sign * value for id_, value in confidences.items() if value is not None}
        return sorted(confidences, key=lambda id_: rated.get(id_, 2))  # The unrated come last.

    def save(self, photo: Photo, edit: Edit, traditional: bool) -> Entry:
        keywords = tuple(dict.fromkeys(edit.keywords))
        self.background.give_way()
        with self.writing:
            find_sidecars_again([photo])
            now = self.entry(photo, traditional, photo.notes(force=True))
            is_same = (now.caption, {*now.keywords}) == (edit.caption, {*keywords})
            # A request that is sent again, because its answer was lost, is no conflict.
            if now.version == edit.version or not (is_same and now.checked == edit.checked):
                dropped = set(now.keywords) - set(keywords)
                photo.sidecars.save(edit.version, edit.caption, keywords, edit.checked, dropped)
                if photo.sidecars.is_shared:
                    find_sidecars_again([photo])
            return self.entry(photo, traditional, photo.notes(force=True))


def _has_failed(photo: Photo) -> bool:
    return bool(photo.error or (photo.known and photo.known.problem))


def _plain(text: str) -> str:
    return to_simplified(text).casefold()


def _in_traditional(record: Caption) -> Caption:
    return msgspec.structs.replace(
        record,
        caption=to_traditional(record.caption or ""),
        keywords=[Keyword(to_traditional(k.word), k.probability) for k in record.keywords or ()],
        alternatives=[
            Alternative(to_traditional(each.caption), each.score)
            for each in record.alternatives or ()
        ],
    )
