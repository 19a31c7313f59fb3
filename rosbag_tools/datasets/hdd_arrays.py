"""HDD's benchmark arrays, read through the vehicle's own encoders, and its split file."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from stress_fusion.digests import digest_of_files
from stress_fusion.encoders.registry import build_encoders
from stress_fusion.errors import Notify, StressFusionError
from stress_fusion.files import read_text
from stress_fusion.labels import Span
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.runtime import Runtime
from stress_fusion.scheduling.inline import EncodedTick
from stress_fusion.sensors.samples import Array, Calibration, Frame, Picture, Sample
from stress_fusion.ticks import TICK_S, tick_time_ns
from stress_fusion.training.dataset import Split
from stress_fusion.training.targets import true_runs

CLASSES = (
    "intersection_passing",
    "left_turn",
    "right_turn",
    "left_lane_change",
    "right_lane_change",
    "left_lane_branch",
    "right_lane_branch",
    "crosswalk_passing",
    "railroad_passing",
    "merge",
    "u_turn",
)
"""Numbered from 1 in the target arrays, where 0 is the background."""

_DEGREE = math.pi / 180
_COLUMNS = {
    "accelerator": (0, 0.01),
    "steering_wheel_angle": (1, _DEGREE),
    "steering_wheel_rate": (2, _DEGREE),
    "speed": (3, 1 / 3.6),
    "brake": (4, 1000.0),
    "yaw_rate": (7, _DEGREE),
}
"""Each signal's column, and the factor to SI. Columns 5 and 6 are the turn signals."""
_CAMERA = "cameras.front"
_FIELD_OF_VIEW_RAD = 80 * _DEGREE
_FRAME_SLACK = 3


def is_benchmark(path: Path) -> bool:
    """Whether a folder holds the arrays."""
    return (path / "sensor").is_dir() and (path / "target").is_dir()


def _load(path: Path) -> Array:
    try:
        return np.asarray(np.load(path, allow_pickle=False), np.float64)
    except (OSError, ValueError, EOFError) as error:
        raise StressFusionError(f"Cannot read {path} as an array of numbers: {error}") from error


def _picture(path: Path, _min_width: int | None) -> Picture:
    try:
        with Image.open(path) as image:
            return Picture(np.asarray(image.convert("RGB")), image.size)
    except OSError as error:
        raise StressFusionError(f"Cannot read {path} as an image: {error}") from error


@dataclass(frozen=True)
class Session:
    """One session, which is encoded like a `BagOrigin`. Row k of its arrays is tick k."""

    root: Path
    name: str
    flipped: tuple[str, ...] = ()
    """The signals that this copy counts clockwise."""

    @property
    def path(self) -> Path:
        """Its signals."""
        return self.root / "sensor" / f"{self.name}.npy"

    @property
    def key(self) -> str:
        """A digest of its signals."""
        return digest_of_files([self.path])

    def arrays(self) -> tuple[Array, Array]:
        """Its signals and classes, checked."""
        signals, classes = _load(self.path), _load(self.root / "target" / self.path.name)
        if signals.shape[1:] != (8,) or not np.isin(signals[:, 5:7], (0, 1)).all():
            raise StressFusionError(
                f"{self.path} should have 8 columns: accelerator, steering angle, steering speed, "
                "speed, brake, left and right turn signal (0 or 1), and yaw rate."
            )
        if classes.shape != signals.shape[:1] or not np.isin(classes, range(12)).all():
            raise StressFusionError(
                f"target/{self.path.name} should hold a class from 0 to 11 for each of the "
                f"{len(signals)} rows of {self.path}."
            )
        return signals, classes

    def spans(self) -> list[Span]:
        """Its goals."""
        classes = self.arrays()[1]
        return sorted(
            Span(run.start * TICK_S, run.stop * TICK_S, "goal", label)
            for number, label in enumerate(CLASSES, 1)
            for run in true_runs(classes == number)
        )

    def _frames(self) -> list[Path]:
        frames = (self.root / "camera" / self.name).glob("[!.]*.jpg")
        return sorted(frames, key=lambda path: (len(path.name), path.name))

    @property
    def channels(self) -> Collection[str]:
        signals = [f"signals.{name}" for name in (*_COLUMNS, "turn_signal")]
        return [*signals, _CAMERA] if self._frames() else signals

    def describe(self, channels: Collection[str]) -> Any:
        if _CAMERA in channels:
            return [path.stat().st_size for path in self._frames()]
        return [list(channels), self.flipped]

    def encode(
        self, specs: Mapping[str, EncoderSpec], runtime: Runtime, notify: Notify
    ) -> Iterator[EncodedTick]:
        rows, frames = self.arrays()[0], self._frames()
        if frames and abs(len(frames) - len(rows)) > _FRAME_SLACK:
            raise StressFusionError(
                f"{frames[0].parent} has {len(frames)} frames for {len(rows)} rows of signals. "
                "It should have one for each, at 3 Hz."
            )
        signals = {"signals.turn_signal": rows[:, 5] - rows[:, 6]}
        for name, (column, factor) in _COLUMNS.items():
            signals[f"signals.{name}"] = rows[:, column] * factor * (-1) ** (name in self.flipped)
        calibration = _calibration(frames[0]) if frames else Calibration()
        encoders = build_encoders(specs)
        for encoder in encoders.values():
            encoder.load(set(encoder.channels).intersection(self.channels), runtime)
        for tick in range(len(rows)):
            values: dict[str, Any] = {
                name: float(column[tick])
                for name, column in signals.items()
                if math.isfinite(column[tick])
            }
            if tick < len(frames):
                values[_CAMERA] = Frame(partial(_picture, frames[tick]), calibration, "camera")
            samples = {name: [Sample(tick_time_ns(tick), x)] for name, x in values.items()}
            yield EncodedTick(tick, {n: item.encode(tick, samples) for n, item in encoders.items()})


def _calibration(frame: Path) -> Calibration:
    """Frames of any size are taken to be the whole 16:9 picture."""
    width, height = _picture(frame, None).published_size
    focal = 0.5 / math.tan(_FIELD_OF_VIEW_RAD / 2)
    return Calibration(
        (width, height), (focal * width, focal * height * 16 / 9, width / 2, height / 2)
    )


def sessions(root: Path) -> list[Session]:
    """The sessions in a folder. Copies differ in sign, so their turns say which way is left."""
    found = [Session(root, path.stem) for path in sorted(root.glob("sensor/[!.]*.npy"))]
    if not found:
        raise StressFusionError(f"{root / 'sensor'} holds no .npy file.")
    leftward = np.zeros(2)
    for session in found:
        try:
            signals, classes = session.arrays()
        except StressFusionError:
            continue  # It is reported when its labels are read.
        side = (classes == CLASSES.index("left_turn") + 1).astype(float)
        side -= classes == CLASSES.index("right_turn") + 1
        leftward += side @ np.nan_to_num(signals[:, [7, 1]])
    names: Sequence[list[str]] = (["yaw_rate"], ["steering_wheel_angle", "steering_wheel_rate"])
    flipped = tuple(
        x for group, sign in zip(names, leftward, strict=True) if sign < 0 for x in group
    )
    return [replace(session, flipped=flipped) for session in found]


def read_split_file(path: Path) -> dict[str, Split]:
    """The split of each session that the benchmark's JSON file names."""
    try:
        content = json.loads(read_text(path))
        content = content.get("HDD", content)
        train, test = (list(map(str, content[f"{x}_session_set"])) for x in ("train", "test"))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise StressFusionError(
            f"{path} should be JSON with HDD.train_session_set and HDD.test_session_set: {error!r}"
        ) from error
    if both := set(train) & set(test):
        raise StressFusionError(f"{path} has {min(both)} in both the train and the test set.")
    splits: dict[str, Split] = dict.fromkeys(train, "train")
    splits.update(dict.fromkeys(test, "test"))
    return splits
