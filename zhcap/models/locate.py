"""Turn `--model` into a folder."""

import os
import re
from pathlib import Path

from zhcap.common import hub
from zhcap.common.files import ASSETS, StrPath, write_bytes
from zhcap.errors import ModelError

RUNS = Path("runs")
_LAST_TRAINED = RUNS / "last-trained.txt"


def default_model() -> str:
    if named := os.environ.get("ZHCAP_MODEL"):
        return named
    if (
        _LAST_TRAINED.is_file()
        and (last := Path(os.fsdecode(_LAST_TRAINED.read_bytes().strip()))).is_dir()
    ):
        return str(last)
    return "builtin"


def remember_trained(folder: Path) -> None:
    write_bytes(_LAST_TRAINED, os.fsencode(folder))


def model_folder(model: StrPath) -> Path:
    if model == "builtin":
        return ASSETS / "builtin"
    path = Path(model)
    if path.exists():
        return path
    # A slip in a local path must not go out as a request to the hub.
    is_local = path.parent == RUNS or path.parent.is_dir() or isinstance(model, Path)
    if not is_local and re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(model), re.ASCII):
        return hub.fetch(str(model), ["*.json", "*.safetensors", "*.onnx"])
    raise ModelError(f"there is no model at {model}; give a run folder, a hub name or 'builtin'")
