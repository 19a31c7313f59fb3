"""``stress-fusion simulate``."""

from pathlib import Path
from typing import Annotated

import typer


def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a bag drive-SEED for each drive.")],
    seed: Annotated[int, typer.Option(min=0, help="Of the first drive; the others count on.")] = 0,
    drives: Annotated[int, typer.Option(min=1, max=100_000)] = 1,
    duration: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Of each drive. Without it, 120, or one round of the named scenarios.",
        ),
    ] = None,
    sensors: Annotated[
        str, typer.Option(help="Some of these, or detections for boxes in place of images.")
    ] = "camera,lidar,imu,gps,can",
    scenarios: Annotated[
        str | None,
        typer.Option(help="Names to play in order, such as red_light,u_turn. Without it, all."),
    ] = None,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="Draw the named scenarios at random.")
    ] = False,
    render: Annotated[
        bool,
        typer.Option(
            help="Without rendering, DIR becomes a dataset: an hour takes about a minute."
        ),
    ] = True,
) -> None:
    """Write seeded, labelled drives as bags, or straight into a training set."""
    from rosbag_tools.simulator.batch import write_drives

    seeds, names = range(seed, seed + drives), None if scenarios is None else _names(scenarios)
    write_drives(out, seeds, duration, _names(sensors), names, shuffle, render)


def _names(text: str) -> list[str]:
    return text.lower().replace("-", "_").replace(",", " ").split()
