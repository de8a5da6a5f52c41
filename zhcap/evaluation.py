"""Caption a test set with a model, and score the captions."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from zhcap import progress
from zhcap.captioning.captioner import Captioner
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.datasets.dataset import (
    Dataset,
    Example,
    default_data,
    load_dataset,
    load_examples,
    photo_files,
)
from zhcap.datasets.entries import Columns, Entry
from zhcap.errors import DataError
from zhcap.files import StrPath
from zhcap.keywords.quality import mean_average_precision, precision_at
from zhcap.models.manifest import DataSource
from zhcap.records import Caption, Scores
from zhcap.scoring.options import ScoreOptions
from zhcap.scoring.systems import score_systems
from zhcap.text.tokenizers import get_tokenizer
from zhcap.vision.extraction import photo_features

_BATCH_SIZE = 128
_SPLIT_OF = {"human": "test", "test": "test", "val": "val"}


def evaluate_model(
    captioner: Captioner,
    testset: StrPath,
    data: StrPath | None,
    images: StrPath | None,
    options: CaptionOptions,
    scoring: ScoreOptions,
) -> tuple[Scores, list[Caption], list[Example]]:
    own = captioner.models[0].manifest.data
    source = DataSource(str(data)) if data else own or DataSource(str(default_data()))
    examples, dataset = _test_examples(testset, source, images, scoring.columns)
    describer, files = Describer(captioner.models, options), photo_files(examples)
    features = {feed: photo_features(e, files, feed.view) for feed, e in captioner.encoders.items()}
    names = list(files)
    captions: list[Caption] = []
    keywords = []
    with progress.bar("Captioning", len(names)) as advance:
        for first in range(0, len(names), _BATCH_SIZE):
            rows = slice(first, first + _BATCH_SIZE)
            batch = {feed: values[rows] for feed, values in features.items()}
            sights = describer.look(batch)
            captions += describer.captions(names[rows], sights)
            keywords.append(sights[0].shown)
            advance(len(names[rows]))

    if dataset and own and dataset.path.resolve() == Path(own.path) and not scoring.training:
        scoring = replace(scoring, training=_entries(dataset.split("train")) or None)
    (scores,) = score_systems([captions], _entries(examples), scoring)

    tokenizer = get_tokenizer(captioner.models[0].manifest.tokenizer)
    said = [
        {word for text in e.captions for word in tokenizer.split(text)} | set(e.tags)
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
    return scores, captions, examples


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
