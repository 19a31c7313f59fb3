"""The processes that train together under ``torchrun``. Without it there is one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
from torch import Tensor, distributed

from stress_fusion.errors import StressFusionError

T = TypeVar("T")
_PATIENCE = timedelta(hours=12)
"""The others wait while the first validates and exports."""


@dataclass(frozen=True)
class Processes:
    """This process among the others."""

    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_first(self) -> bool:
        """Whether this is the one that validates, reports and writes."""
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """The items that fall to this process."""
        return items[self.rank :: self.count]

    def add_up(self, tensors: Iterable[Tensor]) -> None:
        """Replace each tensor with its sum over the processes."""
        if self.count > 1:
            tensors = list(tensors)
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view_as(tensor))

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
    where = torch.device("cpu")
    if gpus:
        where = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % gpus)
        torch.cuda.set_device(where)
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield Processes(where)
        return
    one_gpu_each = gpus >= int(os.environ["LOCAL_WORLD_SIZE"])
    distributed.init_process_group("nccl" if one_gpu_each else "gloo", timeout=_PATIENCE)
    try:
        yield Processes(where, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
