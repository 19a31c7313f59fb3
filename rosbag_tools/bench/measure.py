"""Wall time, CPU time and peak memory of a function call."""

import multiprocessing
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")


class Cost(NamedTuple):
    """Time on the clock and on the processor, and the process's peak memory so far."""

    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s ({self.cpu_s:.1f} s of CPU)"


def measure(work: Callable[[], Value]) -> tuple[Cost, Value]:
    """Do the work. Its CPU time includes the processes that it waited for."""
    wall_s, cpu_s = time.perf_counter(), sum(os.times()[:4])
    value = work()
    wall_s, cpu_s = time.perf_counter() - wall_s, sum(os.times()[:4]) - cpu_s
    # getrusage would also count the parent's peak, which a new process inherits.
    return Cost(wall_s, cpu_s, memory_mb("VmHWM")), value


def memory_mb(kind: str) -> float:
    """This process's memory: ``VmRSS`` now, or ``VmHWM`` at its peak."""
    (size_kb,) = re.findall(rf"{kind}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(size_kb) / 1024


def alone(function: Callable[..., Value], *arguments: Any) -> Value:
    """Call a function in a new process, so that no run inherits another's caches or threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
