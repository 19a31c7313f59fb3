"""Cross-validates the default model's goals on the real SCOUT drives, beside boosted trees.

    python benchmarks/scout.py out/model/scout out/model/motion

The datasets are those of `make model`. Each fold trains the goal layer alone, which sees every
real drive about as often as the full recipe does, in a fraction of the time.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.inference.observer import observation_shapes
from stress_fusion.sensors.samples import Array
from stress_fusion.training.dataset import Recording
from stress_fusion.training.episodes import Episode
from stress_fusion.training.evaluation.cross_validation import fold_models
from stress_fusion.training.evaluation.metrics import average_precision, score
from stress_fusion.training.evaluation.predictions import predict
from stress_fusion.training.recipe import load_recipe
from stress_fusion.training.targets import truth
from stress_fusion.training.trainer import Source

LABELS = ("left_turn", "right_turn", "left_lane_change", "right_lane_change")
FOLDS = 3
GOALS_ONLY = [
    "base=null",
    "training.steps=1500",
    "training.batch=20",
    "training.side_weight=7",
]
REAL_SHARE = 0.6


def lagged(recording: Recording) -> Array:
    """The change of heading, and the speed, at several lags."""
    shapes = {"motion": observation_shapes(DRIVING_ENCODERS)["motion"]}
    motion = Episode(recording, DRIVING_ENCODERS, shapes).observation(slice(None))["motion"]
    speed, heading, now = motion[:, 0], motion[:, 1].cumsum(), np.arange(len(motion))
    turned = [heading - heading[(now - lag).clip(0)] for lag in (1, 2, 3, 4, 6, 9, 12, 18, 24, 30)]
    return np.column_stack(turned + [speed[(now - lag).clip(0)] for lag in (0, 3, 6, 12, 18, 30)])


def trees(recordings: Sequence[Recording]) -> dict[str, float]:
    features = np.vstack([lagged(item) for item in recordings])
    true = np.vstack([truth(item, "goal", LABELS) for item in recordings]) == 1
    folds = np.repeat(np.arange(len(recordings)) % FOLDS, [len(x.ticks) for x in recordings])
    scores = np.zeros(true.shape)
    for fold in range(FOLDS):
        for column in range(len(LABELS)):
            model = HistGradientBoostingClassifier(
                learning_rate=0.07, max_iter=80, max_depth=4, l2_regularization=5
            ).set_params(early_stopping=False)
            model.fit(features[folds != fold], true[folds != fold, column])
            scores[folds == fold, column] = model.predict_proba(features[folds == fold])[:, 1]
    return dict(zip(LABELS, map(average_precision, true.T, scores.T), strict=True))


def show(name: str, aps: Mapping[str, float]) -> None:
    values = [100 * aps[label] for label in LABELS]
    print(name, *(f"{value:.1f}" for value in (*values, np.mean(values))), sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scout", type=Path)
    parser.add_argument("motion", type=Path)
    options = parser.parse_args()
    real, simulated = (
        Source.load(options.scout, REAL_SHARE),
        Source.load(options.motion, 1 - REAL_SHARE),
    )
    print("AP", *LABELS, "mean", sep=" | ")
    show("Boosted trees", trees(real.recordings))
    recipe = load_recipe("default", GOALS_ONLY)
    layers = recipe.networks["driving"].layers
    for name in set(layers) - {"goal"}:
        del layers[name]
    models = fold_models(recipe, real, FOLDS, [simulated])
    goal = score([item for model, unseen in models for item in predict(model, unseen)])["goal"]
    show("Ours", {label: item.ap for label, item in goal.labels.items()})
    for label in LABELS:
        events = goal.labels[label].events
        print(f"{label}: {len(events.delays_s)} of {events.true} found, {events.reported} reported")
