"""``stress-fusion train``."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from rosbag_tools.commands.options import Overrides, TrainingDevice
from stress_fusion.errors import StressFusionError


def train(
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The model folder to write.")],
    recipe: Annotated[
        str,
        typer.Option(metavar="NAME|FILE", help="fine-tune, driving, hdd-cnn-sensors... or a file."),
    ] = "fine-tune",
    base: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The model to go on from, or to add to.")
    ] = None,
    overrides: Overrides = None,
    weights: Annotated[
        list[float] | None,
        typer.Option(
            "--weight", help="For each dataset, its share of the batches. Without it, its hours."
        ),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Instead of the recipe's.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Instead of the recipe's.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from a checkpoint.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a model.")] = False,
    device: TrainingDevice = "auto",
) -> None:
    """Train a model on datasets. Unless a recipe says otherwise, fine-tune the default model."""
    from stress_fusion.training.recipe import load_recipe

    if weights and (len(weights) != len(datasets) or not all(0 < x < 1e9 for x in weights)):
        raise StressFusionError("Give one --weight above zero for each dataset, or none.")
    short = {"training.steps": steps, "training.seed": seed}
    settings = [f"{key}={value}" for key, value in short.items() if value is not None]
    chosen = load_recipe(recipe, [*(overrides or ()), *settings])
    if base:
        chosen = chosen.model_copy(update={"base": str(base)})

    from rosbag_tools.report.comparison import beside_base
    from rosbag_tools.report.training_progress import training_display
    from stress_fusion.progress import plain_console
    from stress_fusion.training import trainer
    from stress_fusion.training.evaluation.comparison import Comparison

    sources = [
        trainer.Source.load(path, weights[index] if weights else None)
        for index, path in enumerate(datasets)
    ]
    comparisons: list[tuple[str, Comparison]] = []
    with training_display() as display:
        model = trainer.train(
            chosen,
            sources,
            out,
            resume=resume,
            overwrite=overwrite,
            device=device,
            compared=comparisons.extend,
            **display,
        )
    if model:
        plain_console(wrap=True).print(*beside_base(comparisons), sep="\n")
        command = ["stress-fusion", "evaluate", str(datasets[0]), "--model", str(out)]
        if comparisons and chosen.base and Path(chosen.base).resolve() != out.resolve():
            command += ["--against", chosen.base]
        if not sources[0].split("test"):
            command[2] = "TEST-SET"
        typer.echo(f"Wrote {out}. Next: {shlex.join(command)}")
