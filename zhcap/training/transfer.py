"""Start from a trained model whose vocabulary and keywords the new ones extend."""

from pathlib import Path

import safetensors.torch
from torch import nn

from zhcap.config import BridgeSettings
from zhcap.errors import UsageError
from zhcap.networks.bridge import Bridge


def load_bridge(folder: Path, settings: BridgeSettings) -> Bridge:
    stored = safetensors.torch.load_file(folder / "weights.safetensors")
    own = {k.removeprefix("bridge."): v for k, v in stored.items() if k.startswith("bridge.")}
    return Bridge(settings, own)


def inherit_weights(
    network: nn.Module, folder: Path, part: str, grown: set[tuple[int, int]]
) -> None:
    """Copy each tensor into the leading corner of its new self, if it grew as `grown` allows."""
    stored = safetensors.torch.load_file(folder / "weights.safetensors")
    for name, value in network.state_dict().items():
        old = stored.get(f"{part}.{name}")
        if old is None or any(
            a != b and (a, b) not in grown for a, b in zip(old.shape, value.shape, strict=True)
        ):
            raise UsageError(
                f"the {part} settings differ from those of {folder}; drop them, or --init"
            )
        if value.shape[1:] != old.shape[1:]:
            value.zero_()  # New input columns start at zero, so the outputs are unchanged.
        elif value.ndim == 1 and len(value) > len(old):
            value.fill_(float(old.median()))  # A new word starts as rare as a typical old one.
        value[tuple(map(slice, old.shape))] = old
