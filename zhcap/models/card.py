"""A model's card: README.md in its folder, as the Hugging Face hub shows it."""

import re
from collections.abc import Sequence
from pathlib import Path

from zhcap.common.files import write_bytes
from zhcap.common.text_files import read_text
from zhcap.errors import ModelError, UsageError
from zhcap.models.training_data import CONFIG

CARD = "README.md"
_END = "<!-- end of scores -->"


def scores_section(testset: str, body: str) -> str:
    """Fenced by comments, so that it can be replaced and the user's own text stay."""
    return f"{_start(testset)}\n{body.strip()}\n{_END}"


def require_own_card(folders: Sequence[Path]) -> None:
    """The built-in model's card belongs to the package, and a hub model's to its cache."""
    if len(folders) > 1 or not (folders[0] / CONFIG).is_file():
        raise UsageError("--card needs one model, in the run folder where it was trained")
    if not (folders[0] / CARD).is_file():
        raise ModelError(
            f"{folders[0]} has no {CARD}; write one with: zhcap train --resume --out {folders[0]}"
        )


def record_scores(folder: Path, testset: str, body: str) -> None:
    """Replace this test set's scores, or add them after the others."""
    text, section = read_text(folder / CARD), scores_section(testset, body)
    if old := re.search(f"{re.escape(_start(testset))}.*?{_END}", text, re.DOTALL):
        text = text[: old.start()] + section + text[old.end() :]
    else:
        place = text.rindex(_END) + len(_END) if _END in text else len(text.rstrip())
        text = f"{text[:place]}\n\n{section}{text[place:]}"
    write_bytes(folder / CARD, text.encode())


def _start(testset: str) -> str:
    return "<!-- scores: {} -->".format(re.sub(r"[^\w.]+", "-", testset))
