"""The GPUs that torch can use."""

import torch


def accelerators() -> list[str]:
    """Their names for `--device`, the default first."""
    numbered = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return ["cuda", *numbered] if numbered else ["mps"] if torch.mps.is_available() else []
