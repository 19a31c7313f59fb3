"""``ticks.csv``, and the same numbers as arrays."""

import csv
import math
from array import array
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from rosbag_tools.tables.reader import read_table
from stress_fusion.labels import LAYERS
from stress_fusion.scene import Scene, motion_signals
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import SECOND_NS

TICKS_FILE = "ticks.csv"
_SIGNALS = ("time_s", "speed_mps", "yaw_rate_radps")


@dataclass(frozen=True)
class Trace:
    """A recording's ticks. NaN is unknown."""

    time_s: Array
    speed_mps: Array
    yaw_rate_radps: Array
    probabilities: dict[str, dict[str, Array]]
    """By layer and label."""
    fixes_deg: Array
    """Latitude and longitude."""
    inputs: Sequence[frozenset[str]] = ()
    """At each tick, the encoders and signals that a label may need."""

    @classmethod
    def of_columns(cls, columns: Mapping[str, Array]) -> "Trace":
        """From ``ticks.csv``, which has no positions and no inputs."""
        probabilities: dict[str, dict[str, Array]] = {}
        for name, values in columns.items():
            layer, _, label = name.partition(".")
            if label:
                probabilities.setdefault(layer, {})[label] = values
        time_s, speed_mps, yaw_rate_radps = (columns[name] for name in _SIGNALS)
        fixes_deg = np.full((len(time_s), 2), np.nan)
        return cls(time_s, speed_mps, yaw_rate_radps, probabilities, fixes_deg)

    def known(self, layer: str) -> Array:
        """At each tick, whether any label of a layer is known."""
        columns = self.probabilities[layer].values()
        return np.any([np.isfinite(column) for column in columns], axis=0)


class TickWriter:
    """Writes a row for each scene, and keeps about 130 bytes of it for the report."""

    def __init__(self, stream: TextIO, labels: Mapping[str, Sequence[str]], start_ns: int) -> None:
        self._stream = stream
        self._start_ns = start_ns
        self._unknown = {
            layer: dict.fromkeys((*LAYERS.get(layer, ()), *labels.get(layer, ())), math.nan)
            for layer in {**LAYERS, **labels}
        }
        self.columns = [
            "time_ns",
            *_SIGNALS,
            *(f"{layer}.{label}" for layer, names in self._unknown.items() for label in names),
        ]
        csv.writer(stream, lineterminator="\n").writerow(self.columns)
        self._format = "%d,%.3f" + ",%.5f" * (len(self.columns) - 2) + "\n"
        self._values = array("f")
        self._fixes = array("d")
        self._inputs: list[frozenset[str]] = []

    def add(self, scene: Scene) -> None:
        """Write one row."""
        motion = scene.motion
        time_s = (scene.time_ns - self._start_ns) / SECOND_NS
        row = [time_s, motion.speed_mps, motion.yaw_rate_radps]
        for layer, unknown in self._unknown.items():
            row += {**unknown, **scene.probabilities.get(layer, {})}.values()
        self._stream.write((self._format % (scene.time_ns, *row)).replace("nan", ""))
        self._values.fromlist(row)
        self._fixes.fromlist([motion.latitude_deg, motion.longitude_deg])
        inputs = _inputs_of(scene)
        self._inputs.append(self._inputs[-1] if [inputs] == self._inputs[-1:] else inputs)

    def trace(self) -> Trace:
        """All that was written."""
        table = np.frombuffer(self._values, np.float32).reshape(-1, len(self.columns) - 1)
        time_s, speed_mps, yaw_rate_radps, *rest = table.T
        columns = iter(rest)
        probabilities = {
            layer: {label: next(columns) for label in labels}
            for layer, labels in self._unknown.items()
        }
        fixes_deg = np.frombuffer(self._fixes, np.float64).reshape(-1, 2)
        return Trace(time_s, speed_mps, yaw_rate_radps, probabilities, fixes_deg, self._inputs)


def _inputs_of(scene: Scene) -> frozenset[str]:
    has_yaw_rate = math.isfinite(scene.motion.yaw_rate_radps)
    return frozenset(
        [*scene.ages_s, *scene.can_signals, *motion_signals(scene.motion, has_yaw_rate)]
    )


def read_ticks(path: Path) -> dict[str, Array]:
    """A ``ticks.csv`` by column. NaN is unknown."""
    with suppress(OSError, ValueError):
        return _read_as_written(path)
    table = read_table(path, lambda cell: cell in _SIGNALS)  # A spreadsheet has saved it.
    columns = {name: np.array(table.numbers(i)) for i, name in enumerate(table.columns)}
    stamps = table.require("time_ns")
    return columns | {"time_ns": np.array([int(row.cells[stamps]) for row in table.rows])}


def _read_as_written(path: Path) -> dict[str, Array]:
    with path.open(encoding="utf-8") as stream:
        names, first = next(csv.reader(stream), []), stream.readline()
        if names[:1] != ["time_ns"] or not first.strip():
            raise ValueError("no ticks in our own layout")
        lines = (
            x.replace(",,", ",nan,").replace(",,", ",nan,").replace(",\n", ",nan")
            for x in chain([first], stream)
        )
        layout = [(name, "i8" if name == "time_ns" else "f8") for name in names]
        rows = np.loadtxt(lines, layout, None, ",", ndmin=1)
    return {name: rows[name] for name in names}
