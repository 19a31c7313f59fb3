"""``stress-fusion detect``, and ``inspect`` and ``prepare``, which come before it."""

from pathlib import Path
from typing import Annotated

import typer

from rosbag_tools.commands import options


def detect(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", help="Bags, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Each bag gets a folder in here.")],
    rig: options.RigFile = None,
    model: options.ModelFolder = None,
    video: Annotated[bool, typer.Option("--video", help="Also write an annotated MP4.")] = False,
    msg: options.MsgFiles = None,
    device: options.Device = "cpu",
    precision: options.Precision = "auto",
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find the manoeuvres, their causes and the stress in bags. Finished ones are skipped."""
    from rosbag_tools.fleet.batch import gather_bags, plan_jobs, run_batch
    from stress_fusion.errors import StressFusionError
    from stress_fusion.runtime import Runtime

    runtime = Runtime(device, precision)
    if not scheduler:
        runtime.check()
    found, problems = gather_bags(bags, typer.echo)
    if not found:
        raise StressFusionError("\n".join(problems))
    jobs = plan_jobs(found, out, rig, model, runtime, video=video, msg_files=msg or ())
    if errors := run_batch(jobs, out, workers, scheduler) + problems:
        raise StressFusionError("\n".join(errors))


def inspect(
    bags: Annotated[list[Path], typer.Argument(metavar="BAG...", show_default=False)],
    write_rig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a commented rig to edit; a new file.")
    ] = None,
    rig: options.RigFile = None,
    model: options.ModelFolder = None,
    msg: options.MsgFiles = None,
) -> None:
    """Show a bag's topics, rates and clocks, what each would feed, and what looks wrong."""
    from rosbag_tools.inspection.batch import inspect_bags

    inspect_bags(bags, model, rig, msg, write_rig, typer.echo)


def prepare(model: options.ModelFolder = None) -> None:
    """Download and export a model's backbones now, so that it later runs without a network."""
    from stress_fusion.encoders.registry import build_encoder
    from stress_fusion.model import load_model
    from stress_fusion.model.backbones import cache_folder

    specs = load_model(model).manifest.encoders.values()
    exports = [export for spec in specs if (export := build_encoder(spec).prepare())]
    if not exports:
        typer.echo("This model has no backbone, so there is nothing to prepare.")
        return
    for folder, source in {item.graph_path.parent: item.source for item in exports}.items():
        typer.echo(f"{source} is in {folder}")
    typer.echo(f"Ready. For a computer with no network, copy {cache_folder()} to it.")
