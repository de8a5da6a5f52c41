"""The two test sets of ordinary photos, each with a half for tuning and a half to report."""

import json
from collections.abc import Sequence
from pathlib import Path

import zhcap
from zhcap.captioning.captioner import BATCH_SIZE, Captioner
from zhcap.captioning.describer import Describer
from zhcap.captioning.options import CaptionOptions
from zhcap.data.dataset import Example, load_examples
from zhcap.records import Caption, Scores


def album_labels(data: Path, tuning: bool) -> list[dict]:
    """A picture whose name ends in 0, 4, 8 or c is for tuning."""
    labels = map(json.loads, (data / "album/labels.jsonl").read_text("utf-8").splitlines())
    return [label for label in labels if (Path(label["image"]).stem[-1] in "048c") == tuning]


def album(data: Path, tuning: bool) -> list[Example]:
    return [
        Example(label["image"], data / "album/images" / label["image"], label["captions"])
        for label in album_labels(data, tuning)
    ]


def everyday(data: Path, tuning: bool) -> list[Example]:
    """The first, third, fifth… photo by name is for tuning."""
    examples = load_examples(data / "everyday/captions.tsv", data / "everyday")
    return sorted(examples, key=lambda example: example.name)[not tuning :: 2]


def describe(captioner: Captioner, examples: list[Example], **options: object) -> list[Caption]:
    """From cached features, so that only the first call costs time."""
    describer = Describer(captioner.models, CaptionOptions(**options))
    features, captions = captioner.extractor.cached(examples), []
    for first in range(0, len(examples), BATCH_SIZE):
        rows = slice(first, first + BATCH_SIZE)
        encoded = describer.encode({spec: values[rows] for spec, values in features.items()})
        captions += describer.captions([example.name for example in examples[rows]], encoded)
    return captions


def score(captions: Sequence[Caption], examples: Sequence[Example]) -> Scores:
    return zhcap.score(captions, {example.name: example.captions for example in examples})
