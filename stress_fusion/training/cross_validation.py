"""Scoring a recipe on recordings that each model has not seen."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from stress_fusion.errors import StressFusionError
from stress_fusion.model import Model
from stress_fusion.training.dataset import Recording
from stress_fusion.training.evaluation import predict
from stress_fusion.training.metrics import Prediction
from stress_fusion.training.recipe import Recipe, View
from stress_fusion.training.trainer import Source, train


def fold_models(
    recipe: Recipe,
    source: Source,
    folds: int | None = 5,
    others: Sequence[Source] = (),
    validate: bool = False,
    **options: Any,
) -> Iterator[tuple[Model, list[Recording]]]:
    """For each fold, a model that lasts until the next, and the recordings that it has not seen.

    Groups are dealt out to the folds by name; None leaves out one group at a time. With
    `validate`, the next fold is the validation data. `others` keep their own splits, and
    `options` go to `train`.
    """
    groups = sorted({recording.group for recording in source.recordings})
    folds = folds or len(groups)
    if not 2 + validate <= folds <= len(groups):
        raise StressFusionError(
            f"{len(groups)} groups of recordings cannot make {folds} folds. "
            f"At least {2 + validate} folds are needed, and a group for each."
        )
    for fold in range(folds):
        splits = {fold: "test", (fold + 1) % folds: "validation" if validate else "train"}
        recordings = [
            item.changed(split=splits.get(groups.index(item.group) % folds, "train"))
            for item in source.recordings
        ]
        dealt = source._replace(recordings=recordings)
        with tempfile.TemporaryDirectory() as folder:
            model = train(recipe, [dealt, *others], Path(folder), **options)
            assert model is not None
            yield model, dealt.split("test")


def cross_validate(
    recipe: Recipe,
    source: Source,
    folds: int | None = 5,
    others: Sequence[Source] = (),
    validate: bool = False,
    view: View | None = None,
    **options: Any,
) -> list[Prediction]:
    """A prediction for every recording, by a model that has not seen its group."""
    return [
        prediction
        for model, unseen in fold_models(recipe, source, folds, others, validate, **options)
        for prediction in predict(model, unseen, view)
    ]
