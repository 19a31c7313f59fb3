"""``stress-fusion hdd-tables``."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rosbag_tools.commands import options
from stress_fusion.errors import StressFusionError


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
    from rosbag_tools.datasets.building import Request, build
    from rosbag_tools.datasets.evaluation import of_split
    from rosbag_tools.datasets.splits import Splitting
    from rosbag_tools.fleet.runner import run_jobs
    from rosbag_tools.papers import hdd_tables as paper
    from rosbag_tools.report.console import plain_console
    from rosbag_tools.report.page import duration as length
    from rosbag_tools.report.scores import plain_table
    from rosbag_tools.report.training_progress import training_display
    from stress_fusion.runtime import Runtime
    from stress_fusion.ticks import TICK_S
    from stress_fusion.training.evaluation import predict
    from stress_fusion.training.metrics import score
    from stress_fusion.training.trainer import Source

    size = size or ("paper" if sources else "small")
    recipes = paper.recipes(rows or (), size == "small", overrides or ())
    encoders = {name: spec for item in recipes.values() for name, spec in item.encoders.items()}
    if (out / "tables.md").exists() and not (out / "models").is_dir():
        raise StressFusionError(f"{out} holds a tables.md that is not ours. Choose another --out.")
    about = ", ".join(path.resolve().name for path in sources or ())
    if not sources:
        sensors = ["imu", "gps", "can"]
        sensors += ["camera"] * ("pixel_grid" in encoders or (detector and "camera" in encoders))
        sensors += ["lidar", *["detections"] * (not detector)] * ("lidar" in encoders)
        home = out.resolve() / f"bags-{duration:g}s-{'-'.join(sensors)}"
        jobs = [
            paper.SimulatedDrive(home / f"drive-{seed:04d}", seed, duration, sensors)
            for seed in range(drives)
        ]
        for outcome in run_jobs(paper.simulate, jobs, workers=workers, scheduler=scheduler):
            typer.echo(f"{outcome.job.path.name}: {outcome.error or 'simulated'}")
        sources, about = [job.path for job in jobs], "Simulated drives, not HDD"
        if "detections" in sensors:
            about += " (Ours reads the simulator's boxes in place of a detector's)"
    request = Request(
        out / paper.dataset_name(sources, split_file),
        encoders,
        split_file=split_file,
        splitting=Splitting(test=0.25, validation=0 if size == "small" else 0.125),
        runtime=Runtime(device),
        workers=workers,
        scheduler=scheduler,
    )
    if failures := build(sources, request, typer.echo):
        raise StressFusionError("The tables need every recording:\n" + "\n".join(failures))

    source, scores = Source.load(request.out), {}
    test = of_split(source.recordings, "test")
    for row, recipe in recipes.items():
        typer.echo(f"\n{row}")
        with training_display() as display:
            folder = out / "models" / paper.ROWS[row]
            model = paper.trained(recipe, source, folder, **display)
        scores[row] = score(predict(model, test), events=False)
    test_s = sum(len(item.ticks) for item in test) * TICK_S
    about += (
        f"; {size} networks. Per-frame AP in percent on {len(test)} test recordings "
        f"({length(test_s)}), after training on {len(source.split('train'))}."
    )
    found = list(paper.tables(scores))
    console = plain_console(wrap=True)
    console.width = max(console.width, 140)
    console.print(f"\n{about}\n", *(plain_table(name, x[0], x[1:]) for name, x in found), sep="\n")
    paper.write_markdown(out / "tables.md", about, found)
    typer.echo(f"Wrote {out / 'tables.md'}")
