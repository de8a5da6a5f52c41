"""Score one or several systems against the same references."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from zhcap.data.entries import Columns, Entry
from zhcap.errors import DataError, UsageError
from zhcap.evaluation.options import ScoreOptions
from zhcap.evaluation.pairing import Paired, References, Source, entries_of
from zhcap.evaluation.scorer import Scorer
from zhcap.records import Scores


def score_systems(
    systems: Sequence[Source], references: Source | References, options: ScoreOptions
) -> list[Scores]:
    if options.scorer not in ("zhcap", "official"):
        raise UsageError(f"unknown scorer '{options.scorer}'; use zhcap or official")
    if options.scorer == "official" and options.document_frequencies:
        raise UsageError("the official scorer takes no document frequencies; drop one option")
    with _without_collection():
        known = (
            references
            if isinstance(references, References)
            else References(references, options.columns)
        )
        pairs = [known.pair(_system_entries(system, options.columns)) for system in systems]
        photos, notes = _choose_photos(known, pairs, options.subset)
        texts = {photo: known.texts[photo] for photo in photos}
        results = Scorer(texts, options, notes).score(pairs)
        if options.characters:
            by_character = replace(options, tokenizer="char", per_photo=False)
            for result, extra in zip(
                results, Scorer(texts, by_character, []).score(pairs), strict=True
            ):
                result.characters = extra
    return results


def _system_entries(system: Source, columns: Columns) -> list[Entry]:
    try:
        return entries_of(system, columns)
    except DataError:
        if not any(columns):
            raise
        return entries_of(system)  # The column options were meant for the references.


def _choose_photos(
    known: References, pairs: Sequence[Paired], subset: bool
) -> tuple[list[str], list[str]]:
    photos = sorted(known.texts)
    notes = [f"{known.empty:,} empty references were passed over."] if known.empty else []
    splits = {known.splits[photo] for pair in pairs for photo in pair.captions}
    if subset:
        photos = [photo for photo in photos if all(photo in pair.captions for pair in pairs)]
        if not photos:
            raise DataError("the systems share no photo; score them one at a time")
        notes.append(f"Scored {len(photos):,} of the references' {len(known.texts):,} photos.")
    elif len(splits) == 1 and (split := splits.pop()) and len(set(known.splits.values())) > 1:
        photos = [photo for photo in photos if known.splits[photo] == split]
        notes.append(f"The captions are all of the {split} split, so that split is scored.")
    return photos, notes


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pause the garbage collector: scoring makes millions of tuples and no cycles."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
