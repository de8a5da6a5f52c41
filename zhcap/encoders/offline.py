"""Download and prepare encoders ahead of their use."""

from zhcap.encoders.graphs import prepared_graph
from zhcap.encoders.image import Encoder
from zhcap.errors import require_extra
from zhcap.pretrained import CHECKPOINTS, KEPT_PARTS, tower_tensors
from zhcap.specs import SHIPPED, EncoderSpec, Precision


def prepare_encoder(spec: EncoderSpec, precision: Precision, device: str) -> None:
    if spec.library in ("pixels", "imported"):
        return
    if spec in CHECKPOINTS:
        CHECKPOINTS[spec].repair()
        CHECKPOINTS[spec].keep("header", *KEPT_PARTS.get((spec, "image"), []))
        if device != "cpu":  # torch reads the weights as they were published.
            tower_tensors(spec, "image")
    elif spec.library == "text" or device != "cpu":
        require_extra("train", f"Preparing {spec.source}", "torch", "timm", "transformers")
        from zhcap.networks.backbones import model_files

        model_files(spec)
    if spec.library != "text":
        prepared_graph(spec, Encoder(spec, precision).precision)


def named_encoder(name: str) -> EncoderSpec:
    """As `zhcap train --encoder` takes it."""
    if name in SHIPPED:
        return SHIPPED[name]
    require_extra("train", f"Preparing {name}", "torch", "timm", "transformers")
    from zhcap.networks.backbones import resolve_encoder

    return resolve_encoder(name)
