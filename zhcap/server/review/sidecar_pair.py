"""A photo's two sidecars as one thing: text for its caption, XMP for keywords and the check."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from zhcap.captioning.writers import xmp
from zhcap.captioning.writers.embedded import Embedded, read_embedded
from zhcap.common.files import atomic, write_synced
from zhcap.common.text_files import as_text
from zhcap.data import xmp_review
from zhcap.data.photos import describe_failure
from zhcap.data.xmp_packet import MAX_XMP_BYTES, Packet
from zhcap.errors import PhotoError, ZhcapError
from zhcap.server import limits

Stamp = tuple[int, int, int, int] | None  # Changes whenever the file does; None if there is none.


class ChangedMeanwhile(ZhcapError):
    def __init__(self) -> None:
        super().__init__("its sidecars have changed meanwhile, and are left as they are")


class Contents(NamedTuple):
    """The bytes of each file, or None where there is no file."""

    text: bytes | None
    xmp: bytes | None

    @property
    def version(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]


class Notes(NamedTuple):
    """What the sidecars say. Where they are silent, the page shows the model's suggestion."""

    version: str = ""
    caption: str | None = None
    keywords: tuple[str, ...] | None = None
    checked: bool = False
    problem: str | None = None  # Why they cannot be read, and so may not be written.


class SidecarPair(NamedTuple):
    """Names, not paths, which take several times the memory."""

    folder: str
    photo: str
    shown_text: str  # An a.txt may serve both a.jpg and a.png, until each gets its own.
    own_text: str
    xmp: str

    @property
    def is_shared(self) -> bool:
        return self.shown_text != self.own_text

    def path(self, name: str) -> Path:
        return Path(self.folder, name)

    def stamps(self) -> tuple[Stamp, Stamp]:
        return _stamp(f"{self.folder}/{self.shown_text}"), _stamp(f"{self.folder}/{self.xmp}")

    def read(self, own: bool = False) -> Contents:
        text = self.own_text if own else self.shown_text
        return Contents(
            _read(self.path(text), limits.MAX_SIDECAR), _read(self.path(self.xmp), MAX_XMP_BYTES)
        )

    def notes(self) -> Notes:
        try:
            contents = self.read()
            if contents.xmp is None:  # The common case, and several times as fast.
                return Notes(contents.version, self._text(contents) or None)
            text, sidecar = self._parse(contents)
        except ZhcapError as error:
            return Notes(problem=str(error))
        caption = text or as_lines(xmp.description_of(sidecar))
        keywords = tuple(sidecar.texts(xmp_review.SUBJECT))
        has_keywords = keywords or xmp_review.has_reviewed_keywords(sidecar)
        checked = bool(text) and xmp_review.is_checked(sidecar, text)
        return Notes(contents.version, caption or None, keywords if has_keywords else None, checked)

    def save(
        self,
        version: str,
        caption: str | None,
        keywords: tuple[str, ...] | None,
        checked: bool,
        dropped: Collection[str] = (),
    ) -> tuple[Contents, Contents]:
        """None leaves that part alone. Returns what the photo's own files held, and now hold."""
        shown = self.read()
        before = shown._replace(text=None) if self.is_shared else shown
        old, sidecar = self._parse(shown)
        if shown.version != version:
            raise ChangedMeanwhile
        if not self.path(self.photo).is_file():
            raise PhotoError("there is no such file")
        after = before if caption in (None, old) else before._replace(text=f"{caption}\n".encode())
        # A description that differs from the caption on the page is someone's own, and stays.
        described = as_lines(xmp.description_of(sidecar))
        follows = bool(caption and described) and (old or described) == described
        if keywords is not None or checked or follows:
            description = caption if follows or checked else None
            xmp.merge(sidecar, self._embedded(sidecar), description, list(keywords or ()), follows)
            xmp.remove_keywords(sidecar, dropped)
            if keywords is not None or checked:
                xmp_review.mark_reviewed(sidecar, (caption or old) if checked else None)
            after = after._replace(xmp=sidecar.to_bytes())
        self.replace(before, after)
        return before, after

    def replace(self, expected: Contents, contents: Contents) -> None:
        """Both files are written in full, and the old ones compared last, before either moves."""
        paths = self.path(self.own_text), self.path(self.xmp)
        changes = [
            (p, new) for p, old, new in zip(paths, expected, contents, strict=True) if old != new
        ]
        with _naming("cannot write the sidecars"), ExitStack() as moves:
            if os.path.realpath(self.folder) != self.folder or not os.path.isdir(self.folder):
                raise ZhcapError("its folder has moved")
            for path, content in changes:
                if path.exists() and not _is_writable(path):
                    raise ZhcapError(f"{path.name} is read-only")
                if content is not None:
                    write_synced(moves.enter_context(atomic(path)), content)
            if self.read(own=True) != expected:
                raise ChangedMeanwhile
            for path in (path for path, content in changes if content is None):
                path.unlink()

    def _text(self, contents: Contents) -> str:
        return as_lines(as_text(contents.text, self.shown_text)) if contents.text else ""

    def _parse(self, contents: Contents) -> tuple[str, Packet]:
        text = self._text(contents)
        with _naming(self.xmp):
            return text, Packet(contents.xmp)

    def _embedded(self, sidecar: Packet) -> Embedded:
        """A photo's own metadata is copied in once, so that a deleted keyword stays deleted."""
        if xmp.is_merged(sidecar, description=True):
            return Embedded(Packet())
        try:
            return read_embedded(self.path(self.photo))
        except Exception as error:  # Pillow's decoders raise many kinds.
            reason = str(error) if isinstance(error, PhotoError) else describe_failure(error)
            raise PhotoError(reason) from error


def as_lines(text: str) -> str:
    """One caption on each line, as training reads them."""
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def _stamp(path: str) -> Stamp:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _read(path: Path, limit: int) -> bytes | None:
    """A link is never followed, since it may lead out of the folder."""
    with _naming(path.name):
        if not os.path.lexists(path):
            return None
        status = path.lstat()
        if not stat.S_ISREG(status.st_mode):
            raise ZhcapError("it is a link, or not a plain file; move it away")
        if status.st_size > limit:
            raise ZhcapError(f"it is over {limit >> 10:,} KB; move it away")
        return path.read_bytes()


def _is_writable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o222) and os.access(path, os.W_OK)  # Root passes the second.


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except ChangedMeanwhile:
        raise
    except (OSError, ZhcapError) as error:
        raise ZhcapError(f"{subject}: {getattr(error, 'strerror', None) or error}") from error
