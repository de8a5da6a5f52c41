"""Run folders: settling the recipe, choosing the folder, and never overwriting one."""

import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from zhcap.config import Recipe, merge, parse, read_recipe, read_settings
from zhcap.datasets.dataset import default_data
from zhcap.decoders import decoder_type
from zhcap.errors import UsageError, ZhcapError
from zhcap.files import StrPath, write_bytes
from zhcap.models.locate import RUNS, model_folder
from zhcap.models.manifest import MANIFEST, read_manifest
from zhcap.text.tokenizers import get_tokenizer

CONFIG = "config.yaml"
VERSION = 1


def plan_run(
    config: StrPath | None, changes: Mapping[str, Any], out: Path | None, resume: bool
) -> tuple[Recipe, Path]:
    asked = merge(read_recipe(config) if config else {}, changes)
    if resume:
        stored = (
            p.parent for p in sorted(RUNS.glob(f"*/{CONFIG}"), key=lambda p: -p.stat().st_mtime)
        )
        folders = [out] if out else sorted(stored, key=lambda folder: (folder / MANIFEST).exists())
        for folder in (folder for folder in folders if (folder / CONFIG).exists()):
            values = _read_run(folder)
            recipe = _complete(values)
            if _complete(merge(values, asked)) == recipe:
                return recipe, folder
            if out:
                raise UsageError(
                    f"{out} was started with other settings; resume it with --out alone"
                )
    # A run that was killed before it wrote anything resumes by starting.
    recipe = _complete(_with_starting_model(asked))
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


def _read_run(folder: Path) -> dict[str, Any]:
    values = read_settings(folder / CONFIG)
    if values.get("format", VERSION) != VERSION:
        raise ZhcapError(f"{folder} was started by a newer zhcap; upgrade to resume it")
    return values


def _with_starting_model(asked: dict[str, Any]) -> dict[str, Any]:
    """With `init`, that model fixes the architecture and `fine-tune` gives the defaults."""
    if not asked.get("init"):
        return asked
    base = read_manifest(model_folder(asked["init"]))
    if base.keyword_encoder:
        raise UsageError("--init needs a model with the linear keyword head; train this one afresh")
    encoder = base.encoder.shipped_name or base.encoder.source
    fixed = {"arch": base.arch, "tokenizer": base.tokenizer, "encoder": encoder}
    for key, value in fixed.items():
        if asked.get(key, value) != value:
            raise UsageError(f"{asked['init']} has the {key} {value}; drop --{key} to fine-tune it")
    inherited = {**fixed, "decoder": base.decoder}
    inherited["open_vocabulary"] = msgspec.to_builtins(base.open_vocabulary or {})
    return merge(
        merge(inherited, read_recipe("fine-tune")), {"name": f"{base.name}-tuned", **asked}
    )


def _complete(values: Mapping[str, Any]) -> Recipe:
    """Check the values, fill in the defaults, and make paths good from any working folder."""
    values = {key: value for key, value in values.items() if key != "format"}
    recipe = parse(merge(msgspec.to_builtins(Recipe()), values), Recipe)
    settings = parse(recipe.decoder, decoder_type(recipe.arch).settings_type, "decoder.")
    recipe.decoder = msgspec.to_builtins(settings)
    get_tokenizer(recipe.tokenizer)
    if recipe.keywords.head == "linear" and (recipe.keywords.encoder or recipe.keywords.finetune):
        raise UsageError("keywords.encoder and keywords.finetune need keywords.head=conv")
    if recipe.data or not recipe.sentences:
        recipe.data = str(Path(recipe.data or default_data()).resolve())
    recipe.images = recipe.images and str(Path(recipe.images).resolve())
    recipe.sentences = [str(Path(file).resolve()) for file in recipe.sentences]
    parts = [recipe.arch, recipe.decoder.get("fusion", ""), Path(recipe.encoder).name]
    recipe.name = re.sub(r"[^\w.-]", "-", recipe.name or "-".join(filter(None, parts)))
    return recipe
