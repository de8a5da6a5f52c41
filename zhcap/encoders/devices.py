"""Choose where to compute, without paying for torch on a machine that has no GPU."""

import platform
import re
import shutil
from importlib.util import find_spec

from zhcap.errors import UsageError, require_extra


def pick_device(name: str = "auto", training: bool = False) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UsageError(f"unknown device '{name}'; use auto, cpu, cuda, cuda:N or mps")
    if name == "cpu" or (name == "auto" and not (find_spec("torch") and _may_have_gpu(training))):
        return "cpu"
    require_extra("train", f"--device {name}", "torch")
    from zhcap.networks.devices import accelerators

    present = accelerators()
    if name == "auto":
        return present[0] if present else "cpu"
    if name not in present:
        raise UsageError(f"this machine has no {name} device that torch can use; try --device cpu")
    return name


def _may_have_gpu(training: bool) -> bool:
    """Every recent Mac has a GPU, but a few photos are done on its CPU before torch has loaded."""
    apple_silicon = platform.system() == "Darwin" and platform.machine() == "arm64"
    return (apple_silicon and training) or any(map(shutil.which, ("nvidia-smi", "rocm-smi")))
