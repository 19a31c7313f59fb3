"""The sections that measure `detect`."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rosbags.highlevel import AnyReader

from rosbag_tools.bags import Bag, BagWriter, rig_for
from rosbag_tools.bench import Figure, Settings
from rosbag_tools.bench.drives import full_drive, warm_up_drive, write_motion_bag
from rosbag_tools.bench.measure import Cost, alone, measure
from rosbag_tools.detection import detect
from stress_fusion.encoders.registry import build_encoders
from stress_fusion.errors import StressFusionError
from stress_fusion.labels import Span
from stress_fusion.model import Model
from stress_fusion.model.backbones import Export
from stress_fusion.pipeline import encoders_for
from stress_fusion.rig.files import dump_rig
from stress_fusion.runtime import Runtime
from stress_fusion.sensors.samples import Array
from stress_fusion.ticks import TICK_S

SAME_EVENT_S = 2.5 * TICK_S
"""Events are the same if their starts and ends are within two ticks."""


class _Measurement(NamedTuple):
    cost: Cost
    events: list[Span]
    probabilities: Array


def against_eager(settings: Settings) -> Iterator[Figure]:
    """`detect` against the same model in eager PyTorch."""
    figure = _compare("Speed-up of detect over eager PyTorch", settings, settings.model)
    yield figure._replace(at_least=10 if settings.runtime.uses("bf16") else 5)


def paper_against_eager(settings: Settings) -> Iterator[Figure]:
    """The same for the HDD paper's CNN+Sensors."""
    model = alone(_write_paper_model, settings.folder / "paper")
    yield _compare("Speed-up over eager PyTorch, the paper's CNN+Sensors", settings, model)


def long_recording(settings: Settings) -> Iterator[Figure]:
    """What length costs in time and memory, from a long bag and one a tenth as long."""
    lengths_s = {"warm-up": 2, "short": settings.minutes * 6, "long": settings.minutes * 60}
    warm_up, *bags = (
        write_motion_bag(settings.folder / f"motion-{name}", length_s)
        for name, length_s in lengths_s.items()
    )
    short, long = (alone(_detect, bag, warm_up, settings, settings.model).cost for bag in bags)
    bare_short, bare_long = (alone(_read, bag, warm_up) for bag in bags)
    ours, bare = (
        Cost(*np.subtract(*pair) * 60 / (0.9 * settings.minutes))
        for pair in ((long, short), (bare_long, bare_short))
    )
    yield Figure(
        "An extra hour of twist and IMU, against only reading it",
        ours.wall_s / bare.wall_s,
        f"detect {ours}; rosbags reading and deserialising {bare}",
        at_most=2,
    )
    yield Figure(
        "Peak memory at ten times the length",
        long.peak_mb / short.peak_mb,
        f"{long.peak_mb:.0f} MB for {settings.minutes:g} minutes; "
        f"{short.peak_mb:.0f} MB for a tenth of that",
        at_most=1.25,
    )


def two_workers(settings: Settings) -> Iterator[Figure]:
    """The whole command on two recordings of equal work, with one worker and with two."""
    bag, fleet = full_drive(settings), settings.folder / "fleet"
    _backbones(bag, settings.model)
    for number in (1, 2):
        _write_delayed(bag, fleet / f"drive-{number}", delay_ns=number * 1000)
    one, two = (measure(partial(_command, fleet, workers, settings))[0] for workers in (1, 2))
    detail = f"one worker {one}; two {two}"
    yield Figure("Speed-up from one worker to two", one.wall_s / two.wall_s, detail, at_least=1.8)


def shared_events(ours: list[Span], theirs: list[Span]) -> int:
    """How many of our events have a counterpart of their own."""
    left = list(theirs)
    for event in ours:
        for other in left:
            apart_s = max(abs(event.start_s - other.start_s), abs(event.end_s - other.end_s))
            if (event.layer, event.label) == (other.layer, other.label) and apart_s < SAME_EVENT_S:
                left.remove(other)
                break
    return len(theirs) - len(left)


def _compare(name: str, settings: Settings, model: Model) -> Figure:
    bag, warm_up = full_drive(settings), warm_up_drive(settings)
    exports = _backbones(bag, model)
    ours = alone(_detect, bag, warm_up, settings, model)
    eager = alone(_eager, bag, warm_up, settings.runtime, model, exports)
    difference = np.abs(ours.probabilities - eager.probabilities)
    usual, most = np.nanpercentile(difference, (95, 100))
    return Figure(
        name,
        eager.cost.wall_s / ours.cost.wall_s,
        f"detect {ours.cost}; eager {eager.cost}; {len(ours.probabilities)} ticks; "
        f"{len(ours.events)} and {len(eager.events)} events, "
        f"{shared_events(ours.events, eager.events)} the same; "
        f"probabilities differ by {usual:.2g} at the 95th percentile and {most:.2g} at most",
        at_least=3 if settings.runtime.uses("bf16") else 2,
    )


def _backbones(path: Path, model: Model) -> list[Export]:
    """Those that this bag needs, exported before anything is timed."""
    with Bag(path) as bag:
        encoders = encoders_for(rig_for(bag, None), build_encoders(model.manifest.encoders))
    return [export for encoder in encoders.values() if (export := encoder.prepare())]


def _detect(bag: Path, warm_up: Path, settings: Settings, model: Model) -> _Measurement:
    out = settings.folder / "results"
    run = partial(detect, model=model, runtime=settings.runtime)
    shutil.rmtree(out, ignore_errors=True)
    run(warm_up, out / "warm-up")
    cost, results = measure(partial(run, bag, out / "timed"))
    columns = [
        results.ticks[f"{layer}.{label}"]
        for layer, spec in model.manifest.layers.items()
        for label in spec.labels
    ]
    return _Measurement(cost, [row.span for row in results.events], np.column_stack(columns))


def _eager(
    bag: Path, warm_up: Path, runtime: Runtime, model: Model, exports: list[Export]
) -> _Measurement:
    from rosbag_tools.bench.eager import frame_by_frame, use_torch

    use_torch(model, exports, runtime)
    runtime = Runtime(precision="fp32", threads=runtime.threads)
    frame_by_frame(warm_up, model, runtime)
    cost, told = measure(partial(frame_by_frame, bag, model, runtime))
    return _Measurement(cost, *told)


def _write_paper_model(folder: Path) -> Model:
    from rosbag_tools.bench.eager import write_paper_model

    return write_paper_model(folder)


def _read(bag: Path, warm_up: Path) -> Cost:
    def read(path: Path) -> None:
        with AnyReader([path]) as reader:
            for connection, _, data in reader.messages():
                reader.deserialize(data, connection.msgtype)

    read(warm_up)
    return measure(partial(read, bag))[0]


def _write_delayed(source: Path, target: Path, delay_ns: int) -> None:
    """A bag with later log times, because an exact copy would count as the same recording."""
    with Bag(source) as bag, BagWriter(target) as writer:
        writer.store_rig(dump_rig(rig_for(bag)))
        for topic, data, log_ns in bag.records(bag.topics):
            writer.copy(bag, topic, data, log_ns + delay_ns)


def _command(fleet: Path, workers: int, settings: Settings) -> None:
    options = {
        "out": settings.folder / f"workers-{workers}",
        "workers": workers,
        "model": settings.model.folder,
        "device": settings.runtime.device,
        "precision": settings.runtime.precision,
    }
    command = [sys.executable, "-m", "rosbag_tools", "detect", str(fleet)]
    command += [f"--{name}={value}" for name, value in options.items()]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise StressFusionError(f"detect failed: {result.stderr.strip()}")
