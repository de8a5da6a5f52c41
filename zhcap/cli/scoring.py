"""`zhcap score` and `zhcap evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from zhcap.cli import options as shared
from zhcap.errors import DataError, UsageError

_PER_PHOTO_SUFFIXES = (".csv", ".jsonl", ".json", ".txt")


def score(
    captions: Annotated[
        list[Path], Argument(help="A system's captions. Give several to compare them.")
    ],
    refs: Annotated[Path, Option(help="The reference captions.")],
    tokenizer: shared.Tokenizer = "jieba",
    keep_punctuation: shared.KeepPunctuation = False,
    characters: shared.Characters = False,
    human_ceiling: shared.HumanCeiling = False,
    per_photo: shared.PerPhoto = None,
    report: shared.Report = None,
    images: Annotated[
        Path | None, Option(help="The report's photos, if not beside the references.")
    ] = None,
    subset: Annotated[bool, Option("--subset", help="Score only the captioned photos.")] = False,
    training: Annotated[
        Path | None, Option(help="Training captions, to count copies of them.")
    ] = None,
    document_frequencies: shared.Frequencies = None,
    scorer: shared.ScorerName = "zhcap",
    image_column: shared.ImageColumn = None,
    caption_column: shared.CaptionColumn = None,
    overwrite: shared.Overwrite = False,
    as_json: shared.Json = False,
) -> None:
    """Score any system's captions against references."""
    options = _score_options(locals())
    from zhcap.cli import tables
    from zhcap.evaluation.pairing import References
    from zhcap.evaluation.systems import score_systems

    _check_outputs(None, per_photo, report, overwrite)
    if images and not images.exists():
        raise DataError(f"there is no folder {images}; check --images")
    references = References(refs, options.columns)
    results = score_systems(captions, references, options)
    for result, path in zip(results, captions, strict=True):
        result.system = str(path) if len(captions) > 1 else None
    if report:
        from zhcap.visualize.report import Report, photos_of

        files = photos_of(refs, images, options.columns)
        alike = len({path.name for path in captions}) < len(captions)
        names = [str(path) if alike else path.name for path in captions]
        Report(results, names, references.texts).write(report, files)
    tables.report(results, per_photo, as_json)
    faults = (r.mismatches for r in results)
    raise typer.Exit(any(m.missing or m.empty or m.duplicate or m.extra for m in faults))


def evaluate(
    testset: Annotated[str, Option(help="human, translated, val, or a caption file.")] = "human",
    model: shared.Models = None,
    data: shared.Data = None,
    images: shared.Images = None,
    tokenizer: shared.Tokenizer = "jieba",
    keep_punctuation: shared.KeepPunctuation = False,
    characters: shared.Characters = False,
    human_ceiling: shared.HumanCeiling = False,
    per_photo: shared.PerPhoto = None,
    report: shared.Report = None,
    document_frequencies: shared.Frequencies = None,
    scorer: shared.ScorerName = "zhcap",
    beam_size: shared.BeamSize = None,
    length_penalty: shared.LengthPenalty = None,
    ensemble: shared.Ensemble = None,
    rerank: shared.Rerank = False,
    detailed: shared.Detailed = False,
    output: shared.Output = None,
    output_format: Annotated[
        str | None, Option("--format", help="For -o: jsonl, csv, coco or aic.")
    ] = None,
    overwrite: shared.Overwrite = False,
    image_column: shared.ImageColumn = None,
    caption_column: shared.CaptionColumn = None,
    device: shared.Device = "auto",
    precision: shared.Precision = None,
    as_json: shared.Json = False,
) -> None:
    """Caption a test set and score it, or measure a matcher's recall."""
    scoring = _score_options(locals())
    from zhcap.captioning import writers
    from zhcap.captioning.options import CaptionOptions
    from zhcap.cli import tables
    from zhcap.config import parse
    from zhcap.evaluation.testsets import evaluate_subject, open_subject
    from zhcap.models.matcher import StoredMatcher
    from zhcap.records import Caption, Recalls

    output_format = writers.choose_format(output_format, output, "jsonl")
    _check_outputs(output, per_photo, report, overwrite)
    decoding = {"beam_size": beam_size, "length_penalty": length_penalty, "ensemble": ensemble}
    options = parse(decoding | {"rerank": rerank, "detailed": detailed}, CaptionOptions)
    subject = open_subject(model, device, precision)  # type: ignore[arg-type]
    if isinstance(subject, StoredMatcher) and (output or per_photo or report):
        raise UsageError("a matcher writes no captions; drop -o, --per-photo and --report")
    found = evaluate_subject(subject, testset, data, images, options, scoring)
    if isinstance(found, Recalls):
        return tables.report_recalls(found, as_json)
    result, captions, examples = found
    if output:
        bare = [Caption(each.image, each.caption) for each in captions]
        with writers.output_file(output) as stream:
            if output_format == "coco":
                writers.write_coco(bare, stream, {e.name: e.photo_id for e in examples})
            else:
                writers.WRITERS[output_format](bare, stream)
    if report:
        from zhcap.visualize.report import Report

        page = Report([result], [subject.name], {e.name: e.captions for e in examples})
        page.write(report, {e.name: e.file for e in examples})
    return tables.report([result], per_photo, as_json)


def _check_outputs(
    output: Path | None, per_photo: Path | None, report: Path | None, overwrite: bool
) -> None:
    from zhcap.common.files import refuse_overwrite

    paths = [output, per_photo, report]
    given = [path.resolve() for path in paths if path]
    if len(set(given)) < len(given):
        raise UsageError("two outputs have one name; give each its own file")
    for path, suffixes in ((per_photo, _PER_PHOTO_SUFFIXES), (report, (".html", ".htm"))):
        if path and path.suffix and path.suffix.lower() not in suffixes:
            raise UsageError(f"zhcap cannot write {path.name}; end it in {' or '.join(suffixes)}")
    for path in paths:
        refuse_overwrite(path, overwrite)


def _score_options(arguments: dict[str, Any]) -> Any:
    from zhcap.data.entries import Columns
    from zhcap.evaluation.options import ScoreOptions

    given = {key: arguments[key] for key in ScoreOptions.__dataclass_fields__ if key in arguments}
    given["per_photo"] = bool(given["per_photo"] or arguments["report"])
    return ScoreOptions(
        **given, columns=Columns(arguments["image_column"], arguments["caption_column"])
    )
