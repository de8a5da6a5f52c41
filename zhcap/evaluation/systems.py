"""Score one or several systems on the same photos."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from zhcap.data.entries import Columns, Entry
from zhcap.errors import DataError, UsageError
from zhcap.evaluation.evidence import Evidence, find_photos
from zhcap.evaluation.options import ScoreOptions
from zhcap.evaluation.pairing import Paired, PhotoNames, References, Source, entries_of
from zhcap.evaluation.scorer import Scorer
from zhcap.evaluation.seeds import add_spreads
from zhcap.records import PhotoFile, Scores


def score_systems(
    systems: Sequence[Source],
    references: Source | References | None,
    options: ScoreOptions,
    names: Sequence[str] = (),
    files: Mapping[str, PhotoFile | None] | None = None,
) -> list[Scores]:
    """`files` are the photos for CLIPScore, where the caller has found them already."""
    _check(options, references is not None, files is not None)
    if names and (isinstance(names, str) or len(names) != len(systems)):
        raise UsageError(f"give one name for each of the {len(systems)} systems")
    with _without_collection():
        if not (references is None or isinstance(references, References)):
            references = References(references, options.columns)
        entries = [_system_entries(system, options.columns) for system in systems]
        known = references or PhotoNames.of_systems(entries)
        pairs = [known.pair(each) for each in entries]
        photos, notes = _choose_photos(known, pairs, options.subset)
        texts = {photo: references.texts[photo] for photo in photos} if references else None
        scorer = Scorer(photos, texts, options, notes)
    ids = {name: photo_id for photo_id, name in known.ids.items()}
    named = [Entry(photo, "", photo_id=ids.get(photo, "")) for photo in photos]
    if options.images is not None:
        files = find_photos(named, options.images)
    evidence = Evidence(named, texts, files, options.objects)
    with _without_collection():
        results = scorer.score(pairs, evidence)
        if options.characters:
            by_character = replace(options, tokenizer="char", per_photo=False)
            extras = Scorer(photos, texts, by_character, []).score(pairs, None)
            for result, extra in zip(results, extras, strict=True):
                result.characters = extra
    for table in (results, [result.characters for result in results if result.characters]):
        for result, name in zip(table, names, strict=False):
            result.system = name
        add_spreads(table)
    return results


def _check(options: ScoreOptions, has_references: bool, has_photos: bool) -> None:
    if options.scorer not in ("zhcap", "official"):
        raise UsageError(f"unknown scorer '{options.scorer}'; use zhcap or official")
    if options.scorer == "official" and options.document_frequencies:
        raise UsageError("the official scorer takes no document frequencies; drop one option")
    if options.clip and options.images is None and not has_photos:
        raise UsageError("CLIPScore needs the photos; name their folder with --images")
    if has_references:
        return
    if options.images is None and options.objects is None:
        raise UsageError(
            "give something to score against: --refs FILE, --images DIR or --objects FILE"
        )
    for key in ("characters", "human_ceiling", "document_frequencies", "scorer"):
        if getattr(options, key) != getattr(ScoreOptions(), key):
            raise UsageError(f"--{key.replace('_', '-')} needs references; add --refs, or drop it")


def _system_entries(system: Source, columns: Columns) -> list[Entry]:
    try:
        return entries_of(system, columns)
    except DataError:
        if not any(columns):
            raise
        return entries_of(system)  # The column options were meant for the references.


def _choose_photos(
    known: PhotoNames, pairs: Sequence[Paired], subset: bool
) -> tuple[list[str], list[str]]:
    photos, notes, split_of = sorted(known.names), [], {}
    if isinstance(known, References):
        notes += [f"{known.empty:,} empty references were passed over."] * bool(known.empty)
        split_of = known.splits
    splits = {split_of.get(photo) for pair in pairs for photo in pair.captions}
    if subset:
        photos = [photo for photo in photos if all(photo in pair.captions for pair in pairs)]
        if not photos:
            raise DataError("the systems share no photo; score them one at a time")
        whose = "the references' " if split_of else ""
        notes.append(f"Scored {len(photos):,} of {whose}{len(known.names):,} photos.")
    elif len(splits) == 1 and (split := splits.pop()) and len(set(split_of.values())) > 1:
        photos = [photo for photo in photos if split_of[photo] == split]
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
