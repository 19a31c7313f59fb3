"""Scoring a recipe on recordings that each model has not seen."""

from collections.abc import Iterator, Sequence
from typing import Any
from uuid import uuid4

from stress_fusion.errors import StressFusionError
from stress_fusion.files import locked
from stress_fusion.model import Model
from stress_fusion.training.dataset import Recording
from stress_fusion.training.episodes import CACHE_FOLDER
from stress_fusion.training.recipe import Recipe
from stress_fusion.training.trainer import Source, train


def fold_models(
    recipe: Recipe, source: Source, folds: int, others: Sequence[Source] = (), **options: Any
) -> Iterator[tuple[Model, list[Recording]]]:
    """For each fold, a model that lasts until the next, and the recordings that it has not seen.

    Groups go to the folds in the order of their names; 0 folds leaves out one group at a time.
    `others` keep their own splits, and `options` go to `train`.
    """
    groups = sorted({recording.group for recording in source.recordings})
    folds = folds or len(groups)
    if not 2 <= folds <= len(groups):
        raise StressFusionError(
            f"{len(groups)} groups of recordings cannot make {folds} folds. "
            "At least 2 folds are needed, and a group for each."
        )
    for fold in range(folds):
        recordings = [
            item.changed(split="test" if item.group in groups[fold::folds] else "train")
            for item in source.recordings
        ]
        own = source._replace(recordings=recordings)
        # Unlike a temporary folder, this one is removed by the next run if this one is killed.
        with locked(recordings[0].folder / CACHE_FOLDER / uuid4().hex) as scratch:
            model = train(recipe, [own, *others], scratch, **options)
            assert model is not None
            yield model, own.split("test")
