"""Run folders: settling the recipe, choosing the folder, and never overwriting one."""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from zhcap.common.files import StrPath, write_bytes
from zhcap.config import (
    OpenVocabularySettings,
    Recipe,
    RegionSettings,
    merge,
    parse,
    read_recipe,
    read_settings,
    shipped_recipes,
)
from zhcap.data.dataset import default_data
from zhcap.decoders import DECODERS
from zhcap.decoders.custom import shipped_ancestors
from zhcap.errors import UsageError, ZhcapError
from zhcap.models.locate import RUNS, model_folder
from zhcap.models.manifest import MANIFEST, CaptionerManifest, read_manifest
from zhcap.models.training_data import CONFIG, training_data
from zhcap.text.tokenizers import get_tokenizer
from zhcap.training.earlier_settings import stored_decoder, stored_recipe

VERSION = 2  # Version 1 kept no record of its data, and split a small data set otherwise.
MATCHER = "matcher"


def plan_run(
    config: StrPath | None, changes: Mapping[str, Any], out: Path | None, resume: bool
) -> tuple[Recipe, Path]:
    values = read_recipe(config) if config else {}
    asked = merge(stored_recipe(values) if "format" in values else values, changes)
    if resume:
        stored = (
            p.parent for p in sorted(RUNS.glob(f"*/{CONFIG}"), key=lambda p: -p.stat().st_mtime)
        )
        folders = [out] if out else sorted(stored, key=lambda folder: (folder / MANIFEST).exists())
        for folder in (folder for folder in folders if (folder / CONFIG).exists()):
            values = _read_run(folder)
            if not out and asked.get("arch", values.get("arch")) != values.get("arch"):
                continue
            if not out and asked and not _is_known(values.get("arch", "cnic")):
                continue  # Settings without that run's --arch are not a repeat of its command.
            _require_known(values.get("arch", "cnic"), stored=True)
            recipe = _complete(values)
            if _complete(merge(values, asked)) == recipe:
                return recipe, folder
            if out:
                raise UsageError(
                    f"{out} was started with other settings; resume it with --out alone"
                )
    # A run that was killed before it wrote anything resumes by starting.
    recipe = _complete(_with_defaults(asked))
    if out is None:
        names = (recipe.name if n == 1 else f"{recipe.name}-{n}" for n in itertools.count(1))
        out = next(RUNS / name for name in names if not (RUNS / name).exists())
    elif out.exists() and (not out.is_dir() or any(out.glob("[!.]*"))):
        raise ZhcapError(
            f"{out} is not empty; choose another --out, or continue a run with --resume"
        )
    return recipe, out


def write_run(folder: Path, recipe: Recipe) -> None:
    if not (folder / CONFIG).exists():
        write_bytes(folder / CONFIG, f"format: {VERSION}\n".encode() + msgspec.yaml.encode(recipe))


def read_base(folder: Path) -> CaptionerManifest:
    """The model that `init` names."""
    base = read_manifest(folder)
    if not isinstance(base, CaptionerManifest) or base.keyword_encoder:
        raise UsageError("--init needs a captioner with the linear keyword head; train this afresh")
    return base


def run_format(folder: Path) -> int:
    return _read_run(folder).get("format", VERSION) if (folder / CONFIG).exists() else VERSION


def _read_run(folder: Path) -> dict[str, Any]:
    values = read_settings(folder / CONFIG)
    if values.get("format", VERSION) not in range(1, VERSION + 1):
        raise ZhcapError(f"{folder} was started by a newer zhcap; upgrade to resume it")
    values = stored_recipe(values)
    # Earlier runs list settings for rewriting captions, which nothing reads now.
    if isinstance(stored := values.get("open_vocabulary"), dict):
        kept = OpenVocabularySettings.__struct_fields__
        values["open_vocabulary"] = {key: stored[key] for key in kept if key in stored}
    return values


def _with_defaults(asked: dict[str, Any]) -> dict[str, Any]:
    """An architecture's defaults are the recipe of its name; under `init`, the model's own."""
    self_critical = isinstance(asked.get("scst"), dict) and asked["scst"].get("enabled")
    if not asked.get("init"):
        if self_critical:
            raise UsageError("--scst improves a trained model; name one with --init")
        arch = asked.get("arch", Recipe().arch)
        defaults = _default_recipe(arch)
        return merge(_shipped(defaults) | {"name": "", "arch": arch} if defaults else {}, asked)
    base = read_base(folder := model_folder(asked["init"]))
    _require_known(base.arch, stored=True)
    encoder = base.encoder.shipped_name or base.encoder.source
    fixed = {"arch": base.arch, "tokenizer": base.tokenizer, "encoder": encoder}
    for key, value in fixed.items():
        if asked.get(key, value) != value:
            raise UsageError(f"{asked['init']} has the {key} {value}; drop --{key} to fine-tune it")
    inherited = {
        **fixed,
        "decoder": stored_decoder(base.arch, base.decoder),
        "members": base.members,
    }
    for key in ("open_vocabulary", "regions", "tagger"):
        inherited[key] = msgspec.to_builtins(getattr(base, key) or {})
    if self_critical:  # A further stage of the same run, on the same data unless told otherwise.
        kept = "search", "precision", "consensus"
        inherited |= msgspec.to_builtins({key: getattr(base, key) for key in kept})
        if not asked.get("data") and (data := training_data(folder)):
            source = msgspec.structs.asdict(data)
            inherited |= {"data": source.pop("path"), **source}
    stage, suffix = ("self-critical", "scst") if self_critical else ("fine-tune", "tuned")
    special = (f"{arch}-{stage}" for arch in shipped_ancestors(base.arch))
    stage = next((name for name in special if name in shipped_recipes()), stage)
    return merge(merge(inherited, _shipped(stage)), {"name": f"{base.name}-{suffix}", **asked})


def _default_recipe(arch: object) -> str | None:
    """A custom decoder takes that of the shipped one that it subclasses, or the region models'."""
    if not (isinstance(arch, str) and arch in DECODERS):
        return MATCHER if arch == MATCHER else None
    names = [*shipped_ancestors(arch), *["regions"] * DECODERS[arch].reads_regions]
    return next((name for name in names if name in shipped_recipes()), None)


def _is_known(arch: object) -> bool:
    return arch in (*DECODERS, MATCHER)


def _require_known(arch: object, stored: bool) -> None:
    if _is_known(arch):
        return
    if stored or ":" in str(arch) or str(arch).endswith(".py"):
        raise UsageError(
            f"the decoder {arch!r} is not one of zhcap's, and no model, run or recipe can make "
            "zhcap run code; if you trust it, name its code with --arch FILE.py:CLASS"
        )
    raise UsageError(
        f"unknown architecture '{arch}'; use one of {', '.join([*DECODERS, MATCHER])}, "
        "or name your own with --arch FILE.py:CLASS"
    )


def _shipped(name: str) -> dict[str, Any]:
    return read_recipe(shipped_recipes()[name])


def _check(recipe: Recipe) -> None:
    _require_known(recipe.arch, stored=False)
    get_tokenizer(recipe.tokenizer)
    if recipe.keywords.head == "linear" and (recipe.keywords.encoder or recipe.keywords.finetune):
        raise UsageError("keywords.encoder and keywords.finetune need keywords.head=conv")
    if recipe.arch == MATCHER and recipe.decoder:
        raise UsageError("a matcher has no decoder or fusion; its settings start with 'matcher.'")
    if recipe.arch != MATCHER and DECODERS[recipe.arch].copies_keywords:
        if recipe.regions.source != "grid" or recipe.keywords.head != "linear":
            raise UsageError(f"{recipe.arch} has a tagger of its own, which reads a grid of cells")
    elif not _reads_regions(recipe) and recipe.regions != RegionSettings():
        raise UsageError(f"{recipe.arch} reads no regions; choose another --arch")
    if recipe.members and (
        recipe.arch == MATCHER
        or DECODERS[recipe.arch].copies_keywords
        or recipe.keywords.head != "linear"
        or recipe.open_vocabulary.enabled
    ):
        raise UsageError(
            "an ensemble's members need the linear keyword head and no open vocabulary; "
            "train them one by one, and repeat --model"
        )
    if (recipe.regions.source == "imported") != bool(recipe.regions.path):
        raise UsageError("imported features need both regions.source=imported and regions.path")


def _reads_regions(recipe: Recipe) -> bool:
    return recipe.arch == MATCHER or DECODERS[recipe.arch].reads_regions


def _complete(values: Mapping[str, Any]) -> Recipe:
    """Check the values, fill in the defaults, and make paths good from any working folder."""
    values = {key: value for key, value in values.items() if key != "format"}
    recipe = parse(merge(msgspec.to_builtins(Recipe()), values), Recipe)
    _check(recipe)
    if recipe.arch != MATCHER:
        kind = DECODERS[recipe.arch].settings_type
        recipe.decoder = msgspec.to_builtins(parse(recipe.decoder, kind, "decoder."))
        for member in recipe.members:
            parse(recipe.decoder | member, kind, "members.")
    if path := recipe.regions.path:
        recipe.regions = msgspec.structs.replace(recipe.regions, path=str(Path(path).resolve()))
    if recipe.data or not recipe.sentences:
        recipe.data = str(Path(recipe.data or default_data()).resolve())
    recipe.images = recipe.images and str(Path(recipe.images).resolve())
    recipe.sentences = [str(Path(file).resolve()) for file in recipe.sentences]
    fusion = "ensemble" if recipe.members else recipe.decoder.get("fusion", "")
    parts = [
        recipe.arch,
        "" if fusion == "visual" and _reads_regions(recipe) else fusion,
        "imported" if recipe.regions.path else Path(recipe.encoder).name,
    ]
    recipe.name = re.sub(r"[^\w.-]", "-", recipe.name or "-".join(filter(None, parts)))
    return recipe
