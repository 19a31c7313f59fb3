"""``stress-fusion hdd-tables``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rosbag_tools.commands import options


def hdd_tables(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets the data, models and tables.md.")],
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="HDD's benchmark arrays, or labelled bags. Without any, drives are simulated.",
            show_default=False,
        ),
    ] = None,
    split_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="HDD's split. Without it, a quarter is the test set."),
    ] = None,
    size: Annotated[
        Literal["small", "paper"] | None,
        typer.Option(help="Of the networks. Without it, small for simulated drives, else paper."),
    ] = None,
    rows: Annotated[
        list[str] | None, typer.Option("--row", help="Only this row, such as Sensors or Ours.")
    ] = None,
    drives: Annotated[int, typer.Option(min=3, help="How many to simulate.")] = 24,
    duration: Annotated[float, typer.Option(min=10, max=3600, help="Of each, in seconds.")] = 120,
    detector: Annotated[
        bool,
        typer.Option("--detector", help="Find objects in simulated images, not take their boxes."),
    ] = False,
    overrides: options.Overrides = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Train the HDD paper's models and ours, and print the paper's Tables 2 and 3."""
    from rosbag_tools.papers import hdd_tables as paper
    from stress_fusion.runtime import Runtime

    paper.make_tables(
        sources or paper.Simulation(drives, duration, detector),
        out,
        size or ("paper" if sources else "small"),
        rows or (),
        overrides or (),
        split_file=split_file,
        runtime=Runtime(device),
        workers=workers,
        scheduler=scheduler,
    )
