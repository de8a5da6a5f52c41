"""Open a captioner's folder as the kind of model that it holds."""

from pathlib import Path

from zhcap.common.files import StrPath
from zhcap.errors import ModelError
from zhcap.keywords.concept_table import read_own_words
from zhcap.models.copying import CopyingModel
from zhcap.models.manifest import MatcherManifest, read_manifest
from zhcap.models.model import Model


def load_model(folder: Path, vocabulary: StrPath | None = None) -> Model:
    manifest = read_manifest(folder)
    if isinstance(manifest, MatcherManifest):
        raise ModelError(f"{folder} is a matcher; use it with: zhcap search --matcher")
    own_words = read_own_words(Path(vocabulary)) if vocabulary else []
    return (CopyingModel if manifest.tagger else Model)(folder, manifest, own_words)
