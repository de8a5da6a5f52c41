"""A decoder in the user's own code, which only an explicit `--arch` may import.

Runs and models store the class's bare name. So nothing in a folder says where code lies, and a
name found there is never imported.
"""

import importlib
import importlib.util
import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType

import torch

from zhcap.config import Settings
from zhcap.decoders import DECODERS
from zhcap.decoders.base import Decoder, Inputs
from zhcap.errors import UsageError, first_line

_SHIPPED = frozenset(DECODERS)


def register(arch: object, reserved: str) -> object:
    """Add FILE.py, FILE.py:Class, package.module:Class or a class to `DECODERS`; give its name.

    Any other value is returned as it is. `reserved` is a further name that no class may take.
    """
    if isinstance(arch, str) and (":" in arch or arch.endswith(".py")):
        source, _, name = (arch, "", "") if arch.endswith(".py") else arch.rpartition(":")
        arch = _find_class(_import(source), source, name)
    if not isinstance(arch, type):
        return arch
    name = arch.__name__
    if not issubclass(arch, Decoder):
        raise UsageError(f"{name} is no decoder; subclass zhcap.decoders.base.Decoder")
    if lacking := sorted(arch.__abstractmethods__):
        raise UsageError(f"{name} lacks the methods {', '.join(lacking)}; define them")
    settings = getattr(arch, "settings_type", None)
    if not (isinstance(settings, type) and issubclass(settings, Settings)):
        raise UsageError(f"{name} needs a settings_type, which subclasses zhcap.config.Settings")
    if name in (*_SHIPPED, reserved):
        raise UsageError(f"zhcap has an architecture named {name}; rename your class")
    DECODERS[name] = arch
    return name


def is_custom(arch: str) -> bool:
    return arch not in _SHIPPED


def shipped_ancestors(arch: str) -> list[str]:
    """The shipped architectures that this one is or subclasses, the nearest first."""
    names = {DECODERS[name]: name for name in _SHIPPED}
    return [names[kind] for kind in DECODERS[arch].__mro__ if kind in names]


def check_stepping(decoder: Decoder, photos: Inputs) -> None:
    """Training uses `forward` and captioning `step`. A slip would show only as bad captions."""
    was_training, name = decoder.training, type(decoder).__name__
    decoder.cpu().eval()
    with torch.no_grad():
        memory = decoder.encode(Inputs(*(None if p is None else p.cpu() for p in photos)))  # type: ignore[arg-type]
        words = torch.arange(3).repeat(len(photos.pooled), 1)
        state, stepped = decoder.begin(memory), []
        for word in words.T:
            logits, state = decoder.step(word, memory, state)
            stepped.append(logits)
        whole = decoder(words, memory, torch.ones_like(words, dtype=torch.bool))
    decoder.train(was_training)
    steps = torch.stack(stepped, 1).flatten(0, 1)
    if whole.shape != steps.shape or not torch.allclose(
        whole.log_softmax(-1), steps.log_softmax(-1), atol=1e-2
    ):
        raise UsageError(
            f"{name}.step and {name}.forward give different logits for the same words; "
            "docs/adding-a-decoder.md has what they must do"
        )


def _import(source: str) -> ModuleType:
    file = Path(source).expanduser().resolve() if source.endswith(".py") else None
    if file and not file.is_file():
        raise UsageError(f"there is no file {source}; check --arch")
    # Last on the path, so that the user's modules are found but hide no installed ones.
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        return _run_file(file) if file else importlib.import_module(source)
    except Exception as error:  # The user's code may raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if frame.filename.startswith(folder)]
        place = f" at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
        raise UsageError(
            f"cannot import {source} ({type(error).__name__}{place}: {first_line(error)}); "
            "correct it, or --arch"
        ) from error


def _run_file(file: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"zhcap_custom_{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _find_class(module: ModuleType, source: str, name: str) -> type:
    classes = dict(inspect.getmembers(module, inspect.isclass))
    own = {
        key: kind
        for key, kind in classes.items()
        if issubclass(kind, Decoder) and kind.__module__ == module.__name__
    }
    if name in classes:
        return classes[name]
    if not name and len(own) == 1:
        return own.popitem()[1]
    if not own:
        raise UsageError(f"{source} defines no {name or 'decoder'}; see docs/adding-a-decoder.md")
    raise UsageError(f"name a decoder of {source}: --arch {source}:{f' or {source}:'.join(own)}")
