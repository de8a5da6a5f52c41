"""The processes of one training job: a single one, or those that torchrun started."""

import logging
import os
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from accelerate.utils import broadcast_object_list

from zhcap.common.parallel import ProcessGroup, cores
from zhcap.common.progress import log
from zhcap.encoders.devices import pick_device
from zhcap.errors import ZhcapError

T = TypeVar("T")


class Processes:
    def __init__(self, device: str) -> None:
        device = pick_device(device, training=True)
        # torch counts the machine's cores, whatever the container may use of them.
        torch.set_num_threads(min(torch.get_num_threads(), cores()))
        if "LOCAL_RANK" not in os.environ:
            # Accelerate remembers its device for the life of the process.
            AcceleratorState._reset_state(reset_partial_state=True)
            os.environ["ACCELERATE_TORCH_DEVICE"] = device
        self.accelerator = Accelerator(cpu=device == "cpu")
        self.device = self.accelerator.device
        self.place = "cpu" if self.device.type == "cpu" else str(self.device)  # For encoders.
        self.is_main = self.accelerator.is_main_process
        rank, size = self.accelerator.process_index, self.accelerator.num_processes
        self.process_group = ProcessGroup(rank, size, self.accelerator.wait_for_everyone)
        if not self.is_main:
            log.setLevel(logging.ERROR)

    def agree(self, decide: Callable[[], T]) -> T:
        """Run on the main process alone, and broadcast its result or its error."""
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome = [decide()]
            except ZhcapError as error:
                outcome = [error]
        result: T = broadcast_object_list(outcome)[0]
        if isinstance(result, ZhcapError):
            raise result
        return result
