"""``stress-fusion simulate``."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

MAX_DURATION_S = 4 * 3600
DEFAULT_DURATION_S = 120.0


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
    from rosbag_tools.report.console import plain_console, progress_bars
    from rosbag_tools.simulator.drive import simulate_drive
    from rosbag_tools.simulator.record import write_bag
    from rosbag_tools.simulator.unrendered import write_unrendered
    from stress_fusion.errors import StressFusionError

    if duration is not None and not 1 <= duration <= MAX_DURATION_S:
        raise StressFusionError(f"--duration must be from 1 to {MAX_DURATION_S} seconds.")
    names = None if scenarios is None else _names(scenarios)
    duration_s = duration or (None if names and not shuffle else DEFAULT_DURATION_S)
    paths = {number: out / f"drive-{number:04d}" for number in range(seed, seed + drives)}
    for path in paths.values():
        if path.exists():
            raise StressFusionError(f"{path} exists already. Choose another --out or --seed.")
    for number, path in paths.items():
        drive = simulate_drive(number, duration_s, names, shuffle)
        if render:
            with progress_bars(plain_console()) as bar:
                task = bar.add_task(path.name, total=drive.duration_s)
                write_bag(drive, path, _names(sensors), partial(bar.advance, task))
        else:
            path = write_unrendered(drive, out, path.name, _names(sensors)).folder
        events = sum(span.layer != "cause" for span in drive.labels)
        typer.echo(f"{path}: {drive.duration_s:g} s, {events} goals and actions")


def _names(text: str) -> list[str]:
    return text.lower().replace("-", "_").replace(",", " ").split()
