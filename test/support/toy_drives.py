"""Recordings made from arrays, in which yawing is a turn and standing is a stop."""

import numpy as np

from stress_fusion.encoders.can import CAN
from stress_fusion.encoders.registry import DRIVING_ENCODERS
from stress_fusion.labels import Span
from stress_fusion.training.dataset import FeatureArrays, write_recording
from stress_fusion.training.recipe import Recipe

FIRST_TICK = 5_100_000_000
TURNS = {"goal": ["left_turn", "right_turn"]}
MANOEUVRES = {
    "goal.left_turn": {"yaw_rate": 0.4},
    "goal.right_turn": {"yaw_rate": -0.4},
    "goal.sprint": {"speed": 25.0},
    "action.stop": {"speed": 0.0},
}


def can_values(**signals):
    """The CAN encoder's features for some signals, each an array over the ticks."""
    values = np.full((len(signals["speed"]), len(CAN.names)), np.nan, np.float32)
    for name, column in signals.items():
        for field in {name, f"signal_{name}"}.intersection(CAN.names):
            values[:, CAN.names.index(field)] = column
    return values


def toy_recording(dataset, seed, annotated=TURNS, happening=None, ticks=240, **info):
    """Everything in `happening` is driven, but only what is `annotated` is labelled."""
    random = np.random.default_rng(seed)
    labelled = [f"{layer}.{label}" for layer, labels in annotated.items() for label in labels]
    happening = happening or labelled
    signals = {"speed": np.full(ticks, 10.0), "yaw_rate": np.zeros(ticks)}
    spans = []
    for number, slot in enumerate(range(10, ticks - 20, 25)):
        name, first = happening[(number + seed) % len(happening)], slot + int(random.integers(8))
        for signal, value in MANOEUVRES[name].items():
            signals[signal][first : first + 9] = value
        if name in labelled:
            spans.append(Span(first / 3, (first + 9) / 3, *name.split(".")))
    signals = {name: values + random.normal(0, 0.01, ticks) for name, values in signals.items()}
    features = {"can": FeatureArrays(DRIVING_ENCODERS["can"], can_values(**signals))}
    grid = FIRST_TICK + np.arange(ticks)
    return write_recording(dataset, f"toy-{seed}", grid, features, spans, annotated, **info)


def toy_recipe(layers=("goal",), **training):
    """A tiny LSTM over the CAN signals."""
    network = {
        "architecture": "hdd",
        "settings": {"pixels": "none", "hidden_size": 16, "keep_probability": 1.0},
        "layers": {layer: {} for layer in layers},
    }
    defaults = {"steps": 60, "batch": 8, "ticks": 30, "learning_rate": 0.05, "validate_every": 20}
    return Recipe(
        encoders={"can": DRIVING_ENCODERS["can"]},
        networks={"toy": network},
        training=defaults | training,
    )
