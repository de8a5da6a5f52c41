"""An encoder's identity and preprocessing, which travel with every model that uses it."""

import hashlib
from typing import Literal

import msgspec

from zhcap.errors import UsageError

Precision = Literal["int8", "float32"]
View = Literal["pooled", "cells"]
MOST_TOKENS = 48  # Of a sentence that a matcher reads.


def check_precision(precision: str | None) -> None:
    if precision not in (None, "int8", "float32"):
        raise UsageError(f"unknown precision '{precision}'; use int8 or float32")


class EncoderSpec(msgspec.Struct, frozen=True):
    source: str  # A hub name or a folder.
    revision: str  # The hub's commit, or a digest of the folder's files.
    library: Literal["timm", "transformers", "detector", "text", "pixels", "imported"]
    size: int  # A photo's side; or the most tokens of a text, or imported regions of a photo.
    resample: Literal["bilinear", "bicubic"] = "bilinear"
    mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    std: tuple[float, ...] = (0.5, 0.5, 0.5)

    @property
    def shipped_name(self) -> str | None:
        """The name of this encoder's graph in the package, if it has one."""
        return next((name for name, spec in SHIPPED.items() if spec == self), None)

    def fingerprint(self, *details: object) -> str:
        """Changes whenever the features would."""
        identity = msgspec.json.encode([_PIPELINE_VERSION, self, *details])
        return hashlib.sha256(identity).hexdigest()[:20]


# Raise this when photo decoding, a shipped graph or quantisation changes.
_PIPELINE_VERSION = 1

# torchvision's `transform_input` undoes ImageNet's statistics and leaves pixels in [-1, 1].
INCEPTION = EncoderSpec(
    "timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c", "timm", 299, "bicubic"
)
SIGLIP2 = EncoderSpec(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "transformers",
    224,
)
SHIPPED = {"inception": INCEPTION, "siglip2": SIGLIP2}
