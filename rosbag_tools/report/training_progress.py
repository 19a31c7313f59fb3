"""Showing how training goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich.progress import MofNCompleteColumn, TaskID

from stress_fusion.progress import plain_console, progress_bars
from stress_fusion.training import loop

_LOG_EVERY_S = 60
"""Where there is no terminal to draw a bar on."""


@contextmanager
def training_display() -> Iterator[dict[str, Any]]:
    """Gives the ``notify`` and ``report`` keywords of `train`."""
    console = plain_console()
    bars = progress_bars(console, MofNCompleteColumn())
    tasks: dict[str, TaskID] = {}
    losses: list[float] = []
    logged_s = time.monotonic()

    def report(network: str, progress: loop.Progress) -> None:
        nonlocal logged_s
        if network not in tasks:
            bars.start()
            tasks[network] = bars.add_task(network, total=progress.steps)
        bars.update(tasks[network], completed=progress.step)
        losses.append(progress.loss)
        is_last = progress.step == progress.steps
        is_due = not console.is_terminal and time.monotonic() - logged_s > _LOG_EVERY_S
        if progress.score is not None or is_last or is_due:
            line = f"{network}: step {progress.step}, loss {sum(losses) / len(losses):.4f}"
            console.print(line + ("" if progress.score is None else f", mAP {progress.score:.1f}"))
            losses.clear()
            logged_s = time.monotonic()
        if is_last:
            bars.remove_task(tasks.pop(network))
            bars.stop()

    try:
        yield {"notify": console.print, "report": report}
    finally:
        bars.stop()
