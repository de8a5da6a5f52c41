"""Run a captioner or a matcher over a test set, and score what it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zhcap.captioning.captioner import Captioner
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.common import progress
from zhcap.common.arrays import Array
from zhcap.common.files import StrPath
from zhcap.data.dataset import Dataset, Example, default_data, load_dataset, load_examples
from zhcap.data.entries import AUTOMATIC, Columns, Entry
from zhcap.encoders.devices import pick_device
from zhcap.encoders.features import FeatureExtractor
from zhcap.errors import DataError
from zhcap.evaluation.metrics.keyword_ranking import mean_average_precision, precision_at
from zhcap.evaluation.metrics.recall import ranks, recalls
from zhcap.evaluation.options import ScoreOptions
from zhcap.evaluation.systems import score_systems
from zhcap.models.locate import model_folder
from zhcap.models.manifest import MatcherManifest, read_manifest
from zhcap.models.matcher import StoredMatcher
from zhcap.models.training_data import DataSource, training_data
from zhcap.records import Caption, Recalls, Scores
from zhcap.specs import Precision
from zhcap.text.scripts import to_simplified
from zhcap.text.tokenizers import get_tokenizer

_BATCH_SIZE = 128
_SPLIT_OF = {"human": "test", "test": "test", "val": "val"}


class Evaluation(NamedTuple):
    scores: Scores
    captions: list[Caption]
    examples: list[Example]


def open_subject(
    models: StrPath | Sequence[StrPath] | None, device: str, precision: Precision | None
) -> Captioner | StoredMatcher:
    """What `--model` names: one matcher, or else a captioner or an ensemble."""
    names = [models] if isinstance(models, str | PathLike) else list(models or ())
    if len(names) == 1 and isinstance(
        read_manifest(folder := model_folder(names[0])), MatcherManifest
    ):
        return StoredMatcher(folder, pick_device(device), precision)
    return Captioner(models, device, precision)


def evaluate_subject(
    subject: Captioner | StoredMatcher,
    testset: StrPath,
    data: StrPath | None,
    images: StrPath | None,
    options: CaptionOptions,
    scoring: ScoreOptions,
) -> Evaluation | Recalls:
    if isinstance(subject, StoredMatcher):
        return recalls(*matcher_ranks(subject, testset, data, images, scoring.columns))
    return evaluate_model(subject, testset, data, images, options, scoring)


def evaluate_model(
    captioner: Captioner,
    testset: StrPath,
    data: StrPath | None,
    images: StrPath | None,
    options: CaptionOptions,
    scoring: ScoreOptions,
) -> Evaluation:
    own = training_data(captioner.models[0].folder)
    examples, dataset = _test_examples(testset, _source(data, own), images, scoring.columns)
    if dataset and own and dataset.path.resolve() == Path(own.path) and not scoring.training:
        scoring = replace(scoring, training=_entries(dataset.split("train")) or None)
    return evaluate_examples(captioner, examples, options, scoring)


def evaluate_examples(
    captioner: Captioner, examples: list[Example], options: CaptionOptions, scoring: ScoreOptions
) -> Evaluation:
    describer, features = Describer(captioner.models, options), captioner.extractor.cached(examples)
    names = [example.name for example in examples]
    captions: list[Caption] = []
    keywords = []
    with progress.bar("Captioning", len(names)) as advance:
        for first in range(0, len(names), _BATCH_SIZE):
            rows = slice(first, first + _BATCH_SIZE)
            batch = {feature_spec: values[rows] for feature_spec, values in features.items()}
            encodings = describer.encode(batch)
            captions += describer.captions(names[rows], encodings)
            keywords.append(encodings[0].shown)
            advance(len(names[rows]))

    files = {example.name: example.file for example in examples} if scoring.clip else None
    (scores,) = score_systems([captions], _entries(examples), scoring, files=files)

    tokenizer = get_tokenizer(captioner.models[0].manifest.tokenizer)
    said = [
        {word for text in _in_both_scripts(e.captions) for word in tokenizer.split(text)}
        | _in_both_scripts(e.tags)
        for e in examples
    ]
    labels, group_of = (
        np.zeros((len(said), len(describer.lead.synonyms)), bool),
        describer.lead.group_of,
    )
    for row, words in enumerate(said):
        labels[row, [group_of[word] for word in words if word in group_of]] = True
    scores.keyword_map = mean_average_precision(np.concatenate(keywords), labels)
    scores.keyword_precision_at_5 = precision_at(5, np.concatenate(keywords), labels)
    return Evaluation(scores, captions, examples)


def matcher_ranks(
    matcher: StoredMatcher,
    testset: StrPath,
    data: StrPath | None,
    images: StrPath | None,
    columns: Columns = AUTOMATIC,
) -> tuple[Array, Array]:
    """The rank of each sentence's own photo, and of each photo's best own sentence."""
    source = _source(data, training_data(matcher.folder))
    examples, _ = _test_examples(testset, source, images, columns)
    feature_specs = matcher.feature_specs.at(matcher.precision)
    features = FeatureExtractor(feature_specs, matcher.device).cached(examples)
    texts = [text for example in examples for text in example.captions]
    photo_of = np.repeat(range(len(examples)), [len(example.captions) for example in examples])
    with progress.bar("Matching", len(texts)) as advance:

        def blocks() -> Iterator[Array]:
            for block in matcher.scores(features, texts):
                yield block
                advance(block.shape[1])

        return ranks(blocks(), photo_of, len(examples))


def _source(data: StrPath | None, own: DataSource | None) -> DataSource:
    return DataSource(str(data)) if data else own or DataSource(str(default_data()))


def _test_examples(
    testset: StrPath, source: DataSource, images: StrPath | None, columns: Columns
) -> tuple[list[Example], Dataset | None]:
    if testset not in (*_SPLIT_OF, "translated"):
        file = Path(testset)
        if not file.exists():
            raise DataError(
                f"there is no test set {file}; use human, translated, val or a caption file"
            )
        examples = load_examples(
            file, Path(images or (file if file.is_dir() else file.parent)), columns
        )
        if (
            examples
            and not images
            and not any(e.file for e in examples)
            and Path(source.path).exists()
        ):
            examples = load_examples(file, _photo_folder(source), columns)
        dataset = None
    else:
        chosen = Columns(
            columns.image or source.image_column, columns.caption or source.caption_column
        )
        dataset = load_dataset(source.path, images or source.images, chosen)
        if testset != "translated":
            examples = dataset.split(_SPLIT_OF[str(testset)])
        elif dataset.translated:
            examples = load_examples(dataset.translated, Path(images or _photo_folder(source)))
        else:
            raise DataError(
                f"{source.path} has no translated test set; use --testset human, val or a file"
            )
    if not examples:
        raise DataError(
            f"the test set '{testset}' has no captioned photos; use --testset val, or a file"
        )
    return examples, dataset


def _photo_folder(source: DataSource) -> Path:
    path = Path(source.images or source.path)
    return path if path.is_dir() else path.parent


def _entries(examples: list[Example]) -> list[Entry]:
    return [Entry(example.name, text) for example in examples for text in example.captions]


def _in_both_scripts(texts: list[str]) -> set[str]:
    """A model's keywords are in the script of its training text."""
    return {*texts, *map(to_simplified, texts)}
