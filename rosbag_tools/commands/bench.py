"""``stress-fusion bench``."""

from pathlib import Path
from typing import Annotated

import typer

from rosbag_tools.commands import options


def bench(
    sections: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SECTION]...",
            help="eager, paper, long, workers, find, live. Without any, all but live.",
        ),
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=2, max=3600, help="Length of the drive with every sensor.")
    ] = 60,
    minutes: Annotated[
        float, typer.Option(min=0.2, max=600, help="Length of the long recording.")
    ] = 60,
    live_minutes: Annotated[
        float, typer.Option(min=0.1, max=600, help="Length of each live run with one camera.")
    ] = 10,
    bag: Annotated[
        Path | None, typer.Option(help="A short bag to use in place of the simulated drive.")
    ] = None,
    model: options.ModelFolder = None,
    device: options.Device = "cpu",
    precision: options.Precision = "auto",
    threads: Annotated[
        int | None,
        typer.Option(min=1, help="For each backbone. Without it, one a core; in the nodes, one."),
    ] = None,
) -> None:
    """Measure speed and memory on this computer, which should be doing nothing else."""
    from pkgutil import resolve_name
    from tempfile import TemporaryDirectory

    from rosbag_tools.bench import SECTIONS, Settings
    from rosbag_tools.fleet.batch import MAX_THREADS
    from rosbag_tools.fleet.runner import core_count
    from stress_fusion.errors import StressFusionError
    from stress_fusion.model import load_model
    from stress_fusion.runtime import Runtime

    for name in sections or ():
        if name not in SECTIONS:
            raise StressFusionError(f"There is no section '{name}'. Use: {', '.join(SECTIONS)}.")
    runtime = Runtime(device, precision, threads or min(core_count(), MAX_THREADS))
    runtime.check()
    typer.echo(
        f"{core_count()} cores; backbones on {device} in {'bf16' if runtime.uses_bf16 else 'fp32'}"
        f"; threads: {runtime.threads} offline and {threads or 1} in the nodes."
    )
    with TemporaryDirectory(prefix="stress-fusion-bench-") as folder:
        sizes = (seconds, minutes, bag, live_minutes, threads or 1)
        settings = Settings(Path(folder), load_model(model), runtime, *sizes)
        for name in dict.fromkeys(sections or (name for name in SECTIONS if name != "live")):
            for figure in resolve_name(SECTIONS[name])(settings):
                typer.echo(figure)
