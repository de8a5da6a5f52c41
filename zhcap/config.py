"""Training recipes: typed, strict, and read from YAML with overrides."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_type_hints

import msgspec
import yaml
from msgspec import Meta, Struct, field

from zhcap.common.files import StrPath, recipe_dir
from zhcap.common.text_files import read_text
from zhcap.errors import UsageError

Count = Annotated[int, Meta(ge=1, le=2**63 - 1)]
Whole = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Amount = Annotated[float, Meta(ge=0, le=1e6)]
S = TypeVar("S", bound=Struct)


class Settings(Struct, forbid_unknown_fields=True, kw_only=True):
    """The base of every group of settings."""


class Schedule(Settings):
    epochs: Count = 8
    batch_size: Count = 32  # Photos, each with all its captions.
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: Amount = 1e-2
    encoder_rate: Amount = 1.0  # A region Transformer learns at this multiple of the rate.
    momentum: Share = 0.9
    second_momentum: Share = 0.99  # Adam's.
    weight_decay: Amount = 0.1
    warmup: Share = 0.04  # Of all steps.
    warmup_rate: Amount = 0.0  # A fixed rate for the warm-up; 0 lets it rise in a line.
    halve_every: Whole = 0  # Epochs between cuts; 0 lets the rate fall in a line to zero.
    cut_to: Annotated[float, Meta(gt=0, le=1)] = 0.5  # What each cut leaves, if not a half.
    hold: Whole = 0  # Further epochs before the first cut.
    clip_norm: Amount = 1.0
    clip_value: Amount = 0.0
    averaging: Share = 0.0  # Keep a moving average of the weights, over this share of all steps.
    patience: Count = 3  # Epochs with no better validation loss before stopping.
    mixed_precision: bool = True  # bfloat16, where the processor has it.


class KeywordSettings(Settings):
    threshold: Whole = 40
    head: Literal["linear", "conv"] = "linear"
    encoder: str | None = None  # A network of its own, for the conv head.
    finetune: bool = False
    dropout: Share = 0.5
    folds: Whole = 4  # For out-of-fold predictions; below 2, `noise` alone tempers them.
    noise: Amount = 0.0  # On the logits that the decoder trains with.
    train: Schedule = field(
        default_factory=lambda: Schedule(
            epochs=8, batch_size=128, learning_rate=5e-4, weight_decay=1
        )
    )


class RegionSettings(Struct, forbid_unknown_fields=True, kw_only=True, frozen=True):
    """Where a region model's regions come from."""

    source: Literal["grid", "detector", "imported"] = "grid"
    grid: Annotated[int, Meta(ge=1, le=32)] = 7  # Cells on a side.
    detector: str = "facebook/detr-resnet-50"
    detector_size: Annotated[int, Meta(ge=64, le=1344)] = 384
    confidence: Share = 0.2  # Boxes below it are kept only to reach `least`.
    least: Count = 10
    most: Annotated[int, Meta(ge=1, le=1024)] = 36  # Detected or imported.
    path: str | None = None  # Of the imported features.


class SelfCriticalSettings(Settings):
    enabled: bool = False
    samples: Annotated[int, Meta(ge=1, le=100)] = 5  # For each photo.
    baseline: Literal["others", "greedy"] = "others"
    temperature: Annotated[float, Meta(gt=0, le=10)] = 1.0  # The samples are drawn at it.
    likelihood: Amount = 0.5  # The weight of cross-entropy on the references, beside the reward.

    def __post_init__(self) -> None:
        if self.baseline == "others" and self.samples < 2:
            raise UsageError("one sample has no others; raise scst.samples, or use baseline greedy")


class MatcherSettings(Settings):
    words: str = "gru"  # Or a BERT-like encoder's hub name or folder.
    embedding: Count = 128
    width: Count = 128
    similarity: Count = 64
    # "mean" is the paper's ablation of weight control, "unnormalized" of weight optimisation.
    weighting: Literal["controlled", "unnormalized", "mean"] = "controlled"
    dropout: Share = 0.2
    margin: Amount = 0.2
    all_negatives: Whole = 3  # Epochs before only the hardest negatives count.
    towers: bool = False  # Also tune SigLIP 2's two towers, and mix their cosine in.
    tower_sentences: Count = 6000  # At most so many tune them; embedding each takes 40 ms.
    tower_dropout: Share = 0.2
    tower_train: Schedule = field(
        default_factory=lambda: Schedule(epochs=6, batch_size=512, learning_rate=3e-3)
    )
    share: Amount = 1.0  # The paper's part of that mixture, which training sets on validation data.


class BridgeSettings(Settings):
    """For sentences that have no photos."""

    width: Annotated[int, Meta(ge=1, le=768)] = 192
    noise: Amount = 1.3  # Its length, beside a sentence of length 1.
    temperature: Annotated[float, Meta(gt=0)] = 0.03
    photo_temperature: Annotated[float, Meta(gt=0)] = (
        0.02  # A real photo is less like any sentence.
    )
    projected: bool = True  # Whether to add the mean of the nearest sentences.
    familiar_share: Annotated[float, Meta(ge=0, le=1)] = 0.96  # Of the validation photos.


class OpenVocabularySettings(Struct, kw_only=True):  # Stored models have further, retired keys.
    """Keywords beyond the training words, for a decoder that does not copy them."""

    enabled: bool = False
    # Logistic weights of: one; the cosine; its lead over the trained things, and over the rest
    # of its family; the trained logit.
    trained: tuple[float, float, float, float, float] = (-0.27, 2.44, 11.12, 18.53, 0.87)
    unseen: tuple[float, float, float, float] = (-1.04, -20.23, 100.29, 34.9)


class TaggerSettings(Settings):
    """The tagger of a decoder that copies keywords, and what the decoder is offered."""

    width: Annotated[int, Meta(ge=1, le=768)] = 256  # A photo is reduced to so many numbers.
    # The standard deviations of the priors on each concept's own weights: for being present, and
    # for being the subject. Wide ones favour the concepts that have training photos.
    present_spread: Annotated[float, Meta(gt=0)] = 1.8
    main_spread: Annotated[float, Meta(gt=0)] = 1.0
    folds: Whole = 3  # For the out-of-fold keywords that the decoder trains with.
    pair_repeats: Count = 2  # How often an epoch reads a caption that has a photo.
    specific: Annotated[float, Meta(gt=0, le=1)] = 0.6  # See `Chooser`.
    least: Share = 0.35  # The probability from which a keyword is offered.
    least_detailed: Share = 0.3
    # The class of length that it writes, from 0 to 4. By default, that of its training captions.
    length: Annotated[int, Meta(ge=0, le=4)] | None = None
    # Tags that mark where captions came from, each with its share in the wording that is written.
    # So the decoder learns what goes with what from all of them, without imitating all.
    voices: Annotated[dict[str, float], Meta(max_length=4)] = {}
    grounding: Amount = 0.3  # What the search pays for a word that the photo does not support.
    support: Annotated[float, Meta(gt=0, le=1)] = 0.1  # The probability that counts as support.
    copy_grounding: Amount = 0.5  # What it pays for a keyword, times its log probability.
    detail: Amount = 2.0  # What it gains for each thing that a detailed caption names.
    brevity: Amount = 0.0  # What it pays for a comma in any other.
    # Weights on the cues of `models/copying.py`, as benchmarks/confidence.py fits them.
    confidence: tuple[float, float, float, float] = (1.55, 0.03, 0.54, 1.62)
    train: Schedule = field(
        default_factory=lambda: Schedule(
            epochs=4,
            batch_size=128,
            learning_rate=0.05,
            weight_decay=0,
            clip_norm=0,
            patience=6,
            mixed_precision=False,
        )
    )


class SearchSettings(Settings):
    beam_size: Annotated[int, Meta(ge=1, le=100)] = 3
    length_penalty: Annotated[float, Meta(ge=0, le=5)] = 0.7
    max_length: Annotated[int, Meta(ge=0, le=200)] = 0  # 0 takes it from the training captions.


class Recipe(Settings):
    name: str = ""
    arch: str = "cnic"
    encoder: str = "inception"
    precision: Literal["int8", "float32"] = "int8"
    tokenizer: str = "jieba"
    seed: Whole = 0
    data: str | None = None
    images: str | None = None
    image_column: str | None = None
    caption_column: str | None = None
    sentences: list[str] = []
    init: str | None = None
    vocabulary_threshold: Whole = 4
    label_smoothing: Share = 0.0
    # The weight of agreeing with similar photos' captions. Training also tries half, twice and 0.
    consensus: Amount = 0.0
    tensorboard: bool = False
    decoder: dict[str, Any] = {}  # Checked against the architecture's own settings.
    # An ensemble: one captioner for each, with these changes to `decoder` and a seed of its own.
    members: Annotated[list[dict[str, Any]], Meta(max_length=16)] = []
    regions: RegionSettings = field(default_factory=RegionSettings)
    scst: SelfCriticalSettings = field(default_factory=SelfCriticalSettings)
    matcher: MatcherSettings = field(default_factory=MatcherSettings)
    keywords: KeywordSettings = field(default_factory=KeywordSettings)
    tagger: TaggerSettings = field(default_factory=TaggerSettings)
    open_vocabulary: OpenVocabularySettings = field(default_factory=OpenVocabularySettings)
    bridge: BridgeSettings = field(default_factory=BridgeSettings)
    train: Schedule = field(default_factory=Schedule)
    search: SearchSettings = field(default_factory=SearchSettings)


def parse(values: Mapping[str, Any], kind: type[S], prefix: str = "") -> S:
    _check_keys(values, kind, prefix)
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        raise UsageError(f"setting {prefix}{place.rstrip('`')}: {problem}") from error


def _check_keys(values: Mapping[str, Any], kind: type[Struct], prefix: str) -> None:
    known = get_type_hints(kind)
    for key, value in values.items():
        if key not in known:
            choices = [prefix + name for name in _all_keys(kind)]
            by_name = [choice for choice in choices if choice.endswith(f".{key}")]
            raise unknown_setting(f"{prefix}{key}", by_name[:1] or choices)
        if isinstance(value, dict) and hasattr(known[key], "__struct_fields__"):
            _check_keys(value, known[key], f"{prefix}{key}.")


def unknown_setting(key: str, choices: Iterable[str]) -> UsageError:
    (nearest,) = difflib.get_close_matches(key, choices, 1, 0)
    return UsageError(f"unknown setting '{key}'; did you mean '{nearest}'?")


def _all_keys(kind: type[Struct]) -> list[str]:
    keys = list(kind.__struct_fields__)
    for name, hint in reversed(get_type_hints(kind).items()):
        if hasattr(hint, "__struct_fields__"):
            keys += [f"{name}.{key}" for key in hint.__struct_fields__]
    return keys


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if nested else value
    return merged


def nest(settings: Mapping[str, Any]) -> dict[str, Any]:
    """{"train.epochs": 3} → {"train": {"epochs": 3}}"""
    nested: dict[str, Any] = {}
    for path, value in settings.items():
        for key in reversed(path.split(".")):
            value = {key: value}
        nested = merge(nested, value)
    return nested


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    settings = {}
    for assignment in assignments:
        if not (match := re.fullmatch(r"([\w.]+)=(.*)", assignment)):
            raise UsageError(f"--set takes KEY=VALUE, such as train.epochs=3, not '{assignment}'")
        settings[match[1]] = _load_yaml(match[2], f"--set {assignment}")
    return settings


def read_recipe(name: StrPath, _seen: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A recipe's values, by path or by name, over those of the recipe that it `extends`."""
    beside = _seen[-1].parent / name if _seen else Path(name)
    path = beside if beside.is_file() else shipped_recipes().get(str(name))
    if path is None:
        names = ", ".join(difflib.get_close_matches(str(name), shipped_recipes(), 5, 0))
        raise UsageError(f"there is no recipe {name}; give a file, or a name such as {names}")
    if path.resolve() in _seen:
        raise UsageError(f"{path} extends itself; remove the loop")
    values = read_settings(path)
    parent = values.pop("extends", None)
    base = read_recipe(str(parent), (*_seen, path.resolve())) if parent else {}
    return merge({**base, "name": path.stem}, values)


def shipped_recipes() -> dict[str, Path]:
    return {file.stem: file for file in sorted(recipe_dir("configs").rglob("*.yaml"))}


def read_settings(path: Path) -> dict[str, Any]:
    values = _load_yaml(read_text(path), str(path)) or {}
    if not isinstance(values, dict):
        raise UsageError(f"{path} must hold lines of 'setting: value'")
    return values


class _UniqueKeyLoader(yaml.SafeLoader):  # type: ignore[misc]
    """YAML forbids a repeated key, but PyYAML quietly keeps the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise ValueError(
                    f"the key '{key.value}' is repeated on line {key.start_mark.line + 1}"
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def _load_yaml(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _UniqueKeyLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        problem = " ".join(str(error).split()).replace('in "<unicode string>", ', "at ")[:200]
        raise UsageError(f"{origin} is not valid YAML ({problem}); correct it") from error
