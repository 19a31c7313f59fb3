"""``stress-fusion evaluate``."""

from pathlib import Path
from typing import Annotated

import typer

from rosbag_tools.commands.options import ModelFolder, Overrides, TrainingDevice
from stress_fusion.errors import StressFusionError


def evaluate(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", show_default=False)],
    model: ModelFolder = None,
    split: Annotated[str, typer.Option(help="test, validation, train or all.")] = "test",
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ENCODER", help="Score as if a sensor were absent: camera, lidar, can.speed..."
        ),
    ] = None,
    page: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where the page goes. Without it, into the dataset."),
    ] = None,
    cross_validate: Annotated[
        str | None,
        typer.Option(
            metavar="RECIPE", help="Instead of a model, score a recipe: train it for each fold."
        ),
    ] = None,
    folds: Annotated[int, typer.Option(min=0, help="0 leaves out one group at a time.")] = 5,
    overrides: Overrides = None,
    device: TrainingDevice = "auto",
) -> None:
    """Score a model on a dataset: AP, events and confusion, in the terminal and as a page."""
    from rosbag_tools.datasets import evaluation

    if cross_validate and model:
        raise StressFusionError("Give --model or --cross-validate, not both.")
    if overrides and not cross_validate:
        raise StressFusionError("--set changes a recipe, so it needs --cross-validate.")
    if cross_validate:
        evaluation.evaluate_recipe(
            dataset, cross_validate, overrides or [], folds, without or [], page, device
        )
    else:
        evaluation.evaluate_model(dataset, model, split, without or [], page)
