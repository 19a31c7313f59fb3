"""Boosted trees on lagged heading and speed: what a plain method makes of SCOUT's goals."""

from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.scoreboard.drives import LANE_CHANGES, TURNS
from benchmarks.scoreboard.outcomes import Outcome
from benchmarks.scoreboard.scores import true_ticks
from stress_fusion.sensors.samples import Array

FOLDS = 3
HEADING_LAGS = (1, 2, 3, 4, 6, 9, 12, 18, 24, 30)
SPEED_LAGS = (0, 3, 6, 12, 18, 30)


def predict(taught: Sequence[Outcome], scored: Sequence[Outcome]) -> list[Outcome]:
    """The `scored` drives, with the probabilities of trees that learnt from the `taught` ones."""
    features = np.vstack([_lagged(item) for item in taught])
    told = [item._replace(ticks=dict(item.ticks)) for item in scored]
    for label in TURNS + LANE_CHANGES:
        trees = HistGradientBoostingClassifier(
            learning_rate=0.07, max_iter=80, max_depth=4, l2_regularization=5, early_stopping=False
        )
        trees.fit(features, np.concatenate([true_ticks(item, label) for item in taught]))
        for item in told:
            item.ticks[f"goal.{label}"] = trees.predict_proba(_lagged(item))[:, 1]
    return told


def cross_validate(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Each drive as told by trees that learnt from the other folds."""
    told = []
    for fold in range(FOLDS):
        others = [item for number, item in enumerate(outcomes) if number % FOLDS != fold]
        told += predict(others, outcomes[fold::FOLDS])
    return told


def _lagged(outcome: Outcome) -> Array:
    speed = outcome.ticks["speed_mps"]
    heading, now = np.nancumsum(outcome.ticks["yaw_rate_radps"]), np.arange(len(speed))
    turned = [heading - heading[(now - lag).clip(0)] for lag in HEADING_LAGS]
    return np.column_stack(turned + [speed[(now - lag).clip(0)] for lag in SPEED_LAGS])
