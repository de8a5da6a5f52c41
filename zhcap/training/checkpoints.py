"""Everything that a stage of training needs in order to go on, in one atomic file."""

from collections import defaultdict
from pathlib import Path

import msgspec
import safetensors.torch
import torch
from torch import Tensor, nn

from zhcap.common.files import write_bytes
from zhcap.errors import ModelError

VERSION = 1


class Epoch(msgspec.Struct):
    epoch: int
    step: int
    train_loss: float
    val_loss: float


class _Position(msgspec.Struct):
    version: int = VERSION
    step: int = 0
    loss_sum: float = 0.0
    history: list[Epoch] = []


class Checkpoint:
    def __init__(
        self, path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, writes: bool
    ) -> None:
        self._path, self._network, self._optimizer, self._writes = path, network, optimizer, writes
        self._position = _Position()
        self.best: dict[str, Tensor] = {}
        if path.exists():
            try:
                self._load()
            except (safetensors.SafetensorError, msgspec.DecodeError) as error:
                raise ModelError(f"{path} is damaged; delete it to repeat its stage") from error

    @property
    def step(self) -> int:
        return self._position.step

    @property
    def history(self) -> list[Epoch]:
        return self._position.history

    @property
    def stale(self) -> int:
        """Epochs since the best one."""
        losses = [epoch.val_loss for epoch in self.history]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    def end_step(self, loss: float) -> None:
        self._position.step += 1
        self._position.loss_sum += loss

    def end_epoch(self, steps: int, val_loss: float) -> None:
        train_loss, self._position.loss_sum = self._position.loss_sum / steps, 0.0
        self.history.append(Epoch(len(self.history) + 1, self.step, train_loss, val_loss))
        if not self.stale:
            self.best = {name: value.clone() for name, value in self._network.state_dict().items()}
        self.save()

    def save(self) -> None:
        if not self._writes:
            return
        groups = {"current": self._network.state_dict(), "best": self.best}
        groups |= {
            str(index): state for index, state in self._optimizer.state_dict()["state"].items()
        }
        tensors = {
            f"{group}/{name}": value.cpu().contiguous()
            for group, values in groups.items()
            for name, value in values.items()
            if value is not None
        }
        position = {"position": msgspec.json.encode(self._position).decode()}
        write_bytes(self._path, safetensors.torch.save(tensors, position))

    def _load(self) -> None:
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        with safetensors.safe_open(self._path, "pt") as stored:
            self._position = msgspec.json.decode(stored.metadata()["position"], type=_Position)
            for key in stored.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                groups[group][name] = stored.get_tensor(key).clone()
        if self._position.version > VERSION:
            raise ModelError(f"{self._path} was written by a newer zhcap; upgrade to resume it")
        weights = groups.pop("current")
        if _shapes(weights) != _shapes(self._network.state_dict()):
            raise ModelError(f"{self._path} was trained on other data; start a new run")
        self._network.load_state_dict(weights)
        self.best = groups.pop("best", {})
        state = {int(index): values for index, values in groups.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in weights.items()}
