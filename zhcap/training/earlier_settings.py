"""Settings that release 0.2.0 lacked, with the values that give its behaviour.

A stored run or model lists every setting that it knew, so one that it omits is younger than it.
"""

from collections.abc import Mapping
from typing import Any

from zhcap.config import merge

_DECODERS: dict[str, dict[str, Any]] = {"cnic": {"balanced": False}, "mled": {"balanced": False}}


def stored_decoder(arch: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return merge(_DECODERS.get(arch, {}), settings)


def stored_recipe(values: Mapping[str, Any]) -> dict[str, Any]:
    """A run's config.yaml, whether it is resumed or serves as a `--config`."""
    decoder = values.get("decoder")
    if not isinstance(decoder, dict):
        return dict(values)
    return {**values, "decoder": stored_decoder(str(values.get("arch")), decoder)}
