"""The Python interface. Each function imports what it needs, so `import zhcap` stays quick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zhcap.errors import require_extra

if TYPE_CHECKING:
    from zhcap.captioning.captioner import Captioner
    from zhcap.common.files import StrPath
    from zhcap.evaluation.options import ScoreOptions
    from zhcap.evaluation.pairing import Source
    from zhcap.records import IndexUpdate, Recalls, Scores, TrainingResult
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


def score(captions: Source, references: Source, **options: Any) -> Scores:
    """Score one system. Each side is a file, a mapping from photo to text, or a list of records."""
    return compare([captions], references, **options)[0]


def compare(systems: Sequence[Source], references: Source, **options: Any) -> list[Scores]:
    """Score several systems, with p-values for each against the first."""
    from zhcap.evaluation.systems import score_systems

    return score_systems(systems, references, _score_options(**options))


def evaluate(
    model: StrPath | Sequence[StrPath] | Captioner | None = None,
    testset: StrPath = "human",
    *,
    data: StrPath | None = None,
    images: StrPath | None = None,
    **options: Any,
) -> Scores | Recalls:
    """Caption a test set and score it, with the options of both `caption` and `score`.

    A matcher is scored by its recall instead.
    """
    from zhcap.captioning.captioner import Captioner
    from zhcap.captioning.options import CaptionOptions
    from zhcap.config import parse
    from zhcap.evaluation.metrics.recall import recalls
    from zhcap.evaluation.testsets import evaluate_model, matcher_among, matcher_ranks

    if not isinstance(model, Captioner) and (matcher := matcher_among(model)):
        columns = _score_options(**options).columns
        return recalls(*matcher_ranks(matcher, testset, data, images, columns))
    decoding = {key: options.pop(key) for key in CaptionOptions.__struct_fields__ if key in options}
    captioner = model if isinstance(model, Captioner) else Captioner(model)
    how = parse(decoding, CaptionOptions), _score_options(**options)
    return evaluate_model(captioner, testset, data, images, *how)[0]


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
    model: StrPath | Sequence[StrPath] = "builtin",
    device: str = "auto",
) -> IndexUpdate:
    """Bring an index up to date with a folder of photos. `model` writes the captions."""
    from zhcap.retrieval.building import update_index

    return update_index(folder, index, lambda: load(model, device=device))


def open_index(index: StrPath | None = None, *, matcher: StrPath | None = None) -> PhotoIndex:
    """Open an index for searching. A trained `matcher` reranks the best candidates."""
    from zhcap.retrieval.photo_index import PhotoIndex

    return PhotoIndex(index, matcher)


def _score_options(
    image_column: str | None = None, caption_column: str | None = None, **options: Any
) -> ScoreOptions:
    from zhcap.data.entries import Columns
    from zhcap.evaluation.options import ScoreOptions

    return ScoreOptions(columns=Columns(image_column, caption_column), **options)
