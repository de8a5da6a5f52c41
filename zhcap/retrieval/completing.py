"""Give entries what they lack without encoding their photos: tags, notes, dates and writing."""

import os
from pathlib import Path

import numpy as np

from zhcap.captioning.captioner import BATCH_SIZE
from zhcap.captioning.reading import Reader, text_of
from zhcap.common import progress
from zhcap.common.parallel import batched, thread_map
from zhcap.models.tagging import guess_tags
from zhcap.retrieval.describing import with_tags, with_text
from zhcap.retrieval.notes import Sidecars
from zhcap.retrieval.store import File, Store
from zhcap.retrieval.vectors import RECORD, unpack_vector

_NOTES_AT_ONCE = 256


def update_notes(store: Store, files: list[File], sidecars: Sidecars) -> None:
    """An entry from before there were tags also gets some, guessed from its stored embedding."""
    read = progress.track(thread_map(sidecars.read, files), "Reading notes", len(files))
    for batch in batched(zip(files, read, strict=True), _NOTES_AT_ONCE):
        with store.transaction(writing=True):
            entries = [store.entry(file.path)._replace(notes=notes) for file, notes in batch]
            vectors = [entry.content.vector for entry in entries if not entry.content.tags]
            if any(len(vector) != RECORD.itemsize for vector in vectors):
                raise store.damaged()
            guesses = iter(guess_tags(np.array([*map(unpack_vector, vectors)])) if vectors else ())
            for file, content, notes in entries:
                store.put(
                    file, content if content.tags else with_tags(content, next(guesses)), notes
                )


def read_writing(store: Store, files: list[File], reader: Reader) -> int:
    """Returns how many could be read."""
    found = reader.lines([Path(os.fsdecode(file.path)) for file in files])
    pairs = zip(files, progress.track(found, "Reading writing", len(files)), strict=True)
    count = 0
    for batch in batched(((f, lines) for f, lines in pairs if lines is not None), BATCH_SIZE):
        with store.transaction(writing=True):
            for read, lines in batch:
                file, content, notes = store.entry(read.path)
                store.put(file, with_text(content, text_of(lines)), notes)
        count += len(batch)
    return count
