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
        list[str],
        Argument(help="A system's captions, as FILE or NAME=FILE. Give several to compare them."),
    ],
    refs: Annotated[Path | None, Option(help="The reference captions.")] = None,
    images: Annotated[Path | None, Option(help="The photos, for CLIPScore and the report.")] = None,
    clip: Annotated[
        bool | None,
        Option(
            help="CLIPScore. Default: with --images, unless that is for the --report of --refs."
        ),
    ] = None,
    objects: shared.Objects = None,
    names: Annotated[
        list[str] | None,
        Option("--name", help="Each file's system, in order. Files of one name are its seeds."),
    ] = None,
    table: shared.Table = None,
    metrics: shared.Metrics = None,
    tokenizer: shared.Tokenizer = "jieba",
    keep_punctuation: shared.KeepPunctuation = False,
    characters: shared.Characters = False,
    human_ceiling: shared.HumanCeiling = False,
    per_photo: shared.PerPhoto = None,
    report: shared.Report = None,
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
    """Score any system's captions against references, the photos or their objects."""
    # A report's photos alone are no reason to download a model.
    clip = bool(images and not (report and refs)) if clip is None else clip
    options = _score_options(locals(), images if clip else None)
    from msgspec.structs import astuple

    from zhcap.cli import tables
    from zhcap.cli.named_systems import named_files, with_default_names
    from zhcap.evaluation.pairing import References
    from zhcap.evaluation.systems import score_systems

    display = _display(as_json, table, metrics)
    _check_outputs(None, per_photo, report, overwrite)
    if images and not images.exists():
        raise DataError(f"there is no folder {images}; check --images")
    systems = named_files(captions, names or ())
    paths = [path for _, path in systems]
    is_anonymous = len(systems) == 1 and not (table or systems[0][0])
    given = [] if is_anonymous else with_default_names(systems, short=bool(table))
    references = References(refs, options.columns) if refs else None
    results = score_systems(paths, references, options, given)
    if report:
        from zhcap.visualize.report import Report, photos_of

        alike = len({path.name for path in paths}) < len(paths)
        shown = [name or (str(path) if alike else path.name) for name, path in systems]
        page = Report(results, shown, references.texts if references else {})
        page.write(report, photos_of(page.photos, refs, images, options.columns))
    tables.report(results, per_photo, display)
    raise typer.Exit(any(any(astuple(result.mismatches)) for result in results))


def evaluate(
    testset: Annotated[str, Option(help="human, translated, val, or a caption file.")] = "human",
    model: shared.Models = None,
    data: shared.Data = None,
    images: shared.Images = None,
    clip: Annotated[bool, Option("--clip", help="Add CLIPScore and RefCLIPScore.")] = False,
    objects: shared.Objects = None,
    name: Annotated[str | None, Option(help="What to call the model in a table.")] = None,
    table: shared.Table = None,
    metrics: shared.Metrics = None,
    card: Annotated[bool, Option("--card", help="Put the scores in the model's card.")] = False,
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
    consensus: shared.Consensus = None,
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
    scoring = _score_options(locals(), None)
    from zhcap.captioning import writers
    from zhcap.captioning.options import CaptionOptions
    from zhcap.cli import tables
    from zhcap.config import parse
    from zhcap.evaluation.card_scores import describe_test, scores_text
    from zhcap.evaluation.testsets import evaluate_subject, open_subject
    from zhcap.models.card import record_scores, require_own_card
    from zhcap.models.matcher import StoredMatcher
    from zhcap.records import Caption, Recalls

    display = _display(as_json, table, metrics)
    output_format = writers.choose_format(output_format, output, "jsonl")
    _check_outputs(output, per_photo, report, overwrite)
    decoding = {"beam_size": beam_size, "length_penalty": length_penalty, "ensemble": ensemble}
    decoding["consensus"] = consensus
    options = parse(decoding | {"rerank": rerank, "detailed": detailed}, CaptionOptions)
    subject = open_subject(model, device, precision)  # type: ignore[arg-type]
    if isinstance(subject, StoredMatcher) and (output or per_photo or report or objects or clip):
        raise UsageError(
            "a matcher writes no captions; drop -o, --per-photo, --report, --objects and --clip"
        )
    models = [subject] if isinstance(subject, StoredMatcher) else subject.models
    if card:
        require_own_card([each.folder for each in models])
    found = evaluate_subject(subject, testset, data, images, options, scoring)
    if card:
        figures = found if isinstance(found, Recalls) else found.scores
        how = describe_test(testset, data, options)
        record_scores(models[0].folder, how, scores_text(figures, models[0].manifest.name, how))
    if isinstance(found, Recalls):
        return tables.report_recalls(found, display)
    result, captions, examples = found
    for each in filter(None, (result, result.characters)):
        each.system = name or (" + ".join(m.manifest.name for m in models) if table else None)
    if output:
        bare = [Caption(each.image, each.caption) for each in captions]
        with writers.output_file(output) as stream:
            if output_format == "coco":
                writers.write_coco(bare, stream, {e.name: e.photo_id for e in examples})
            else:
                writers.WRITERS[output_format](bare, stream)
    if report:
        from zhcap.visualize.report import Report

        page = Report([result], [name or subject.name], {e.name: e.captions for e in examples})
        page.write(report, {e.name: e.file for e in examples})
    return tables.report([result], per_photo, display)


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


def _display(as_json: bool, table: str | None, metrics: str | None) -> Any:
    from zhcap.cli.tables import Display

    return Display(as_json, table, (metrics or "").replace(",", " ").split())


def _score_options(arguments: dict[str, Any], clip_images: Path | None) -> Any:
    from zhcap.data.entries import Columns
    from zhcap.evaluation.options import ScoreOptions

    given = {key: arguments[key] for key in ScoreOptions.__dataclass_fields__ if key in arguments}
    given["images"] = clip_images
    given["per_photo"] = bool(given["per_photo"] or arguments["report"])
    return ScoreOptions(
        **given, columns=Columns(arguments["image_column"], arguments["caption_column"])
    )
