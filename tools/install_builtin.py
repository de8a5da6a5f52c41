"""Make a finished run of the `builtin` recipe the model that ships in the package.

    python tools/install_builtin.py RUN

The settings that act only after training are taken afresh from the recipe, so tuning them
needs no new run.
"""

import shutil
import sys
from pathlib import Path

import msgspec

from zhcap.models.locate import model_folder
from zhcap.models.manifest import MANIFEST, read_manifest
from zhcap.training.runs import plan_run


def main(run: Path) -> None:
    manifest, (recipe, _) = read_manifest(run), plan_run("builtin", {}, None, resume=False)
    search = msgspec.structs.replace(recipe.search, max_length=manifest.search.max_length)
    manifest = msgspec.structs.replace(
        manifest, open_vocabulary=recipe.open_vocabulary, search=search
    )
    target = model_folder("builtin")
    target.mkdir(exist_ok=True)
    for name in manifest.checksums:
        shutil.copyfile(run / name, target / name)
    (target / MANIFEST).write_bytes(msgspec.json.encode(manifest))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
