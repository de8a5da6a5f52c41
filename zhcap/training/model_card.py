"""Write a finished model's card: what it is, its data, its scores and its recipe.

The card travels with the model, so it names files and never says where they lay.
"""

import os
from pathlib import Path, PurePath
from typing import Any

import msgspec

from zhcap.captioning.captioner import Captioner
from zhcap.captioning.options import CaptionOptions
from zhcap.common.files import write_bytes
from zhcap.config import Recipe
from zhcap.data.discovery import find_caption_files
from zhcap.data.entries import Columns
from zhcap.data.recipes import known_recipes
from zhcap.decoders.custom import is_custom
from zhcap.evaluation.card_scores import describe_test, scores_text
from zhcap.evaluation.options import ScoreOptions
from zhcap.evaluation.paper_tables import escape_markdown
from zhcap.evaluation.testsets import evaluate_examples
from zhcap.generation.consensus import CONSENSUS
from zhcap.models.card import CARD, scores_section
from zhcap.models.manifest import Manifest, MatcherManifest, read_manifest
from zhcap.records import Recalls, Scores, TrainingResult
from zhcap.training.corpus import Corpus
from zhcap.training.corpus_features import spread
from zhcap.version import __version__

_MOST_SCORED = 1000  # Validation photos; a data set may have tens of thousands.


def write_card(
    folder: Path, recipe: Recipe, corpus: Corpus, summary: TrainingResult, device: str
) -> None:
    manifest, settings = read_manifest(folder), _without_folders(msgspec.to_builtins(recipe))
    scores = summary.recalls or _validation_scores(folder, corpus, device)
    title = describe_test("val", None, CaptionOptions())
    parts = [
        f"---\n{_yaml(_metadata(manifest, settings))}---",
        f"# {escape_markdown(manifest.name)}",
        *_introduction(manifest, settings),
        "## Data",
        *_data(recipe, settings, corpus),
        "## Scores",
        "Training chose its weights on the validation split, so those figures flatter a little.",
        *_training_figures(summary),
        scores_section(title, scores_text(scores, manifest.name, title)) if scores else "",
        "## Limits",
        "It knows the scenes and the words of its training data, and can be fluently wrong about "
        "others. It repeats that data's biases, and its vocabulary holds that data's words"
        + (", and its consensus their common phrases." if CONSENSUS in manifest.checksums else "."),
        "## Recipe",
        "Save this as a file for `zhcap train --config`. It names files without their folders.",
        f"```yaml\n{_yaml(settings)}```",
    ]
    write_bytes(folder / CARD, "\n\n".join(filter(None, parts)).encode() + b"\n")


def _validation_scores(folder: Path, corpus: Corpus, device: str) -> Scores | Recalls | None:
    if not len(items := corpus.val[corpus.val < len(corpus.photos)]):
        return None
    examples = [corpus.photos[item] for item in spread(items, _MOST_SCORED)]
    captioner = Captioner(folder, device)
    return evaluate_examples(captioner, examples, CaptionOptions(), ScoreOptions()).scores


def _metadata(manifest: Manifest, settings: dict[str, Any]) -> dict[str, Any]:
    is_matcher = isinstance(manifest, MatcherManifest)
    return {
        "language": ["zh"],
        "library_name": "zhcap",
        "pipeline_tag": "zero-shot-image-classification" if is_matcher else "image-to-text",
        "tags": ["image-text-matching" if is_matcher else "image-captioning", settings["arch"]],
    }


def _introduction(manifest: Manifest, settings: dict[str, Any]) -> list[str]:
    is_matcher = isinstance(manifest, MatcherManifest)
    job = "scores how well a Chinese sentence fits a photo" if is_matcher else "describes photos"
    arch, encoder = (
        escape_markdown(_without_folders(name)) for name in (manifest.arch, manifest.encoder.source)
    )
    text = (
        f"A model that {job}{'' if is_matcher else ' in Chinese'}, trained with zhcap "
        f"{__version__}. Its architecture is {arch}, on the features of {encoder}."
    )
    if settings["init"]:
        stage = "Self-critical training" if settings["scst"]["enabled"] else "Fine-tuning"
        text += (
            f" {stage} started from the model {escape_markdown(settings['init'])}, "
            "whose data and terms count too."
        )
    if not is_matcher and is_custom(manifest.arch):
        text += (
            " The decoder is its author's own. Captioning needs none of its code; "
            "to train on, get that code and name it with `--arch`."
        )
    use = "search 一只狗 --matcher MODEL" if is_matcher else "caption photo.jpg --model MODEL"
    return [text, "With this folder, or its name on the hub, as MODEL:", f"```sh\nzhcap {use}\n```"]


def _data(recipe: Recipe, settings: dict[str, Any], corpus: Corpus) -> list[str]:
    files = [settings["data"], *settings["sentences"]]
    lines = [f"From {escape_markdown(', '.join(filter(None, files)))}."]
    if corpus.is_toy:
        lines.append("This is zhcap's toy set of coloured shapes, so the model knows no others.")
    elif recipe.data:
        lines += _credits(Path(recipe.data), Columns(recipe.image_column, recipe.caption_column))
    table = [
        "| Split | Photos | Their captions | Sentences with no photo |",
        "|---|---:|---:|---:|",
    ]
    for name, items in (("Training", corpus.train), ("Validation", corpus.val)):
        photos = items[items < len(corpus.photos)]
        captions = sum(len(corpus.tokens[item]) for item in photos)
        table.append(f"| {name} | {len(photos):,} | {captions:,} | {len(items) - len(photos):,} |")
    return [*lines, "\n".join(table)]


def _credits(data: Path, columns: Columns) -> list[str]:
    files = find_caption_files(data, columns).captions if data.is_dir() else [data]
    return [
        f"**{known.name}.** {known.credit} {known.terms}"
        for known in known_recipes().values()
        if any(file.name in known.captions for file in files)
    ]


def _training_figures(summary: TrainingResult) -> list[str]:
    figures = {
        "perplexity": summary.perplexity,
        "keyword mean average precision": summary.keyword_map,
        "keyword precision at 5": summary.keyword_precision_at_5,
    }
    known = [f"{name} {value:.2f}" for name, value in figures.items() if value is not None]
    return [f"Validation {', '.join(known)}."] if known else []


def _without_folders(value: Any) -> Any:
    """A hub name stays whole, and any path on this machine loses all but its last part."""
    if isinstance(value, dict):
        return {key: _without_folders(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_folders, value))
    if isinstance(value, str) and (os.path.isabs(value) or os.path.exists(value)):
        return PurePath(os.path.abspath(value)).name
    return value


def _yaml(values: dict[str, Any]) -> str:
    return msgspec.yaml.encode(values).decode()
