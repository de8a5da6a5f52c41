"""Read the pictures of a batch that have writing, and offer the decoder a phrase to quote."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from zhcap.common.arrays import Array
from zhcap.common.parallel import thread_map
from zhcap.common.progress import log
from zhcap.data.photos import Photo
from zhcap.errors import PhotoError, require_extra
from zhcap.keywords.slots import Slot
from zhcap.models.model import Encoded
from zhcap.ocr import reader
from zhcap.ocr.gate import WORTH_READING, is_private, writing_probability
from zhcap.ocr.quoting import by_prominence, quotable
from zhcap.records import Keyword
from zhcap.text.vocabulary import POINTERS

_INTRODUCED = re.compile("(?:[写印刻标题绣喷贴亮示配][着有]|[题名]为|题是|字)“")


class Reading(NamedTuple):
    text: list[str] | None = None  # None for a picture that was not read.
    phrase: Keyword | None = None


class Reader:
    """For one run. `ocr` is True for every picture, False for none, None to let the tags say."""

    def __init__(self, ocr: bool | None) -> None:
        if ocr:
            require_extra("ocr", "--ocr", "rapidocr")
        self.least = {True: 0.0, False: 2.0, None: WORTH_READING}[ocr]  # Probability of writing.
        self._is_installed, self._has_noted = reader.is_installed(), False

    def read(self, photos: Sequence[Photo], tags: Array) -> list[Reading]:
        chances = writing_probability(tags).tolist()
        rows = [row for row, chance in enumerate(chances) if chance >= self.least]
        readings = [Reading()] * len(photos)
        for row, lines in zip(rows, self.lines([photos[row] for row in rows]), strict=True):
            if lines is None:
                continue
            is_quoted = chances[row] >= WORTH_READING and not is_private(tags[row])
            line = quotable(lines) if is_quoted else None
            phrase = Keyword(line.text, round(line.confidence * chances[row], 3)) if line else None
            readings[row] = Reading(text_of(lines), phrase)
        return readings

    def lines(self, photos: Sequence[Photo]) -> Iterator[list[reader.Line] | None]:
        """None for a picture that could not be read."""
        if self._is_installed:
            return thread_map(_read, photos)
        if photos and not self._has_noted:
            self._has_noted = True
            log.info('Some pictures have writing. To read it, run: pip install ".[ocr]"')
        return iter([None] * len(photos))


def text_of(lines: Sequence[reader.Line]) -> list[str]:
    return list(dict.fromkeys(line.text for line in by_prominence(lines)))


def with_quotes(encoded: Encoded, phrases: Sequence[Keyword | None]) -> Encoded:
    """The phrase takes the last slot. A decoder that has no slots quotes nothing."""
    if encoded.slots is None:
        return encoded
    slots = [
        [*own[: len(POINTERS) - 1], Slot(f"“{phrase.word}”", None, required=True)]
        if phrase
        else own
        for own, phrase in zip(encoded.slots, phrases, strict=True)
    ]
    return encoded._replace(slots=slots)


def quotes_properly(caption: str, encoded: Encoded, row: int) -> bool:
    """Whether any quotation is said to be writing: 写着“…”, and not 一个棕色的“…”."""
    is_offered = encoded.slots and any(slot.word[0] == "“" for slot in encoded.slots[row])
    return not is_offered or caption.count("“") == len(_INTRODUCED.findall(caption))


def _read(photo: Photo) -> list[reader.Line] | None:
    try:
        return reader.read_lines(photo)
    except PhotoError:  # It has gone or changed since the encoder saw it.
        return None
