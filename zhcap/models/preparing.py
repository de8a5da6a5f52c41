"""Get everything that some models need, for use offline."""

from collections.abc import Sequence
from pathlib import Path

from zhcap.common.files import StrPath, cache_dir
from zhcap.encoders.devices import pick_device
from zhcap.encoders.offline import named_encoder, prepare_encoder
from zhcap.encoders.text_tower import open_text_tower
from zhcap.models.locate import default_model, model_folder
from zhcap.models.manifest import MatcherManifest, read_manifest
from zhcap.specs import SIGLIP2, EncoderSpec, Precision, check_precision


def prepare(
    models: Sequence[StrPath],
    encoders: Sequence[str],
    search: bool,
    device: str,
    precision: Precision | None,
) -> Path:
    check_precision(precision)
    device = pick_device(device)
    wanted: list[tuple[EncoderSpec | None, Precision]] = []
    for model in models or dict.fromkeys([default_model(), "builtin"]):
        manifest = read_manifest(model_folder(model))
        specs = [spec.encoder for spec in manifest.feature_specs if spec]
        words = manifest.word_encoder if isinstance(manifest, MatcherManifest) else None
        wanted += [(spec, manifest.precision) for spec in (*specs, manifest.detector, words)]
    wanted += [(named_encoder(name), "int8") for name in encoders]
    wanted += [(SIGLIP2, "int8")] if search else []
    wanted += [(spec, precision) for spec, _ in wanted if precision]
    for spec, own_precision in dict.fromkeys(wanted):
        if spec:
            prepare_encoder(spec, own_precision, device)
    if search:
        open_text_tower(device).prepare()
    return cache_dir("encoders").parent
