"""A recording as a network observes it, made by the vehicle's own `Observer` and cached."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from stress_fusion.digests import digest_of_files, short_digest
from stress_fusion.encoders.base import Feature, fields
from stress_fusion.encoders.registry import build_encoder
from stress_fusion.errors import StressFusionError
from stress_fusion.files import atomic_write
from stress_fusion.inference.observer import CAN_SIGNALS, Observation, Observer
from stress_fusion.model.manifest import EncoderSpec
from stress_fusion.scene import MOTION_SIGNALS
from stress_fusion.sensors.samples import Array
from stress_fusion.training.dataset import Recording, mapped
from stress_fusion.training.objects import object_targets
from stress_fusion.training.recipe import View

Shapes = Mapping[str, tuple[int, ...]]
"""As in `networks.base`, which needs torch."""
CACHE_FOLDER = "cache"
_CACHE_FILES = "-".join(["[0-9a-f]" * 16] * 2) + ".npy"
_TARGET = "target."
_OBSERVING = (
    "ego_motion/*.py",
    "sensors/checks/*.py",
    "tracking/*.py",
    "inference/observer.py",
    "training/objects.py",
)


@cache
def _code_key() -> str:
    """Changes with the code that makes observations, so that an upgrade finds no stale cache."""
    package = Path(__file__).parents[1]
    return digest_of_files(x for name in _OBSERVING for x in sorted(package.glob(name)))[:8]


class FeatureStream:
    """One encoder's stored features, delayed, thinned out or blanked as a view says."""

    def __init__(self, recording: Recording, name: str, view: View) -> None:
        self._recording, self._name = recording, name
        self.delay, self.every = (
            max([least, *(count for key, count in counts.items() if fnmatchcase(name, key))])
            for counts, least in ((view.delay, 0), (view.every, 1))
        )
        self.blanked = [item.partition(".")[2] for item in view.drop if item.startswith(f"{name}.")]
        layout = build_encoder(recording.info.features[name].spec).layout
        self._blanks = np.zeros(layout.itemsize // 4, np.float32)
        for field in self.blanked:
            if field not in (names := layout.names or ()):
                raise StressFusionError(
                    f"The {name} encoder has no field '{field}'. It has: {', '.join(names)}."
                )
            fields(self._blanks, layout)[field] = np.nan

    def values(self, rows: Array) -> Array:
        """The values of some rows in the precision that they are stored in; NaN for row -1."""
        values = self._whole(self._recording.features(self._name)["values"][np.maximum(rows, 0)])
        values[rows < 0] = np.nan
        if self.blanked:
            values[:, np.isnan(self._blanks)] = np.nan
        return values

    def arrivals(self) -> Callable[[int], tuple[int, Feature] | None]:
        """Gives for a tick the row that arrives then, with its feature as the encoder gave it."""
        stored = self._recording.features(self._name)
        ticks, stamps_ns, values = stored["tick"].tolist(), stored["stamp_ns"], stored["values"]
        rows = {tick + self.delay: row for row, tick in enumerate(ticks) if tick % self.every == 0}

        def at(tick: int) -> tuple[int, Feature] | None:
            if (row := rows.get(tick)) is None:
                return None
            feature = self._whole(values[row]) + self._blanks
            return row, Feature(ticks[row], int(stamps_ns[row]), feature)

        return at

    def _whole(self, values: Array) -> Array:
        """Unknown in the fields that the layout has gained since they were stored."""
        if lacking := len(self._blanks) - values.shape[-1]:
            return np.insert(values, [values.shape[-1]] * lacking, np.nan, axis=-1)
        return values


def observations(
    recording: Recording, observer: Observer, encoders: Iterable[str]
) -> Iterator[Observation]:
    """All that an observer makes of these encoders' stored features, tick by tick."""
    arrivals = {name: FeatureStream(recording, name, View()).arrivals() for name in encoders}
    for drive in recording.drives:
        observer.reset()
        for tick in recording.ticks[drive].tolist():
            yield observer.step(tick, {n: x[1] for n, at in arrivals.items() if (x := at(tick))})


class Episode:
    """What a network with these inputs observes of a recording through a view.

    What the observer derives is cached beside the recording. Raw features, which may be large,
    are read from their own files.
    """

    def __init__(
        self,
        recording: Recording,
        encoders: Mapping[str, EncoderSpec],
        inputs: Shapes,
        view: View | None = None,
    ) -> None:
        view = view or View()
        self.recording = recording
        self.inputs = dict(inputs)
        self._encoders = encoders
        self._streams = {
            name: FeatureStream(recording, name, view)
            for name in sorted(encoders)
            if name in recording.encoders and not any(fnmatchcase(name, p) for p in view.drop)
        }
        self._derived = [name for name in inputs if name.removesuffix("_known") not in encoders]
        self._observed = self._derived + ["can"] * ("can" in inputs)
        self._signals = (*self._streams, *MOTION_SIGNALS, *CAN_SIGNALS)
        self._marked = bool(recording.info.marks_key) and "objects" in inputs
        self._folder = recording.folder / CACHE_FOLDER
        self._source_key = short_digest(
            _code_key(),
            recording.info.runs,
            recording.info.marks_key,
            {name: stored.key for name, stored in recording.info.features.items()},
        )
        self.key = short_digest(
            [
                (name, stream.delay, stream.every, stream.blanked)
                for name, stream in self._streams.items()
            ],
            sorted(self._observed),
        )
        """Names what is observed. Views that have the same effect on this recording share it."""
        self._path = self._folder / f"{self._source_key}-{self.key}.npy"

    def __len__(self) -> int:
        return len(self.recording.ticks)

    def prepare(self) -> None:
        """Observe the recording, unless that is cached."""
        if self._path.is_file():
            return
        table = None
        for index, row in enumerate(self._observe()):
            if table is None:
                columns = [(name, value.dtype, value.shape) for name, value in row.items()]
                table = np.zeros(len(self), columns)
            table[index] = tuple(row.values())
        with atomic_write(self._path, overwrite=True) as draft:
            np.save(draft, np.asarray(table))
        for path in self._folder.glob(_CACHE_FILES):
            if not path.name.startswith(self._source_key):
                path.unlink(missing_ok=True)

    def _observe(self) -> Iterator[dict[str, Array]]:
        marks = self.recording.marks if self._marked else None
        arrivals = {name: stream.arrivals() for name, stream in self._streams.items()}
        for drive in self.recording.drives:
            observer = Observer(self._encoders, self._observed)
            newest = dict.fromkeys(self._streams, -1)
            for index, tick in enumerate(self.recording.ticks[drive].tolist(), drive.start):
                new = {name: found for name, at in arrivals.items() if (found := at(tick))}
                newest.update({name: row for name, (row, _) in new.items()})
                seen = observer.step(tick, {name: feature for name, (_, feature) in new.items()})
                present = sum(1 << bit for bit, n in enumerate(self._signals) if n in seen.present)
                rows = [row if name in seen.present else -1 for name, row in newest.items()]
                result = {name: seen.arrays[name] for name in self._derived}
                result["kinematics"] = seen.kinematics
                result |= {"present": np.array(present), "rows": np.array([*rows, -1], np.int32)}
                if marks is not None:
                    targets = object_targets(marks[index], seen)
                    result |= {_TARGET + n: np.asarray(v, np.float32) for n, v in targets.items()}
                yield result

    @property
    def _table(self) -> Array:
        self.prepare()
        return mapped(self._path)

    @property
    def kinematics(self) -> Array:
        """``(ticks, 3)``: the values of `Kinematics`."""
        return self._table["kinematics"]

    def readings(self, part: slice) -> dict[str, Array]:
        """`observation` as stored: NaN where unknown, and without masks or absent encoders."""
        table = self._table[part]
        arrays = {name: table[name] for name in self._derived}
        for index, (name, stream) in enumerate(self._streams.items()):
            if name in self.inputs or f"{name}_known" in self.inputs:
                arrays[name] = stream.values(table["rows"][:, index])
        return arrays

    def observation(self, part: slice) -> dict[str, Array]:
        """The network's inputs over some ticks."""
        readings, arrays = self.readings(part), {}
        for name, shape in self.inputs.items():
            values = readings.get(name.removesuffix("_known"))
            if values is None:
                arrays[name] = np.zeros((len(self.recording.ticks[part]), *shape), np.float32)
            else:
                known = np.isfinite(values)
                values = np.where(known, values, 0) if name in readings else known
                arrays[name] = values.astype(np.float32)
        return arrays

    def side_targets(self, part: slice) -> dict[str, Array]:
        """What the recording's object marks teach over some ticks."""
        table = self._table[part]
        names: Any = table.dtype.names
        return {n.removeprefix(_TARGET): table[n] for n in names if n.startswith(_TARGET)}

    def presence(self) -> list[tuple[frozenset[str], Array]]:
        """Each set of inputs that was ever present, with a mask of its ticks."""
        present = np.array(self._table["present"])
        return [
            (frozenset(n for i, n in enumerate(self._signals) if bits >> i & 1), present == bits)
            for bits in np.unique(present).tolist()
        ]
