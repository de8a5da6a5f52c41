"""Where a run's own data lies. The run folder knows; a model that was passed on does not."""

from pathlib import Path

import msgspec

from zhcap.config import parse, read_settings
from zhcap.models.manifest import MANIFEST

CONFIG = "config.yaml"


class DataSource(msgspec.Struct):
    path: str
    images: str | None = None
    image_column: str | None = None
    caption_column: str | None = None


class _EarlierManifest(msgspec.Struct):
    data: DataSource | None = None  # Formats 1 and 2 kept it in the manifest.


def training_data(folder: Path) -> DataSource | None:
    if earlier := msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_EarlierManifest).data:
        return earlier
    recipe = read_settings(folder / CONFIG) if (folder / CONFIG).is_file() else {}
    if not recipe.get("data"):
        return None
    details = {key: recipe.get(key) for key in DataSource.__struct_fields__}
    return parse(details | {"path": recipe["data"]}, DataSource)
