"""The Python interface. Each function imports what it needs, so `import zhcap` stays quick."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zhcap.errors import require_extra

if TYPE_CHECKING:
    from zhcap.captioning.captioner import Captioner
    from zhcap.common.files import StrPath
    from zhcap.evaluation.options import ScoreOptions
    from zhcap.evaluation.pairing import Source
    from zhcap.records import FolderResult, IndexUpdate, Recalls, Scores, TrainingResult
    from zhcap.retrieval.photo_index import PhotoIndex
    from zhcap.specs import Precision


def load(
    model: StrPath | Sequence[StrPath] | None = None,
    *,
    device: str = "auto",
    precision: Precision | None = None,
    vocabulary: StrPath | None = None,
) -> Captioner:
    """Open a model folder, a hub name or "builtin"; or a list of them, as an ensemble."""
    from zhcap.captioning.captioner import Captioner

    return Captioner(model, device, precision, vocabulary)


def caption_files(
    paths: StrPath | Sequence[StrPath],
    output: StrPath | None = None,
    *,
    format: str | None = None,
    template: str | None = None,
    overwrite: bool = False,
    shard: str | None = None,
    keywords_only: bool = False,
    model: StrPath | Sequence[StrPath] | None = None,
    device: str = "auto",
    precision: Precision | None = None,
    vocabulary: StrPath | None = None,
    **options: Any,
) -> FolderResult:
    """Do what `zhcap caption` does: write to a file that resumes, to sidecars, or to stdout."""
    from zhcap.captioning.folder_run import FolderRun
    from zhcap.captioning.options import CaptionOptions
    from zhcap.captioning.writers import choose_format, sidecars
    from zhcap.config import parse

    named: Sequence[StrPath] = [paths] if isinstance(paths, str | os.PathLike) else paths
    target = None if output is None else Path(output)
    return FolderRun(
        paths=[os.fspath(path) for path in named],
        shard=shard,
        load=lambda: load(model, device=device, precision=precision, vocabulary=vocabulary),
        vocabulary=Path(vocabulary) if vocabulary else None,
        options=parse(options, CaptionOptions),
        captions=not keywords_only,
        output_format=choose_format(format, target, "text", *sidecars.SUFFIXES),
        template=template,
        output=target,
        overwrite=overwrite,
    ).run()


def score(captions: Source, references: Source | None = None, **options: Any) -> Scores:
    """Score one system. Each side is a file, a mapping from photo to text, or a list of records.

    With `images` or `objects`, it needs no references.
    """
    return compare([captions], references, **options)[0]


def compare(
    systems: Sequence[Source],
    references: Source | None = None,
    *,
    names: Sequence[str] = (),
    **options: Any,
) -> list[Scores]:
    """Score several systems, with p-values for each against the first.

    Those with the same name are seeds of one system.
    """
    from zhcap.evaluation.systems import score_systems

    return score_systems(systems, references, _score_options(**options), names)


def table(
    results: Scores | Recalls | Sequence[Scores],
    style: str = "markdown",
    *,
    metrics: Sequence[str] = (),
) -> str:
    """Results as a table in "markdown" or "latex", with the mean ± s.d. of each system's seeds."""
    from zhcap.evaluation import paper_tables
    from zhcap.records import Recalls, Scores

    paper_tables.check_request(style, metrics)
    if isinstance(results, Recalls):
        return paper_tables.render(paper_tables.recall_table(results), style)
    rows = [results] if isinstance(results, Scores) else results
    return paper_tables.render(paper_tables.score_table(rows, metrics), style)


def evaluate(
    model: StrPath | Sequence[StrPath] | Captioner | None = None,
    testset: StrPath = "human",
    *,
    data: StrPath | None = None,
    images: StrPath | None = None,
    device: str = "auto",
    precision: Precision | None = None,
    **options: Any,
) -> Scores | Recalls:
    """Caption a test set and score it, with the options of both `caption` and `score`.

    A matcher is scored by its recall instead.
    """
    from zhcap.captioning.captioner import Captioner
    from zhcap.captioning.options import CaptionOptions
    from zhcap.config import parse
    from zhcap.evaluation.testsets import Evaluation, evaluate_subject, open_subject

    decoding = {key: options.pop(key) for key in CaptionOptions.__struct_fields__ if key in options}
    how = parse(decoding, CaptionOptions), _score_options(**options)
    subject = model if isinstance(model, Captioner) else open_subject(model, device, precision)
    result = evaluate_subject(subject, testset, data, images, *how)
    return result.scores if isinstance(result, Evaluation) else result


def train(
    data: StrPath | None = None,
    *,
    config: StrPath | None = None,
    out: StrPath | None = None,
    resume: bool = False,
    device: str = "auto",
    fusion: str | None = None,
    scst: bool = False,
    settings: Mapping[str, Any] | None = None,
    **recipe: Any,
) -> TrainingResult:
    """Train a model. `recipe` takes top-level settings; `settings` takes those of `--set`."""
    require_extra("train", "Training", "torch", "timm", "transformers", "accelerate", "onnxscript")
    from zhcap.config import nest
    from zhcap.training.job import run_training

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return str(value) if isinstance(value, Path) else value

    given = {"data": data, "decoder.fusion": fusion, "scst.enabled": scst or None, **recipe}
    changes = {key: value for key, value in given.items() if value is not None} | dict(
        settings or {}
    )
    changes = nest({key: plain(value) for key, value in changes.items()})
    return run_training(config, changes, Path(out) if out else None, resume, device)


def index_photos(
    folder: StrPath,
    index: StrPath | None = None,
    *,
    model: StrPath | Sequence[StrPath] | None = None,
    device: str = "auto",
    detailed: bool = False,
    ocr: bool | None = None,
) -> IndexUpdate:
    """Bring an index up to date with a folder of photos.

    `model` and `detailed` apply to every photo that was captioned otherwise. Without them, stored
    captions stay, and the built-in model writes the new ones.
    """
    from zhcap.models.locate import model_folder
    from zhcap.models.manifest import read_manifest
    from zhcap.retrieval.building import update_index
    from zhcap.retrieval.describing import captioner_id

    names = [model] if isinstance(model, str | os.PathLike) else list(model or ())
    used = names or ["builtin"]
    manifests = (read_manifest(model_folder(name)) for name in used)
    wanted = captioner_id(manifests, detailed) if names or detailed else None
    return update_index(folder, index, lambda: load(used, device=device), wanted, detailed, ocr)


def open_index(index: StrPath | None = None, *, matcher: StrPath | None = None) -> PhotoIndex:
    """Open an index for searching. A trained `matcher` reranks the best candidates."""
    from zhcap.retrieval.photo_index import PhotoIndex

    return PhotoIndex(index, matcher)


def prepare(
    model: StrPath | Sequence[StrPath] | None = None,
    *,
    encoders: Sequence[str] | None = None,
    search: bool = True,
    device: str = "auto",
    precision: Precision | None = None,
) -> Path:
    """Download what these models, and training on `encoders`, need. Returns the cache folder."""
    from zhcap.models import preparing

    names = [model] if isinstance(model, str | os.PathLike) else list(model or ())
    encoders = ["inception"] if encoders is None else encoders
    return preparing.prepare(names, encoders, search, device, precision)


def _score_options(
    image_column: str | None = None, caption_column: str | None = None, **options: Any
) -> ScoreOptions:
    from zhcap.config import unknown_setting
    from zhcap.data.entries import Columns
    from zhcap.evaluation.options import ScoreOptions

    known = {*ScoreOptions.__dataclass_fields__, "image_column", "caption_column"} - {"columns"}
    if unknown := sorted(options.keys() - known):
        raise unknown_setting(unknown[0], known)
    return ScoreOptions(columns=Columns(image_column, caption_column), **options)
