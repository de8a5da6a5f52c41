"""The public data sets in `data_recipes/`: where they come from and how they lie on disk."""

from pathlib import Path

from zhcap.common.files import recipe_dir
from zhcap.config import Settings, parse, read_settings
from zhcap.errors import UsageError


class Download(Settings):
    file: str
    url: str | None = None
    by_hand: str | None = None  # What to do where a licence rules out a plain download.
    size: int | None = None
    checksum: str | None = None  # "sha256:…" or "md5:…"
    unpack: bool = False


class DataRecipe(Settings):
    name: str
    credit: str
    terms: str
    sources: list[Download]
    captions: dict[str, str]  # Each caption file and its split, or "" where lists give the splits.
    translated: str | None = None


def known_recipes() -> dict[str, DataRecipe]:
    return {
        path.stem: load_recipe(str(path))
        for path in sorted(recipe_dir("data_recipes").glob("*.yaml"))
    }


def load_recipe(name: str) -> DataRecipe:
    """By its name in `data_recipes/`, or by path."""
    path = (
        Path(name) if Path(name).is_file() else recipe_dir("data_recipes") / f"{name.lower()}.yaml"
    )
    if not path.is_file():
        raise UsageError(f"unknown data set '{name}'; use one of {', '.join(known_recipes())}")
    return parse(read_settings(path), DataRecipe)
