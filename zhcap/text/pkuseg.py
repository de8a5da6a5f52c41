"""Find and load pkuseg's model: the folder in ZHCAP_PKUSEG_MODEL, or its own download."""

import io
import os
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from zhcap.common.files import file_digest
from zhcap.common.progress import log
from zhcap.errors import DownloadError, ModelError, first_line, require_extra

_SETTING = "ZHCAP_PKUSEG_MODEL"
# A pickle runs code as it loads, so only the published default model's is accepted.
_DEFAULT_PICKLE = "265dcf5534a11d6429776f7e7450a9eef8e075b1a4bedb82ef996994d9c721ac"


def cut(text: str) -> list[str]:
    words: list[str] = _load(os.environ.get(_SETTING)).cut(text)
    return words


def model_name() -> str:
    folder = os.environ.get(_SETTING)
    return _identify(Path(folder)) if folder else "mixed"


@cache
def _identify(folder: Path) -> str:
    if (folder / "weights.npz").is_file():
        if (folder / "features.msgpack").is_file():
            return file_digest(folder / "weights.npz")[:8]
        if (pickle := folder / "features.pkl").is_file() and file_digest(pickle) == _DEFAULT_PICKLE:
            return "default"
    raise ModelError(
        f"{folder} is not a pkuseg model that is safe to load; point {_SETTING} at pkuseg 0.0.25's "
        "default model, or at a folder with weights.npz and features.msgpack"
    )


@cache
def _load(folder: str | None) -> Any:
    require_extra("pkuseg", "The pkuseg tokenizer", "spacy_pkuseg")
    import spacy_pkuseg

    log.info("Loading pkuseg's %s model; the first use may download it.", model_name())
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            return spacy_pkuseg.pkuseg(os.path.abspath(folder) if folder else "mixed")
    except (OSError, RuntimeError) as error:
        raise DownloadError(
            f"could not get pkuseg's model ({first_line(error)}); "
            f"check the connection to GitHub, or set {_SETTING} to a folder that holds it"
        ) from error
