"""One change to many photos: preview it, apply exactly that, and undo it."""

import re
import secrets
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import msgspec

from zhcap.errors import UsageError, ZhcapError
from zhcap.records import Caption
from zhcap.server import limits
from zhcap.server.review.folder import Folder
from zhcap.server.review.listing import Photo, find_sidecars_again
from zhcap.server.review.messages import (
    Change,
    Difference,
    Entry,
    Outcome,
    Preview,
    clean_caption,
    clean_keyword,
)
from zhcap.server.review.sidecar_pair import Contents
from zhcap.text.scripts import to_simplified, to_traditional


class _Wanted(NamedTuple):
    """None leaves that part alone."""

    caption: str | None = None
    keywords: tuple[str, ...] | None = None
    dropped: tuple[str, ...] = ()


@dataclass(slots=True)
class _Step:
    photo: Photo
    name: str
    version: str
    checked: bool
    wanted: _Wanted
    history: bytes = b""  # Both files before and after, compressed; empty until it is applied.


@dataclass
class _Plan:
    steps: list[_Step]
    applied: Outcome | None = None
    undone: Outcome | None = None


class BulkEditor:
    def __init__(self, folder: Folder) -> None:
        self._folder, self._lock = folder, Lock()
        self._previewed: dict[str, _Plan] = {}
        self._applied: dict[str, _Plan] = {}
        self.changing: tuple[int, int] | None = None

    @property
    def undoable(self) -> str | None:
        latest_first = reversed(list(self._applied.items()))
        return next((name for name, plan in latest_first if not plan.undone), None)

    def preview(self, change: Change) -> Preview:
        if change.action != "replace":
            change.text = clean_keyword(change.text)
        preview, steps = Preview(secrets.token_hex(8), 0, [], 0, []), []
        for photo in filter(None, map(self._folder.photos.get, dict.fromkeys(change.ids))):
            self._folder.background.give_way()
            notes = photo.notes()
            entry = self._folder.entry(photo, change.traditional, notes)
            is_known = notes.caption if change.action == "replace" else notes.keywords is not None
            if not (is_known or entry.suggestion or entry.error or change.action == "add_keyword"):
                preview.waiting += 1
                continue
            try:
                if notes.problem:
                    raise ZhcapError(notes.problem)
                if wanted := _wanted(change, entry):
                    steps.append(_Step(photo, entry.name, entry.version, entry.checked, wanted))
                    if len(steps) <= limits.MAX_EXAMPLES:
                        preview.examples.append(_difference(entry, wanted))
            except ZhcapError as error:
                preview.refused.append(Caption(entry.name, error=str(error)))
        preview.photos = len(steps)
        with self._lock:
            _remember(self._previewed, preview.change, _Plan(steps), 3)
        return preview

    def apply(self, name: str) -> Outcome:
        """Asking again, here and in `undo`, only repeats the answer."""
        with self._lock:
            if not (plan := self._applied.get(name) or self._previewed.pop(name, None)):
                raise UsageError("that preview has lapsed; preview the change again")
            if not plan.applied:
                plan.applied = self._carry_out(plan.steps, _apply)
                plan.steps = [step for step in plan.steps if step.history]
                if plan.steps:
                    _remember(self._applied, name, plan, limits.MAX_UNDO)
            return plan.applied

    def undo(self, name: str) -> Outcome:
        with self._lock:
            if not (plan := self._applied.get(name)):
                raise UsageError("that change can no longer be undone")
            if not plan.undone:
                plan.undone, plan.steps = self._carry_out(plan.steps, _undo), []
            return plan.undone

    def _carry_out(self, steps: list[_Step], act: Callable[[_Step], None]) -> Outcome:
        refused = []
        find_sidecars_again([step.photo for step in steps])
        try:
            for done, step in enumerate(steps):
                self.changing = done, len(steps)
                self._folder.background.give_way()
                try:
                    with self._folder.writing:
                        act(step)
                except ZhcapError as error:
                    refused.append(Caption(step.name, error=str(error)))
        finally:
            self.changing = None
        find_sidecars_again([step.photo for step in steps])
        for step in steps:
            step.photo.notes(force=True)
        return Outcome(len(steps) - len(refused), refused)


def _wanted(change: Change, entry: Entry) -> _Wanted | None:
    """None where the change makes no difference. The text is found in either script."""
    simplified = to_simplified(change.text)
    forms = list(dict.fromkeys([change.text, simplified, to_traditional(simplified)]))
    if change.action == "replace":
        caption = entry.caption or ""
        found = re.compile("|".join(map(re.escape, forms)))
        if len(found.findall(caption)) * len(change.replacement) > limits.MAX_SIDECAR:
            raise UsageError(f"a photo's captions take at most {limits.MAX_SIDECAR >> 10} KB")
        new = found.sub(lambda _: change.replacement, caption)
        return None if new == caption else _Wanted(caption=clean_caption(new))
    held = tuple(word for word in entry.keywords if word in forms)
    if change.action == "add_keyword":
        return None if held else _Wanted(keywords=(*entry.keywords, change.text))
    rest = tuple(word for word in entry.keywords if word not in held)
    return _Wanted(keywords=rest, dropped=held) if held else None


def _difference(entry: Entry, wanted: _Wanted) -> Difference:
    if wanted.keywords is None:
        return Difference(entry.name, entry.caption or "", wanted.caption or "")
    return Difference(entry.name, "、".join(entry.keywords), "、".join(wanted.keywords))


def _apply(step: _Step) -> None:
    caption, keywords, dropped = step.wanted
    history = step.photo.sidecars.save(step.version, caption, keywords, step.checked, dropped)
    step.history = zlib.compress(msgspec.msgpack.encode(history))


def _undo(step: _Step) -> None:
    history = zlib.decompress(step.history)
    before, after = msgspec.msgpack.decode(history, type=tuple[Contents, Contents])
    step.photo.sidecars.replace(after, before)


def _remember(plans: dict[str, _Plan], name: str, plan: _Plan, most: int) -> None:
    plans[name] = plan
    if len(plans) > most:
        del plans[next(iter(plans))]
