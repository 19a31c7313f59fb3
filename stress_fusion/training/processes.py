"""The processes that train together under ``torchrun``. Without it there is one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn

from stress_fusion.errors import StressFusionError

_CPU = torch.device("cpu")
_TIMEOUT = timedelta(hours=12)
"""The others wait while the first validates and exports."""


@dataclass(frozen=True)
class Processes:
    """This process among the others."""

    device: torch.device = _CPU
    rank: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        """Whether this is the one that validates, reports and writes."""
        return self.rank == 0

    @property
    def share(self) -> slice:
        """The items of a sequence that fall to this process."""
        return slice(self.rank, None, self.count)

    def total(self, tensor: Tensor) -> Tensor:
        """A tensor's sum over the processes."""
        tensor = tensor.detach().clone()
        if self.count > 1:
            distributed.all_reduce(tensor)
        return tensor

    def parallel(self, module: nn.Module) -> nn.Module:
        """A module whose gradients are averaged over the processes."""
        return nn.parallel.DistributedDataParallel(module) if self.count > 1 else module

    def wait(self) -> None:
        """Wait until all have come this far."""
        if self.count > 1:
            distributed.barrier()


@contextmanager
def training_processes(device: str = "auto") -> Iterator[Processes]:
    """Join the others, if ``torchrun`` started this process. ``auto`` is CUDA where there is."""
    if device not in ("auto", "cpu", "cuda"):
        raise StressFusionError(f"Training runs on auto, cpu or cuda, not on '{device}'.")
    gpus = 0 if device == "cpu" else torch.cuda.device_count()
    if device == "cuda" and not gpus:
        raise StressFusionError("torch finds no CUDA device here. Leave out --device.")
    where = _CPU
    if gpus:
        where = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % gpus)
        torch.cuda.set_device(where)
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield Processes(where)
        return
    one_gpu_each = gpus >= int(os.environ["LOCAL_WORLD_SIZE"])
    distributed.init_process_group("nccl" if one_gpu_each else "gloo", timeout=_TIMEOUT)
    try:
        yield Processes(where, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
