"""The one training loop, for captioners, keywords and matchers, on one process or many."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from zhcap.common import progress
from zhcap.common.arrays import Array
from zhcap.config import Schedule
from zhcap.errors import UsageError
from zhcap.training.checkpoints import Checkpoint, Epoch

_SAVE_SECONDS = 180
_LEAST_STEPS = 40  # In an epoch: a small data set gets smaller batches.


class Objective(nn.Module, ABC):
    """A network with its data. Items, such as photos, are named by number."""

    network: nn.Module
    epoch = 0  # The loop keeps this up to date.
    # Whether each process is given the whole of a batch, and returns its own part of the loss.
    splits_batches = False
    reward: float | None = None  # The last batch's, summed over its items, if it has one.

    @abstractmethod
    def forward(self, items: Array) -> Tensor:
        """The summed loss of these items."""

    def weight(self, items: Array) -> int:
        """The divisor that turns the summed loss into a mean."""
        return len(items)

    def describe(self, loss: float) -> str:
        """A validation loss in words, if it is worth a line in the log."""
        return ""


def fit(
    objective: Objective,
    train: Array,
    val: Array,
    schedule: Schedule,
    seed: int,
    accelerator: Accelerator,
    path: Path,
    report: Callable[[list[Epoch]], None] = lambda history: None,
    is_trained: bool = False,
) -> list[Epoch]:
    """Train, going on from the checkpoint at `path` if any, and end on the best epoch's weights.

    If the network `is_trained` already, its starting weights compete too, as epoch 0.

    All randomness is a function of the seed and the step's number, so a checkpoint needs no
    generator state, and a resumed run repeats an unbroken one exactly.
    """
    processes = accelerator.num_processes
    batch_size = max(min(schedule.batch_size, max(4, len(train) // _LEAST_STEPS)), processes)
    steps = max(1, len(train) // batch_size)
    if len(train) < processes:
        raise UsageError(f"{len(train)} photos are too few for {processes} processes; use fewer")
    shared = accelerator.prepare_model(objective)
    optimizer = _optimizer(objective.network, schedule, accelerator.device)
    checkpoint = Checkpoint(path, objective.network, optimizer, accelerator.is_main_process)
    accelerator.wait_for_everyone()
    mixed = schedule.mixed_precision and has_bfloat16(accelerator.device)

    def end_epoch() -> None:
        _reseed(seed, 0, accelerator.process_index)
        checkpoint.end_epoch(steps, lambda: validate(objective, val, batch_size * 4, accelerator))
        report(checkpoint.history)

    if is_trained and not checkpoint.step and not checkpoint.history:
        end_epoch()
    saved_at = time.monotonic()
    with progress.bar(f"Training {path.stem}", steps * schedule.epochs) as advance:
        advance(checkpoint.step)
        while checkpoint.step < steps * schedule.epochs and checkpoint.stale < schedule.patience:
            epoch, done = divmod(checkpoint.step, steps)
            order = np.random.default_rng([seed, epoch]).permutation(train)
            objective.epoch = epoch
            shared.train()
            for batch in np.array_split(order, steps)[done:]:
                if time.monotonic() - saved_at > _SAVE_SECONDS:
                    checkpoint.save()
                    saved_at = time.monotonic()
                _reseed(seed, 1 + checkpoint.step, accelerator.process_index)
                rate = learning_rate(schedule, checkpoint.step, steps)
                for group in optimizer.param_groups:
                    group["lr"] = rate * (schedule.encoder_rate if group["encoder"] else 1)
                with torch.autocast(accelerator.device.type, torch.bfloat16, enabled=mixed):
                    loss = shared(_own_part(objective, batch, accelerator))
                # Gradients are averaged over processes, and each saw only its part of the batch.
                loss = loss * processes / objective.weight(batch)
                accelerator.backward(loss)
                if schedule.clip_norm:
                    nn.utils.clip_grad_norm_(objective.parameters(), schedule.clip_norm)
                if schedule.clip_value:
                    nn.utils.clip_grad_value_(objective.parameters(), schedule.clip_value)
                optimizer.step()
                optimizer.zero_grad()
                reward = objective.reward
                if reward is not None:
                    reward = float(accelerator.reduce(loss.new_tensor(reward), "sum")) / len(batch)
                checkpoint.end_step(float(accelerator.reduce(loss.detach(), "mean")), reward)
                if schedule.averaging:
                    checkpoint.update_average(schedule.averaging * steps * schedule.epochs)
                advance(1)
            end_epoch()
            saved_at = time.monotonic()
    objective.network.load_state_dict(checkpoint.best)
    objective.eval()
    accelerator.free_memory()
    return checkpoint.history


def _own_part(objective: Objective, items: Array, accelerator: Accelerator) -> Array:
    if objective.splits_batches:
        return items
    return items[accelerator.process_index :: accelerator.num_processes]


def learning_rate(schedule: Schedule, step: int, epoch_steps: int) -> float:
    total = epoch_steps * schedule.epochs
    warm = min(1.0, (step + 1) / max(1.0, schedule.warmup * total))
    if warm < 1 and schedule.warmup_rate:
        return schedule.warmup_rate
    if schedule.halve_every:
        cuts = max(0, step // epoch_steps - schedule.hold) // schedule.halve_every
        return schedule.learning_rate * warm * schedule.cut_to**cuts
    return schedule.learning_rate * warm * (1 - step / total)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware; emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _reseed(*parts: int) -> None:
    seed = int(np.random.SeedSequence(parts).generate_state(1)[0])
    if torch.accelerator.is_available():
        torch.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)  # Many times faster than seeding every backend.


def _optimizer(
    network: nn.Module, schedule: Schedule, device: torch.device
) -> torch.optim.Optimizer:
    weights = {name: w for name, w in network.named_parameters() if w.requires_grad}
    groups = [
        {"params": own, "weight_decay": schedule.weight_decay * matrix, "encoder": encoder}
        for encoder in (False, True)
        for matrix in (True, False)
        if (
            own := [
                w
                for name, w in weights.items()
                if (name.startswith("encoder."), w.ndim > 1) == (encoder, matrix)
            ]
        )
    ]
    if schedule.optimizer == "sgd":
        return torch.optim.SGD(groups, momentum=schedule.momentum)
    return torch.optim.AdamW(
        groups, betas=(schedule.momentum, schedule.second_momentum), fused=device.type != "mps"
    )


def validate(objective: Objective, items: Array, size: int, accelerator: Accelerator) -> float:
    objective.eval()
    share = _own_part(objective, items, accelerator)
    total = torch.zeros((), device=accelerator.device)
    with torch.no_grad():
        for first in range(0, len(share), size):
            total += objective(share[first : first + size])
    loss = float(accelerator.reduce(total, "sum")) / objective.weight(items)
    if not math.isfinite(loss):
        raise UsageError("training diverged; start a new run with a lower learning_rate")
    return loss
