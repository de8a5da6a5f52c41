"""Everything that a stage of training needs in order to go on, in one atomic file."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import msgspec
import safetensors.torch
import torch
from torch import Tensor, nn

from zhcap.common.files import write_bytes
from zhcap.errors import ModelError

VERSION = 2  # Version 1 had no epoch 0, reward or averaged weights.


class Epoch(msgspec.Struct):
    epoch: int  # 0 is a stage's starting weights, where they are a trained model's.
    step: int
    train_loss: float | None
    val_loss: float
    train_reward: float | None = None


class _Position(msgspec.Struct):
    version: int = VERSION
    step: int = 0
    loss_sum: float = 0.0
    reward_sum: float | None = None
    history: list[Epoch] = []


class Checkpoint:
    def __init__(
        self, path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, writes: bool
    ) -> None:
        self._path, self._network, self._optimizer, self._writes = path, network, optimizer, writes
        self._position = _Position()
        self.best: dict[str, Tensor] = {}
        self.average: dict[str, Tensor] = {}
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
        """Epochs since the best trained one. A stage often gets worse than its start at first."""
        losses = [epoch.val_loss for epoch in self.history if epoch.epoch]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    def end_step(self, loss: float, reward: float | None) -> None:
        position = self._position
        position.step += 1
        position.loss_sum += loss
        if reward is not None:
            position.reward_sum = (position.reward_sum or 0) + reward

    def update_average(self, span: float) -> None:
        """An exponential moving average of the weights, over about `span` steps."""
        for name, weight in self._network.named_parameters():
            mean = self.average.get(name, weight.detach()).to(weight.device)
            self.average[name] = mean.lerp(weight.detach(), 1 / max(1, min(span, self.step)))

    def end_epoch(self, steps: int, validate: Callable[[], float]) -> None:
        """Validate the averaged weights if there are any, and keep them if they are the best."""
        position, current = self._position, self._weights()
        self._network.load_state_dict(current | self.average)
        val_loss = validate()
        if all(val_loss < epoch.val_loss for epoch in self.history):
            self.best = self._weights()
        self._network.load_state_dict(current)
        loss = position.loss_sum / steps if self.step else None
        reward = position.reward_sum and position.reward_sum / steps
        self.history.append(Epoch(self.step // steps, self.step, loss, val_loss, reward))
        position.loss_sum, position.reward_sum = 0.0, None
        self.save()

    def _weights(self) -> dict[str, Tensor]:
        return {name: value.clone() for name, value in self._network.state_dict().items()}

    def save(self) -> None:
        if not self._writes:
            return
        groups = {"current": self._network.state_dict(), "best": self.best, "average": self.average}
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
        self._position.version = VERSION
        self.best, self.average = groups.pop("best", {}), groups.pop("average", {})
        state = {int(index): values for index, values in groups.items()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: value.shape for name, value in weights.items()}
